#include "client/provider/stub.h"

#include <openssl/asn1.h>
#include <openssl/err.h>

#include <optional>

#include "base/errors.h"
#include "base/pem_writer.h"
#include "base/status_macros.h"
#include "client/plugin/ec_key_info.h"

namespace siglane::provider {
namespace {

constexpr std::string_view kFormat = "siglane key";
constexpr std::string_view kVersion = "\x01";
// A key's id is the name of its file.
constexpr size_t kMaxIdBytes = 255;
constexpr std::string_view kSm2Curve =
    "\x06\x08\x2a\x81\x1c\xcf\x55\x01\x82\x2d";

std::string Element(int tag, std::string_view content) {
  const int constructed = tag == V_ASN1_SEQUENCE;
  const int size = content.size();
  std::string der(ASN1_object_size(constructed, size, tag) - size, '\0');
  auto* cursor = reinterpret_cast<unsigned char*>(der.data());
  ASN1_put_object(&cursor, constructed, size, tag, V_ASN1_UNIVERSAL);
  return der.append(content);
}

// Removes the first element of `der` and gives its content, if it has that tag.
std::optional<std::string_view> Take(int tag, std::string_view& der) {
  const auto* cursor = reinterpret_cast<const unsigned char*>(der.data());
  long size = 0;
  int found = 0;
  int tag_class = 0;
  ERR_set_mark();
  const int form =
      ASN1_get_object(&cursor, &size, &found, &tag_class, der.size());
  ERR_pop_to_mark();
  if (form != (tag == V_ASN1_SEQUENCE ? V_ASN1_CONSTRUCTED : 0) ||
      found != tag || tag_class != V_ASN1_UNIVERSAL) {
    return std::nullopt;
  }
  const std::string_view content(reinterpret_cast<const char*>(cursor), size);
  der.remove_prefix(content.data() + size - der.data());
  return content;
}

// What follows the format, if that is ours.
std::optional<std::string_view> FieldsOf(std::string_view der) {
  std::optional<std::string_view> fields = Take(V_ASN1_SEQUENCE, der);
  if (!fields || Take(V_ASN1_UTF8STRING, *fields) != kFormat) {
    return std::nullopt;
  }
  return fields;
}

absl::Status Damaged() { return Invalid("it is damaged"); }

}  // namespace

absl::StatusOr<Stub> Stub::Make(std::string_view key_id,
                                std::string_view spki) {
  if (key_id.empty() || key_id.size() > kMaxIdBytes ||
      key_id.find('\0') != std::string_view::npos) {
    return Invalid("a key's id has 1 to ", kMaxIdBytes,
                   " bytes, none of them zero");
  }
  const auto key = plugin::EcKeyInfo::Parse(spki);
  if (!key) return Invalid("the key is not an ECDSA key");
  if (key->parameters == kSm2Curve) {
    return Invalid(
        "it is an SM2 key, and the OpenSSL provider signs only with ECDSA");
  }
  return Stub{std::string(key_id), std::string(spki)};
}

bool Stub::Recognises(std::string_view der) {
  return FieldsOf(der).has_value();
}

absl::StatusOr<Stub> Stub::FromDer(std::string_view der) {
  std::optional<std::string_view> fields = FieldsOf(der);
  if (!fields) return Damaged();
  const std::optional<std::string_view> version = Take(V_ASN1_INTEGER, *fields);
  if (!version) return Damaged();
  if (version != kVersion) {
    return absl::UnimplementedError(
        "its version is not 1: it needs a newer provider");
  }
  const std::optional<std::string_view> id = Take(V_ASN1_UTF8STRING, *fields);
  if (!id) return Damaged();
  absl::StatusOr<Stub> stub = Make(*id, *fields);
  if (stub.ok() && stub->Der() != der) return Damaged();
  return stub;
}

std::string Stub::Der() const {
  return Element(V_ASN1_SEQUENCE, Element(V_ASN1_UTF8STRING, kFormat) +
                                      Element(V_ASN1_INTEGER, kVersion) +
                                      Element(V_ASN1_UTF8STRING, key_id) +
                                      spki);
}

std::string_view Stub::point() const {
  return plugin::EcKeyInfo::Parse(spki).value().point;
}

absl::StatusOr<std::string> StubPem(std::string_view key_id,
                                    std::string_view spki_der) {
  ASSIGN_OR_RETURN(const Stub stub, Stub::Make(key_id, spki_der));
  return ToPem(kStubLabel, stub.Der());
}

}  // namespace siglane::provider
