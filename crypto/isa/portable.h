// Plain C++, for any 64-bit CPU.

#pragma once

#include <cstddef>
#include <type_traits>

#include "crypto/field/signed_52.h"
#include "crypto/field/words.h"
#include "crypto/x25519/field_64.h"
#include "crypto/x25519/words_scalar.h"

namespace siglane::field {
namespace {

struct Portable {
  template <class M>
  using Residue = FeSigned<M>;
  using Words25519 = x25519::ScalarWords;
  using Ladder25519 = x25519::Fe51<Words25519>;
  using HashWord = void;
  static constexpr size_t kLeastToSign = 1;
};

// The same, but with `Words` for the moduli of four words.
template <class Words>
struct WithCarryChains : Portable {
  template <class M>
  using Residue =
      std::conditional_t<M::Int::kWords == 4, Fe64<Words, M>, FeSigned<M>>;
  using Ladder25519 = x25519::Fe256<Words>;
};

}  // namespace
}  // namespace siglane::field
