// Bernstein and Yang, "Fast constant-time gcd computation and modular
// inversion" (2019), with delta starting at 1/2. From f = m and g = a, a step
// maps (delta, f, g) to
//
//   (1 - delta, g, (g - f)/2)             if delta > 0 and g is odd,
//   (1 + delta, f, (g + (g mod 2) f)/2)   otherwise.
//
// For inputs of b bits, (45907 b + 26313)/19929 steps are known to reach g = 0
// and f = +-gcd. Beside them run d and e, with d*a = f and e*a = g mod m.

#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "crypto/field/integer.h"
#include "crypto/field/repack.h"

namespace siglane::field {
namespace {

inline constexpr int kSteps = 60;  // A round's steps, and a limb's bits.
inline constexpr uint64_t kStepsMask = (uint64_t{1} << kSteps) - 1;

// In two's complement. The top limb carries the sign; the others are in
// [0, 2^60).
template <size_t N>
struct Signed {
  static constexpr size_t kLimbs = 64 * N / kSteps + 1;

  Int128 Times(int64_t factor, size_t i) const {
    return Int128{factor} * static_cast<int64_t>(limb[i]);
  }

  uint64_t limb[kLimbs];
};

// A round's effect, times 2^60: f' = u f + v g and g' = q f + r g. In each row
// the magnitudes sum to at most 2^60.
struct Matrix {
  int64_t u, v, q, r;
};

// A round depends only on the low 60 bits of f and g. zeta is -(delta + 1/2).
// The steps go in runs of 30, so that a matrix row fits in one word, 32 bits an
// entry, and one instruction serves both entries.
inline Matrix Round(int64_t& zeta, uint64_t f, uint64_t g) {
  Matrix total = {1, 0, 0, 1};
  uint64_t odd = MaskFromBit(g & 1);
#pragma GCC unroll 2
  for (int run = 0; run < 2; ++run) {
    uint64_t f_row = 1;
    uint64_t g_row = uint64_t{1} << 32;
#pragma GCC unroll 5
    for (int step = 0; step < kSteps / 2; ++step) {
      const uint64_t positive = Opaque(zeta >> 63);
      const uint64_t swap = positive & odd;
      const uint64_t f_change = (f ^ g) & swap;
      const uint64_t row_change = (f_row ^ g_row) & swap;
      g += ((f ^ positive) - positive) & odd;
      g_row += ((f_row ^ positive) - positive) & odd;
      // From before the halving, since the next step waits for it.
      odd = Opaque(static_cast<int64_t>(g << 62) >> 63);
      g >>= 1;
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

// The same round, in which the steps that only halve g go together.
inline Matrix RoundVartime(int64_t& zeta, uint64_t f, uint64_t g) {
  uint64_t u = 1, v = 0, q = 0, r = 1;
  for (int64_t left = kSteps, z = zeta;;) {
    const int zeros = std::countr_zero(g);
    if (zeros >= left) {
      zeta = z - left;
      return {static_cast<int64_t>(u << left), static_cast<int64_t>(v << left),
              static_cast<int64_t>(q), static_cast<int64_t>(r)};
    }
    g >>= zeros;
    u <<= zeros;
    v <<= zeros;
    z -= zeros;
    left -= zeros;
    // A branch here would be mispredicted half of the time.
    const uint64_t swap = Opaque(z >> 63);
    const auto step = [&](uint64_t& a, uint64_t& b) {
      const uint64_t change = (a ^ b) & swap;
      b = b - swap + (a ^ swap);
      a ^= change;
    };
    step(f, g);
    step(u, q);
    step(v, r);
    z ^= static_cast<int64_t>(swap);
  }
}

// (x a + y b + z m) / 2^60, which the caller has made exact.
template <class S>
[[gnu::always_inline]] inline S Combine(int64_t x, const S& a, int64_t y,
                                        const S& b, int64_t z, const S& m) {
  S result;
  Int128 sum = 0;
#pragma GCC unroll 16
  for (size_t i = 0; i < S::kLimbs; ++i) {
    sum += a.Times(x, i) + b.Times(y, i) + m.Times(z, i);
    if (i > 0) result.limb[i - 1] = static_cast<uint64_t>(sum) & kStepsMask;
    sum >>= kSteps;
  }
  result.limb[S::kLimbs - 1] = static_cast<uint64_t>(sum);
  return result;
}

template <auto kRound, size_t N>
[[gnu::always_inline]] inline Integer<N> InverseByRounds(const Integer<N>& a,
                                                         const Integer<N>& m) {
  using S = Signed<N>;
  constexpr size_t kRounds = (45907 * 64 * N + 26313) / 19929 / kSteps + 1;
  S modulus;
  S g;
  SplitWords<kSteps>(m.word, modulus.limb);
  SplitWords<kSteps>(a.word, g.limb);
  S f = modulus;
  S d = {};
  S e = {{1}};
  const uint64_t negated_inverse = NegatedInverse(m.word[0]);
  // (x d + y e) / 2^60 mod m. It exceeds the larger of d and e by less than m.
  const auto combine_mod = [&](int64_t x, int64_t y) {
    const uint64_t low = x * d.limb[0] + y * e.limb[0];
    return Combine(x, d, y, e, low * negated_inverse & kStepsMask, modulus);
  };

  int64_t zeta = -1;
  for (size_t round = 0; round < kRounds; ++round) {
    const Matrix t = kRound(zeta, f.limb[0], g.limb[0]);
    const S next_f = Combine(t.u, f, t.v, g, 0, modulus);
    g = Combine(t.q, f, t.r, g, 0, modulus);
    f = next_f;
    const S next_d = combine_mod(t.u, t.v);
    e = combine_mod(t.q, t.r);
    d = next_d;
  }

  // The answer is d times the sign of f, and |d| < 2^kTop m. Add that much,
  // then take off 2^kTop m, its half, and so on down to m, where they fit.
  constexpr int kTop = std::bit_width(kRounds);
  const auto sign =
      static_cast<int64_t>(MaskFromBit(f.limb[S::kLimbs - 1] >> 63) | 1);
  Int128 sum = 0;
#pragma GCC unroll 16
  for (size_t i = 0; i < S::kLimbs; ++i) {
    sum += d.Times(sign, i) + modulus.Times(1 << kTop, i);
    d.limb[i] = static_cast<uint64_t>(sum) & kStepsMask;
    sum >>= kSteps;
  }
  Integer<N + 1> result;
  JoinLimbs<kSteps>(d.limb, result.word);
  Integer<N + 1> multiple[kTop + 1];
  multiple[0] = Resize<Integer<N + 1>>(m);
  for (int i = 0; i < kTop; ++i) {
    AddCarry(multiple[i], multiple[i], multiple[i + 1]);
  }
  for (int i = kTop; i >= 0; --i) result = ReduceOnce(result, multiple[i]);
  return Resize<Integer<N>>(result);
}

// 1/a mod m in constant time, for an odd prime m and a < m. 0 gives 0.
template <size_t N>
[[gnu::noinline]] Integer<N> ModularInverse(const Integer<N>& a,
                                            const Integer<N>& m) {
  return InverseByRounds<Round>(a, m);
}

// The same for a public a, in two thirds of the time.
template <size_t N>
[[gnu::noinline]] Integer<N> ModularInverseVartime(const Integer<N>& a,
                                                   const Integer<N>& m) {
  return InverseByRounds<RoundVartime>(a, m);
}

}  // namespace
}  // namespace siglane::field
