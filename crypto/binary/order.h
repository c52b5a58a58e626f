// Arithmetic modulo a curve's order n, which is given at run time, in constant
// time. R = 2^256, and 2n < R.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/binary/plain.h"

namespace siglane::binary {

class Order {
 public:
  explicit Order(const Number& n);

  // a b/R mod n, for any a, and b < n.
  Bits Multiply(const Bits& a, const Bits& b) const;
  // These take any a.
  Bits Reduce(const Bits& a) const { return Multiply(a, radix_); }
  Bits TimesRadix(const Bits& a) const { return Multiply(a, radix_squared_); }

  // These take values below n. The inverse has no factor of R.
  Bits Add(Bits a, const Bits& b) const {
    AddCarry(a, b, a);
    return ReduceOnce(a, n_);
  }
  Bits Invert(const Bits& a) const;

 private:
  Bits n_;
  uint64_t negated_inverse_;
  Bits radix_;
  Bits radix_squared_;
};

}  // namespace siglane::binary
