// The token's objects and their attributes. None changes once it is made.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/wiped_string.h"
#include "client/pkcs11/cryptoki.h"
#include "client/pkcs11/key_version.h"

namespace siglane::pkcs11 {

class Object;
using SharedObject = std::shared_ptr<const Object>;

class Object {
 public:
  using Key = std::shared_ptr<const KeyVersion>;

  static SharedObject PrivateKeyOf(const Key& key);
  static SharedObject PublicKeyOf(const Key& key);
  // Null if there is none, or it is unreadable.
  static SharedObject CertificateOf(const KeyVersion& key);
  // As C_DeriveKey's template asks, for a shared secret of `size` bytes. It
  // lacks its value until WithSecret.
  static Object SecretKey(Template wanted, size_t size);
  SharedObject WithSecret(std::string_view secret) &&;

  CK_OBJECT_CLASS object_class() const { return NumberOf(CKA_CLASS); }
  const Key& key() const { return key_; }  // Only of a private or public key.

  bool IsTrue(CK_ATTRIBUTE_TYPE type) const;
  // False if it has the attribute with another value, or lacks it.
  bool Has(const CK_ATTRIBUTE& attribute) const;
  // As C_GetAttributeValue, which fills in all that it can even if it fails.
  CK_RV Read(std::span<CK_ATTRIBUTE> attributes) const;

 private:
  using Value = std::vector<char, ZeroingAllocator<char>>;

  explicit Object(CK_OBJECT_CLASS object_class);
  Object(CK_OBJECT_CLASS object_class, const KeyVersion& key);
  static Object HalfOf(const Key& key, CK_OBJECT_CLASS object_class);

  void Set(CK_ATTRIBUTE_TYPE type, std::string_view bytes);
  void SetNumber(CK_ATTRIBUTE_TYPE type, CK_ULONG number);
  void SetFlags(std::initializer_list<CK_ATTRIBUTE_TYPE> types, bool truth);
  void SetKeyDefaults(CK_KEY_TYPE type);
  void SetAsAsked(const CK_ATTRIBUTE& attribute);
  CK_ULONG NumberOf(CK_ATTRIBUTE_TYPE type) const;
  bool Hides(CK_ATTRIBUTE_TYPE type) const;

  std::map<CK_ATTRIBUTE_TYPE, Value> attributes_;
  Key key_;
};

}  // namespace siglane::pkcs11
