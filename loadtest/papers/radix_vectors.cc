#include "loadtest/papers/radix_vectors.h"

#include "crypto/backends/prelude.h"

#if defined(__x86_64__)
SIGLANE_BEGIN_TARGET("avx2")
#include "loadtest/papers/radix_fields.h"

namespace siglane::papers {
namespace {

using Four [[gnu::vector_size(32)]] = uint64_t;

// Of the low 32 bits of each lane.
[[gnu::always_inline]] inline Four Times(Four a, Four b) {
  return reinterpret_cast<Four>(_mm256_mul_epu32(reinterpret_cast<__m256i>(a),
                                                 reinterpret_cast<__m256i>(b)));
}

// The lanes past the last limb hold anything, and never reach a limb. AVX2 has
// no product of 51-bit numbers, so there the products are the plain ones.
template <size_t N>
struct VectorLimbs {
  using R = Radix<N>;
  static constexpr size_t kParts = (N + 3) / 4;

  [[gnu::always_inline]] static Four Each(auto of_limb, size_t part) {
    return Four{of_limb(4 * part), of_limb(4 * part + 1), of_limb(4 * part + 2),
                of_limb(4 * part + 3)};
  }

  static VectorLimbs Of(uint64_t small) { return {{Four{small}}}; }

  [[gnu::always_inline]] static VectorLimbs Of(const PlainLimbs<5>& plain) {
    const uint64_t* limb = plain.limb;
    return {{Four{limb[0], limb[1], limb[2], limb[3]}, Four{limb[4]}}};
  }

  [[gnu::always_inline]] PlainLimbs<N> Plain() const {
    PlainLimbs<N> plain;
#pragma GCC unroll 16
    for (size_t i = 0; i < N; ++i) plain.limb[i] = part[i / 4][i % 4];
    return plain;
  }

  // Every limb hands on its carry at once, twice.
  [[gnu::always_inline]] VectorLimbs Carried() const {
    VectorLimbs a = *this;
#pragma GCC unroll 2
    for (int round = 0; round < 2; ++round) {
      Four carry[kParts];
#pragma GCC unroll 4
      for (size_t v = 0; v < kParts; ++v) {
        carry[v] = a.part[v] >> Each(R::Width, v);
        a.part[v] &= Each(R::Mask, v);
      }
      const Four top = carry[kParts - 1];
      a.part[0] += __builtin_shufflevector((top << 4) + (top << 1) + top,
                                           carry[0], (N - 1) % 4, 4, 5, 6);
#pragma GCC unroll 4
      for (size_t v = 1; v < kParts; ++v) {
        a.part[v] +=
            __builtin_shufflevector(carry[v - 1], carry[v], 3, 4, 5, 6);
      }
    }
    return a;
  }

  // Limb i multiplies b moved up by i limbs, which is read from a row that
  // holds 19b and then b. In radix 2^25.5 the odd limbs have a row of their
  // own, since their products with each other count double.
  VectorLimbs operator*(const VectorLimbs& b) const {
    if constexpr (N == 5) {
      return Of(Plain() * b.Plain());
    } else {
      constexpr size_t kRows = N == 10 ? 2 : 1;
      uint64_t rows[kRows][N + 4 * kParts];
#pragma GCC unroll 2
      for (size_t row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
        for (size_t at = 0; at < 2 * kParts; ++at) {
          const bool wrapped = at < kParts;
          const size_t v = at % kParts;
          Four scaled = b.part[v] << Four{0, row, 0, row};
          if (wrapped) scaled = Times(scaled, Four{} + 19);
          std::memcpy(&rows[row][(wrapped ? 0 : N) + 4 * v], &scaled, 32);
        }
      }
      VectorLimbs product = {};
#pragma GCC unroll 16
      for (size_t i = 0; i < N; ++i) {
        const Four limb = Four{} + part[i / 4][i % 4];
#pragma GCC unroll 4
        for (size_t v = 0; v < kParts; ++v) {
          Four moved;
          std::memcpy(&moved, &rows[i % kRows][N - i + 4 * v], 32);
          product.part[v] += Times(limb, moved);
        }
      }
      return product.Carried();
    }
  }

  VectorLimbs operator*(uint32_t small) const {
    if constexpr (N == 5) {
      return Of(Plain() * small);
    } else {
      VectorLimbs product;
#pragma GCC unroll 4
      for (size_t v = 0; v < kParts; ++v) {
        product.part[v] = Times(part[v], Four{} + small);
      }
      return product.Carried();
    }
  }

  VectorLimbs operator+(const VectorLimbs& b) const {
    VectorLimbs sum;
#pragma GCC unroll 4
    for (size_t v = 0; v < kParts; ++v) sum.part[v] = part[v] + b.part[v];
    return sum;
  }

  VectorLimbs operator-(const VectorLimbs& b) const {
    VectorLimbs difference;
#pragma GCC unroll 4
    for (size_t v = 0; v < kParts; ++v) {
      difference.part[v] = part[v] + Each(R::Bias, v) - b.part[v];
    }
    return difference;
  }

  void SwapIf(uint64_t mask, VectorLimbs& other) {
#pragma GCC unroll 4
    for (size_t v = 0; v < kParts; ++v) {
      const Four change = (part[v] ^ other.part[v]) & mask;
      part[v] ^= change;
      other.part[v] ^= change;
    }
  }

  Integer<4> Value() const { return Plain().Value(); }

  Four part[kParts];
};

template <size_t N>
VectorLimbs<N> Square(const VectorLimbs<N>& a) {
  if constexpr (N == 5) {
    return VectorLimbs<N>::Of(Square(a.Plain()));
  } else {
    return a * a;
  }
}

}  // namespace
}  // namespace siglane::papers
SIGLANE_END_TARGET

namespace siglane::papers {

template <size_t N>
Integer<4> VectorisedPublicKey(const Integer<4>& secret) {
  return PublicKeyIn<VectorLimbs<N>>(secret);
}

template Integer<4> VectorisedPublicKey<15>(const Integer<4>&);
template Integer<4> VectorisedPublicKey<10>(const Integer<4>&);
template Integer<4> VectorisedPublicKey<5>(const Integer<4>&);

}  // namespace siglane::papers
#endif
