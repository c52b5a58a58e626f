#include "client/pkcs11/object.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "base/escape.h"
#include "client/pkcs11/mechanism.h"
#include "client/plugin/ec_key_info.h"
#include "crypto/der.h"

namespace siglane::pkcs11 {
namespace {

// Of the label and the id that a program gives a secret key.
constexpr size_t kMaxNameBytes = 1024;

// No key's id has a slash, so no two versions have one label.
std::string LabelOf(const KeyVersion& key) {
  return key.current ? key.id : key.id + "/" + UpperHex(key.ski);
}

std::string AsOctetString(std::string_view content) {
  std::string element(der::SizeOf(content.size()), '\0');
  std::ranges::copy(content,
                    der::PutHeader(kOctetString, content.size(),
                                   reinterpret_cast<uint8_t*>(element.data())));
  return element;
}

// With its header. Empty if `rest` does not begin with such an element.
std::string_view TakeWhole(der::Tag tag, ByteView& rest) {
  const std::string_view before = AsChars(rest);
  der::Take(tag, rest);
  return before.substr(0, before.size() - rest.size());
}

}  // namespace

Object::Object(CK_OBJECT_CLASS object_class) {
  SetNumber(CKA_CLASS, object_class);
  SetFlags(
      {CKA_TOKEN, CKA_PRIVATE, CKA_MODIFIABLE, CKA_COPYABLE, CKA_DESTROYABLE},
      false);
  for (const CK_ATTRIBUTE_TYPE type :
       {CKA_LABEL, CKA_ID, CKA_START_DATE, CKA_END_DATE}) {
    Set(type, "");
  }
}

Object::Object(CK_OBJECT_CLASS object_class, const KeyVersion& key)
    : Object(object_class) {
  SetFlags({CKA_TOKEN}, true);
  Set(CKA_LABEL, LabelOf(key));
  Set(CKA_ID, key.ski);
  Set(CKA_SUBJECT, "");
  Set(CKA_PUBLIC_KEY_INFO, key.spki);
}

Object Object::HalfOf(const Key& key, CK_OBJECT_CLASS object_class) {
  Object half(object_class, *key);
  half.key_ = key;
  half.SetKeyDefaults(CKK_EC);
  half.Set(CKA_EC_PARAMS,
           plugin::EcKeyInfo::Parse(key->spki).value().parameters);
  const std::span mechanisms = MechanismsOf(*key);
  half.Set(CKA_ALLOWED_MECHANISMS,
           BytesAt(mechanisms.data(), mechanisms.size_bytes()));
  return half;
}

SharedObject Object::PrivateKeyOf(const Key& key) {
  Object half = HalfOf(key, CKO_PRIVATE_KEY);
  half.SetFlags({CKA_SENSITIVE}, true);
  half.SetFlags({CKA_SIGN}, key->signs);
  half.SetFlags({CKA_DERIVE}, !key->signs);
  // The key was once a file, so it is not said always to have been sensitive.
  half.SetFlags({CKA_EXTRACTABLE, CKA_ALWAYS_SENSITIVE, CKA_NEVER_EXTRACTABLE,
                 CKA_DECRYPT, CKA_SIGN_RECOVER, CKA_UNWRAP,
                 CKA_WRAP_WITH_TRUSTED, CKA_ALWAYS_AUTHENTICATE},
                false);
  return std::make_shared<Object>(std::move(half));
}

SharedObject Object::PublicKeyOf(const Key& key) {
  Object half = HalfOf(key, CKO_PUBLIC_KEY);
  half.Set(CKA_EC_POINT,
           AsOctetString(plugin::EcKeyInfo::Parse(key->spki).value().point));
  half.SetFlags({CKA_VERIFY}, key->signs);
  half.SetFlags({CKA_ENCRYPT, CKA_VERIFY_RECOVER, CKA_WRAP, CKA_TRUSTED},
                false);
  return std::make_shared<Object>(std::move(half));
}

// The fields are those of RFC 5280, section 4.1.
SharedObject Object::CertificateOf(const KeyVersion& key) {
  constexpr der::Tag kVersion{0xa0};
  constexpr CK_ULONG kOfTokensUser = 1;
  ByteView whole = AsBytes(key.certificate);
  ByteView parts = der::Take(der::kSequence, whole).value_or(ByteView());
  ByteView fields = der::Take(der::kSequence, parts).value_or(ByteView());
  der::Take(kVersion, fields);
  const std::string_view serial_number = TakeWhole(der::kInteger, fields);
  der::Take(der::kSequence, fields);  // The signature's algorithm.
  const std::string_view issuer = TakeWhole(der::kSequence, fields);
  der::Take(der::kSequence, fields);  // The period of validity.
  const std::string_view subject = TakeWhole(der::kSequence, fields);
  if (serial_number.empty() || subject.empty()) return nullptr;

  Object certificate(CKO_CERTIFICATE, key);
  certificate.SetNumber(CKA_CERTIFICATE_TYPE, CKC_X_509);
  certificate.SetNumber(CKA_CERTIFICATE_CATEGORY, kOfTokensUser);
  certificate.SetFlags({CKA_TRUSTED}, false);
  certificate.Set(CKA_SERIAL_NUMBER, serial_number);
  certificate.Set(CKA_ISSUER, issuer);
  certificate.Set(CKA_SUBJECT, subject);
  certificate.Set(CKA_VALUE, key.certificate);
  return std::make_shared<Object>(std::move(certificate));
}

Object Object::SecretKey(Template wanted, size_t size) {
  Object secret(CKO_SECRET_KEY);
  secret.SetKeyDefaults(CKK_GENERIC_SECRET);
  secret.SetNumber(CKA_VALUE_LEN, 0);
  secret.SetFlags({CKA_EXTRACTABLE, CKA_DESTROYABLE}, true);
  secret.SetFlags(
      {CKA_SENSITIVE, CKA_ALWAYS_SENSITIVE, CKA_NEVER_EXTRACTABLE, CKA_ENCRYPT,
       CKA_DECRYPT, CKA_SIGN, CKA_VERIFY, CKA_WRAP, CKA_UNWRAP},
      false);
  for (const CK_ATTRIBUTE& attribute : wanted) secret.SetAsAsked(attribute);

  const CK_KEY_TYPE type = secret.NumberOf(CKA_KEY_TYPE);
  const CK_ULONG length = secret.NumberOf(CKA_VALUE_LEN);
  Require(type == CKK_GENERIC_SECRET || type == CKK_AES,
          CKR_TEMPLATE_INCONSISTENT);
  Require(length <= size, CKR_KEY_SIZE_RANGE);
  if (type == CKK_AES) {
    Require(length != 0, CKR_TEMPLATE_INCOMPLETE);
    Require(length == 16 || length == 24 || length == 32, CKR_KEY_SIZE_RANGE);
  }
  if (length == 0) secret.SetNumber(CKA_VALUE_LEN, size);
  return secret;
}

void Object::SetAsAsked(const CK_ATTRIBUTE& attribute) {
  const std::string_view bytes =
      BytesAt(attribute.pValue, attribute.ulValueLen);
  const auto present = attributes_.find(attribute.type);
  Require(attribute.type != CKA_VALUE, CKR_ATTRIBUTE_READ_ONLY);
  Require(present != attributes_.end(), CKR_ATTRIBUTE_TYPE_INVALID);
  const size_t size = present->second.size();
  const bool is_name = attribute.type == CKA_LABEL || attribute.type == CKA_ID;
  Require(is_name ? bytes.size() <= kMaxNameBytes : bytes.size() == size,
          CKR_ATTRIBUTE_VALUE_INVALID);
  switch (attribute.type) {
    case CKA_CLASS:
      return Require(Has(attribute), CKR_TEMPLATE_INCONSISTENT);
    case CKA_TOKEN:
      return Require(Has(attribute), CKR_TOKEN_WRITE_PROTECTED);
    case CKA_LOCAL:
    case CKA_KEY_GEN_MECHANISM:
    case CKA_ALWAYS_SENSITIVE:
    case CKA_NEVER_EXTRACTABLE:
      throw Error{CKR_ATTRIBUTE_READ_ONLY};
    default:
      Set(attribute.type, bytes);
  }
}

// The standard shortens a secret from its leading end.
SharedObject Object::WithSecret(std::string_view secret) && {
  Set(CKA_VALUE, secret.substr(secret.size() - NumberOf(CKA_VALUE_LEN)));
  return std::make_shared<Object>(std::move(*this));
}

void Object::Set(CK_ATTRIBUTE_TYPE type, std::string_view bytes) {
  attributes_[type].assign(bytes.begin(), bytes.end());
}

void Object::SetNumber(CK_ATTRIBUTE_TYPE type, CK_ULONG number) {
  Set(type, BytesAt(&number, sizeof(number)));
}

void Object::SetFlags(std::initializer_list<CK_ATTRIBUTE_TYPE> types,
                      bool truth) {
  const CK_BBOOL flag = truth ? CK_TRUE : CK_FALSE;
  for (const CK_ATTRIBUTE_TYPE type : types)
    Set(type, BytesAt(&flag, sizeof(flag)));
}

void Object::SetKeyDefaults(CK_KEY_TYPE type) {
  SetNumber(CKA_KEY_TYPE, type);
  SetNumber(CKA_KEY_GEN_MECHANISM, CK_UNAVAILABLE_INFORMATION);
  SetFlags({CKA_LOCAL, CKA_DERIVE}, false);
}

CK_ULONG Object::NumberOf(CK_ATTRIBUTE_TYPE type) const {
  CK_ULONG number = 0;
  std::memcpy(&number, attributes_.at(type).data(), sizeof(number));
  return number;
}

bool Object::IsTrue(CK_ATTRIBUTE_TYPE type) const {
  const auto found = attributes_.find(type);
  return found != attributes_.end() && found->second.at(0) != CK_FALSE;
}

bool Object::Hides(CK_ATTRIBUTE_TYPE type) const {
  return type == CKA_VALUE && attributes_.contains(CKA_SENSITIVE) &&
         (IsTrue(CKA_SENSITIVE) || !IsTrue(CKA_EXTRACTABLE));
}

bool Object::Has(const CK_ATTRIBUTE& attribute) const {
  // A comparison would tell a secret's value by its result or its time.
  if (attribute.type == CKA_VALUE && object_class() != CKO_CERTIFICATE)
    return false;
  const auto found = attributes_.find(attribute.type);
  return found != attributes_.end() &&
         std::ranges::equal(found->second,
                            BytesAt(attribute.pValue, attribute.ulValueLen));
}

CK_RV Object::Read(std::span<CK_ATTRIBUTE> attributes) const {
  CK_RV outcome = CKR_OK;
  for (CK_ATTRIBUTE& attribute : attributes) {
    const CK_ULONG room =
        std::exchange(attribute.ulValueLen, CK_UNAVAILABLE_INFORMATION);
    const auto found = attributes_.find(attribute.type);
    if (Hides(attribute.type)) {
      outcome = CKR_ATTRIBUTE_SENSITIVE;
    } else if (found == attributes_.end()) {
      outcome = CKR_ATTRIBUTE_TYPE_INVALID;
    } else if (attribute.pValue != nullptr && room < found->second.size()) {
      outcome = CKR_BUFFER_TOO_SMALL;
    } else {
      attribute.ulValueLen = found->second.size();
      if (attribute.pValue == nullptr) continue;
      std::ranges::copy(found->second, static_cast<char*>(attribute.pValue));
    }
  }
  return outcome;
}

}  // namespace siglane::pkcs11
