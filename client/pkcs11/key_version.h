// What the token's objects stand for.

#pragma once

#include <siglane/siglane.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace siglane::pkcs11 {

struct NistCurve {
  // Of a coordinate, of a shared secret, and of each half of a signature.
  constexpr size_t bytes() const { return (bits + 7) / 8; }

  uint32_t number;  // The client library's.
  size_t bits;
};

inline constexpr NistCurve kNistCurves[] = {
    {SIGLANE_P256, 256}, {SIGLANE_P384, 384}, {SIGLANE_P521, 521}};

// A version of one of the service's keys, which the caller may use.
struct KeyVersion {
  bool operator==(const KeyVersion&) const = default;

  std::string id;
  std::string ski;
  std::string spki;
  const NistCurve* curve;
  bool current;
  bool signs;               // Or else it derives.
  std::string certificate;  // DER, or empty.
};

}  // namespace siglane::pkcs11
