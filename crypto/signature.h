// Signatures and their two encodings. A signature is public.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "crypto/bytes.h"
#include "crypto/curves/curve.h"
#include "crypto/der.h"

namespace siglane {

enum class Encoding { kDer, kRaw };

constexpr size_t MaxSignatureSize(const Curve& curve) {
  return der::SizeOf(2 * der::SizeOf(curve.order_bits / 8 + 1));
}

// r and s may be out of range; verification then finds the signature invalid.
struct Signature {
  // Nothing if `bytes` is not minimal DER, or not two raw scalars. A
  // well-formed integer that is too long for the curve reads as 0, which is as
  // invalid.
  static std::optional<Signature> Parse(const Curve& curve, Encoding encoding,
                                        ByteView bytes);

  // r and s fit the curve, and `out` has room for MaxSignatureSize. Returns the
  // length.
  size_t Encode(const Curve& curve, Encoding encoding, uint8_t* out) const;

  // Whether r and s are both in [1, n - 1], and on SM2 do not add up to n.
  bool InRange(const Curve& curve) const;
  bool HasLowS(const Curve& curve) const;
  // The equivalent ECDSA signature with s <= n/2. Needs s < n. SM2 has none.
  Signature WithLowS(const Curve& curve) const;

  bool operator==(const Signature&) const = default;

  Number r;
  Number s;
};

}  // namespace siglane
