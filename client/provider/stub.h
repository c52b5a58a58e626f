// The file that stands for one of the service's keys. It holds no secret.
//
//   SiglaneKey ::= SEQUENCE {
//     format     UTF8String ("siglane key"),
//     version    INTEGER (1),
//     keyId      UTF8String,
//     publicKey  SubjectPublicKeyInfo }  -- For ECDSA, uncompressed
//
// Every version begins with the first two fields, and stays readable for ever.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace siglane::provider {

inline constexpr char kStubLabel[] = "SIGLANE KEY";
// What OpenSSL's decoders call the DER form.
inline constexpr char kStubStructure[] = "SiglaneKey";

struct Stub {
  // INVALID_ARGUMENT for an id that no key can have, or another kind of key.
  static absl::StatusOr<Stub> Make(std::string_view key_id,
                                   std::string_view spki);
  // Whether `der` begins as a stub of any version does.
  static bool Recognises(std::string_view der);
  static absl::StatusOr<Stub> FromDer(std::string_view der);

  std::string Der() const;
  std::string_view point() const;  // 04, x, y.

  std::string key_id;
  std::string spki;
};

absl::StatusOr<std::string> StubPem(std::string_view key_id,
                                    std::string_view spki_der);

}  // namespace siglane::provider
