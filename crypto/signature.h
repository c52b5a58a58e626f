// ECDSA signatures and their two encodings. A signature is public.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "crypto/bytes.h"
#include "crypto/field/integer.h"

namespace siglane {

enum class Encoding { kDer, kRaw };

inline constexpr size_t kMaxSignatureSize = 72;

// r and s may be out of range; verification then finds the signature invalid.
struct Signature {
  // Nothing if `bytes` is not minimal DER, or not 64 raw bytes. A well-formed
  // integer of over 256 bits reads as 0, which is as invalid.
  static std::optional<Signature> Parse(Encoding encoding, ByteView bytes);

  // `out` has room for kMaxSignatureSize bytes. Returns the length.
  size_t Encode(Encoding encoding, uint8_t* out) const;

  // Whether r and s are both in [1, n - 1].
  bool InRange() const;
  bool HasLowS() const;
  // The equivalent signature with s <= n/2. Needs s < n.
  Signature WithLowS() const;

  bool operator==(const Signature&) const = default;

  Int256 r;
  Int256 s;
};

}  // namespace siglane
