// All that is known of a curve. Each has a header that fills this in; the
// kernels read it as they are compiled, and all other code as it runs.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/types/span.h"
#include "crypto/bytes.h"
#include "crypto/field/integer.h"

namespace siglane {

struct Curve {
  enum class Form {
    // y^2 = x^3 - 3x + b, of prime order n < p, where p = 3 mod 4 and both
    // begin with a byte of ones.
    kWeierstrass,
    // That of RFC 7748, where a key is any little-endian number and only x is
    // used. It cannot sign.
    kMontgomery,
    // y^2 + xy = x^3 + ax^2 + b over GF(2^bits), where p is the field's
    // polynomial and G has the prime order n.
    kBinary,
  };

  // Known answers, for the self-test.
  struct Example {
    Number secret, x, y;
    Number agreed;   // Between that key and itself.
    Number k, r, s;  // Of its signature on "sample", with SHA-256.
  };

  constexpr bool signs() const { return form != Form::kMontgomery; }
  constexpr bool agrees() const { return !sm2; }
  // Whether a public key can have a table of its multiples.
  constexpr bool has_tables() const { return form == Form::kWeierstrass; }
  // Of a coordinate, and of a scalar. They differ only on binary curves.
  constexpr size_t bytes() const { return (bits + 7) / 8; }
  constexpr size_t scalar_bytes() const { return (order_bits + 7) / 8; }
  // Of either.
  constexpr size_t words() const { return (bits + 63) / 64; }
  // Of a bare public key, uncompressed.
  constexpr size_t point_bytes() const {
    return signs() ? 1 + 2 * bytes() : bytes();
  }

  // A coordinate, as bytes() bytes in the curve's byte order.
  Number Read(const uint8_t* in) const;
  void Write(const Number& value, uint8_t* out) const;
  // The same for a scalar, of scalar_bytes().
  Number ReadScalar(const uint8_t* in) const;
  void WriteScalar(const Number& value, uint8_t* out) const;
  // A bare public key. Returns point_bytes().
  size_t WritePoint(const Number& x, const Number& y, uint8_t* out) const;

  // Clears the bits of the words() words that no scalar has.
  void CutToOrder(uint64_t* scalar) const {
    for (size_t i = order_bits / 64; i < words(); ++i) {
      scalar[i] &= i == order_bits / 64 ? (1UL << order_bits % 64) - 1 : 0;
    }
  }

  // Whether the words() words are in [1, n - 1], or on a Montgomery curve
  // anything but zero. Nothing else of them shows in its time.
  bool IsScalar(const uint64_t* scalar) const {
    uint64_t any = 0;
    uint64_t borrow = 0;
    for (size_t i = 0; i < words(); ++i) {
      any |= scalar[i];
      borrow = (Uint128{scalar[i]} - n.word[i] - borrow) >> 127;
    }
    return (~MaskIfZero(any) & (signs() ? borrow : 1)) != 0;
  }

  constexpr bool operator==(const Curve& other) const { return this == &other; }

  const char* name;   // As NIST and JWK have it.
  const char* label;  // In metrics.
  // The DER of its keys' AlgorithmIdentifier, which holds its OID.
  std::string_view algorithm;
  Form form;
  bool sm2 = false;  // It signs by SM2's equation, and not by ECDSA's.
  size_t bits;
  size_t order_bits = bits;
  Number p, n;
  Number a = {};  // Only of a binary curve.
  Number b, gx, gy;
  unsigned cofactor = 1;
  // Of the windows in the table of G that verifies. A further bit saves a term
  // or so, and doubles the table.
  int generator_width;
  Example example;
};

inline constexpr size_t kMaxPointBytes = 1 + 2 * sizeof(Number);

template <const Curve&... kCurves>
struct CurveList {
  static constexpr const Curve* kAll[] = {&kCurves...};

  // The most that size(curve) gives.
  static constexpr size_t Largest(const auto& size) {
    return std::max({size(kCurves)...});
  }
};

}  // namespace siglane
