#include "crypto/binary/order.h"

#include "crypto/field/modular_inverse.h"

namespace siglane::binary {

Order::Order(const Number& n)
    : n_(Resize<Bits>(n)), negated_inverse_(NegatedInverse(n.word[0])) {
  const auto doubled_256_times = [&](Bits a) {
    for (int i = 0; i < 256; ++i) a = Add(a, a);
    return a;
  };
  radix_ = doubled_256_times({{1}});
  radix_squared_ = doubled_256_times(radix_);
}

// After each word of a, the sum is below 2n.
Bits Order::Multiply(const Bits& a, const Bits& b) const {
  Bits sum = {};
#pragma GCC unroll 4
  for (const uint64_t word : a.word) {
    const uint64_t quotient =
        (sum.word[0] + word * b.word[0]) * negated_inverse_;
    Uint128 product = 0, reduced = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < Bits::kWords; ++i) {
      product = (product >> 64) + Uint128{word} * b.word[i] + sum.word[i];
      reduced = (reduced >> 64) + Uint128{quotient} * n_.word[i] +
                static_cast<uint64_t>(product);
      if (i > 0) sum.word[i - 1] = static_cast<uint64_t>(reduced);
    }
    sum.word[Bits::kWords - 1] = (product >> 64) + (reduced >> 64);
  }
  return ReduceOnce(sum, n_);
}

Bits Order::Invert(const Bits& a) const { return field::ModularInverse(a, n_); }

}  // namespace siglane::binary
