// Our integers as GMP's, which checks the results.

#pragma once

#include <gmpxx.h>

#include <cstddef>

#include "crypto/field/integer.h"

namespace siglane::papers {

template <size_t N>
mpz_class ToGmp(const Integer<N>& a) {
  mpz_class big;
  mpz_import(big.get_mpz_t(), N, -1, sizeof(a.word[0]), 0, 0, a.word);
  return big;
}

inline mpz_class PowerModulo(const mpz_class& base, const mpz_class& exponent,
                             const mpz_class& modulus) {
  mpz_class power;
  mpz_powm(power.get_mpz_t(), base.get_mpz_t(), exponent.get_mpz_t(),
           modulus.get_mpz_t());
  return power;
}

}  // namespace siglane::papers
