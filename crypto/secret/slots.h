#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/types/span.h"
#include "crypto/curves/curve.h"

namespace siglane {

// A view of secrets that each serve once: nonces (k, 1/k, r), or ephemeral keys
// (scalar, x, y). Leaked or used twice, a nonce reveals the private key, so
// they are never copied from the memory where they were made. Each is three
// numbers of the curve's size, and all zeros when spent.
class Slots {
 public:
  static constexpr size_t BytesEach(const Curve& curve) {
    return 3 * 8 * curve.words();
  }

  // As many as fit.
  Slots(const Curve& curve, absl::Span<uint8_t> memory)
      : curve_(&curve),
        start_(memory.data()),
        size_(memory.size() / BytesEach(curve)) {}

  const Curve& curve() const { return *curve_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  absl::Span<uint8_t> bytes() const {
    return {start_, size_ * BytesEach(*curve_)};
  }

  // Part 0 is the random scalar, and parts 1 and 2 follow from it.
  absl::Span<uint64_t> At(size_t slot, size_t part = 0) const {
    const size_t words = curve_->words();
    return {reinterpret_cast<uint64_t*>(start_) + (3 * slot + part) * words,
            words};
  }

  // Removes up to `most` from the front, and returns them.
  Slots Take(size_t most) {
    Slots taken = *this;
    taken.size_ = std::min(most, size_);
    start_ += taken.bytes().size();
    size_ -= taken.size_;
    return taken;
  }

  void Wipe() const {
    if (!empty()) explicit_bzero(start_, bytes().size());
  }

 private:
  const Curve* curve_;
  uint8_t* start_;
  size_t size_;
};

}  // namespace siglane
