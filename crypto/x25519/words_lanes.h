// What the words of field.h have in common on any lanes `L` of crypto/isa.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/field/repack.h"

namespace siglane::x25519 {
namespace {

template <class L>
struct LaneWords : L {
  using Word = typename L::Word;
  using Mask = typename L::Mask;

  static Mask MaskFromBit(Word bit) { return L::Equal(bit, Word{} + 1); }
  static Mask IsZero(Word a) { return L::Equal(a, Word{}); }

  static uint64_t Lane(const Word& a, size_t lane) { return a[lane]; }
  static void SetLane(Word& a, size_t lane, uint64_t value) { a[lane] = value; }

  template <class At>
  [[gnu::always_inline]] static void LoadWords(const At& at, Word (&words)[4]) {
    field::LoadLanes<L>(at, words);
  }
  template <class At>
  static void StoreWords(const Word (&words)[4], const At& at) {
    field::StoreLanes<L>(words, at);
  }
};

}  // namespace
}  // namespace siglane::x25519
