// Bernstein and Yang, "Fast constant-time gcd computation and modular
// inversion" (2019), with delta starting at 1/2. From f = m and g = a, a step
// maps (delta, f, g) to
//
//   (1 - delta, g, (g - f)/2)             if delta > 0 and g is odd,
//   (1 + delta, f, (g + (g mod 2) f)/2)   otherwise.
//
// For 256-bit inputs 590 steps are known to reach g = 0 and f = +-gcd. Beside
// them run d and e, with d*a = f and e*a = g mod m.

#include "crypto/field/modular_inverse.h"

#include <cstdint>

namespace siglane {
namespace {

constexpr int kSteps = 60;  // A round's steps, and a limb's bits.
constexpr int kRounds = 10;
constexpr int kLimbs = 5;
constexpr uint64_t kLimbMask = (uint64_t{1} << kSteps) - 1;

// The top limb carries the sign; the others are in [0, 2^60).
struct Signed {
  int64_t limb[kLimbs];
};

// A round's effect, times 2^60: f' = u f + v g and g' = q f + r g. In each row
// the magnitudes sum to at most 2^60.
struct Matrix {
  int64_t u, v, q, r;
};

Signed Split(const Int256& a) {
  const uint64_t* w = a.word;
  const auto low = [](uint64_t bits) {
    return static_cast<int64_t>(bits & kLimbMask);
  };
  return {{low(w[0]), low(w[0] >> 60 | w[1] << 4), low(w[1] >> 56 | w[2] << 8),
           low(w[2] >> 52 | w[3] << 12), low(w[3] >> 48)}};
}

// In two's complement.
Integer<5> Join(const Signed& a) {
  const auto bits = [&](int i) { return static_cast<uint64_t>(a.limb[i]); };
  return {{bits(0) | bits(1) << 60, bits(1) >> 4 | bits(2) << 56,
           bits(2) >> 8 | bits(3) << 52, bits(3) >> 12 | bits(4) << 48,
           static_cast<uint64_t>(a.limb[4] >> 16)}};
}

// A round depends only on the low 60 bits of f and g. zeta is -(delta + 1/2).
// The steps go in runs of 30, so that a matrix row fits in one word, 32 bits an
// entry, and one instruction serves both entries.
Matrix Round(int64_t& zeta, uint64_t f, uint64_t g) {
  Matrix total = {1, 0, 0, 1};
#pragma GCC unroll 2
  for (int run = 0; run < 2; ++run) {
    uint64_t f_row = 1;
    uint64_t g_row = uint64_t{1} << 32;
#pragma GCC unroll 5
    for (int step = 0; step < kSteps / 2; ++step) {
      const uint64_t positive = Opaque(zeta >> 63);
      const uint64_t odd = MaskFromBit(g & 1);
      const uint64_t swap = positive & odd;
      const uint64_t f_change = (f ^ g) & swap;
      const uint64_t row_change = (f_row ^ g_row) & swap;
      g = (g - swap + ((f ^ positive) & odd)) >> 1;
      g_row = g_row - swap + ((f_row ^ positive) & odd);
      f ^= f_change;
      f_row = (f_row ^ row_change) << 1;
      zeta = (zeta ^ static_cast<int64_t>(swap)) - 1;
    }
    const int64_t u = static_cast<int32_t>(f_row);
    const int64_t q = static_cast<int32_t>(g_row);
    const int64_t v = static_cast<int64_t>(f_row - u) >> 32;
    const int64_t r = static_cast<int64_t>(g_row - q) >> 32;
    total = {u * total.u + v * total.q, u * total.v + v * total.r,
             q * total.u + r * total.q, q * total.v + r * total.r};
  }
  return total;
}

// (x a + y b + z m) / 2^60, which the caller has made exact.
[[gnu::always_inline]] inline Signed Combine(int64_t x, const Signed& a,
                                             int64_t y, const Signed& b,
                                             int64_t z, const Signed& m) {
  Signed result;
  Int128 sum = 0;
#pragma GCC unroll 5
  for (int i = 0; i < kLimbs; ++i) {
    sum +=
        Int128{x} * a.limb[i] + Int128{y} * b.limb[i] + Int128{z} * m.limb[i];
    if (i > 0) result.limb[i - 1] = static_cast<int64_t>(sum & kLimbMask);
    sum >>= kSteps;
  }
  result.limb[kLimbs - 1] = static_cast<int64_t>(sum);
  return result;
}

}  // namespace

Int256 ModularInverse(const Int256& a, const Int256& m) {
  const Signed modulus = Split(m);
  const uint64_t negated_inverse = NegatedInverse(m.word[0]);
  Signed f = modulus;
  Signed g = Split(a);
  Signed d = {};
  Signed e = {{1}};
  // (x d + y e) / 2^60 mod m. It exceeds the larger of d and e by less than m.
  const auto combine_mod = [&](int64_t x, int64_t y) {
    const uint64_t low = static_cast<uint64_t>(x) * d.limb[0] +
                         static_cast<uint64_t>(y) * e.limb[0];
    return Combine(x, d, y, e, low * negated_inverse & kLimbMask, modulus);
  };

  int64_t zeta = -1;
  for (int round = 0; round < kRounds; ++round) {
    const Matrix t = Round(zeta, f.limb[0], g.limb[0]);
    const Signed next_f = Combine(t.u, f, t.v, g, 0, modulus);
    g = Combine(t.q, f, t.r, g, 0, modulus);
    f = next_f;
    const Signed next_d = combine_mod(t.u, t.v);
    e = combine_mod(t.q, t.r);
    d = next_d;
  }

  // The answer is d times the sign of f, and |d| < 11m. Add 16m, then take off
  // 16m, 8m, 4m, 2m and m where they fit.
  Integer<5> multiple[5] = {Join(modulus)};
  for (int i = 1; i < 5; ++i) {
    AddCarry(multiple[i - 1], multiple[i - 1], multiple[i]);
  }
  Integer<5> plus;
  Integer<5> minus;
  AddCarry(multiple[4], Join(d), plus);
  SubBorrow(multiple[4], Join(d), minus);
  Integer<5> result = Choose(Opaque(f.limb[kLimbs - 1] >> 63), minus, plus);
  for (int i = 4; i >= 0; --i) result = ReduceOnce(result, multiple[i]);
  return {{result.word[0], result.word[1], result.word[2], result.word[3]}};
}

}  // namespace siglane
