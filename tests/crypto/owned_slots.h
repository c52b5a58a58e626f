#pragma once

#include <cstdint>
#include <vector>

#include "crypto/secret/slots.h"

namespace siglane::test {

// Nonces or key pairs in ordinary memory.
class OwnedSlots {
 public:
  OwnedSlots(const Curve& curve, const std::vector<Number>& scalars)
      : curve_(&curve), bytes_(scalars.size() * Slots::BytesEach(curve)) {
    for (size_t i = 0; i < scalars.size(); ++i) scalars[i].ToWords(all().At(i));
  }

  Slots all() { return {*curve_, absl::MakeSpan(bytes_)}; }
  Number Get(size_t slot, size_t part) {
    return Number::FromWords(all().At(slot, part));
  }
  bool AreSpent() const { return bytes_ == Bytes(bytes_.size()); }

 private:
  const Curve* curve_;
  Bytes bytes_;
};

}  // namespace siglane::test
