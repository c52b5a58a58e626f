// P-256, from SP 800-186, section 3.2.1.3.

#pragma once

#include "crypto/field/integer.h"

namespace siglane::p256 {

// 2^256 - 2^224 + 2^192 + 2^96 - 1.
struct Prime {
  static constexpr bool kIsPrimeP = true;
  static constexpr Int256 kValue = {{0xffffffffffffffff, 0x00000000ffffffff,
                                     0x0000000000000000, 0xffffffff00000001}};
};

// n, the number of points.
struct Order {
  static constexpr bool kIsPrimeP = false;
  static constexpr Int256 kValue = {{0xf3b9cac2fc632551, 0xbce6faada7179e84,
                                     0xffffffffffffffff, 0xffffffff00000000}};
};

inline constexpr Int256 kGeneratorX = {{0xf4a13945d898c296, 0x77037d812deb33a0,
                                        0xf8bce6e563a440f2,
                                        0x6b17d1f2e12c4247}};
inline constexpr Int256 kGeneratorY = {{0xcbb6406837bf51f5, 0x2bce33576b315ece,
                                        0x8ee7eb4a7c0f9e16,
                                        0x4fe342e2fe1a7f9b}};

// The curve, with `Residue<Modulus>` for its arithmetic.
template <template <class> class Residue>
struct Curve {
  using Int = Int256;
  using Field = Residue<Prime>;
  using Scalars = Residue<Order>;
  static constexpr int kBits = 256;
  static constexpr Int kB = {{0x3bce3c3e27d2604b, 0x651d06b0cc53b0f6,
                              0xb3ebbd55769886bc, 0x5ac635d8aa3a93e7}};
};

}  // namespace siglane::p256
