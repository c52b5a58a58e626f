// The radixes with AVX2, as in the paper: a vector holds four limbs of one
// residue.

#pragma once

#include <cstddef>

#include "crypto/field/integer.h"

namespace siglane::papers {

// As PublicKeyIn, with N limbs: 15, 10 or 5. Only on x86-64 with AVX2.
template <size_t N>
Integer<4> VectorisedPublicKey(const Integer<4>& secret);

}  // namespace siglane::papers
