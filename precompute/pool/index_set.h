#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace siglane {

// A set of small numbers, each of which stands for a thing that one thread at a
// time may own. Adding one hands the thing, and all writes to it, to whoever
// takes it. A thread that stops at any point delays no other.
class IndexSet {
 public:
  explicit IndexSet(size_t limit) : words_((limit + 63) / 64) {}

  void Add(size_t index) { words_[index / 64] |= uint64_t{1} << index % 64; }

  // `cursor` is the caller's own, and remembers where to look first.
  std::optional<size_t> Take(size_t& cursor) {
    for (size_t tried = 0; tried < words_.size(); ++tried, ++cursor) {
      cursor %= words_.size();
      uint64_t bits = words_[cursor];
      while (bits != 0) {
        if (words_[cursor].compare_exchange_weak(bits, bits & (bits - 1))) {
          return cursor * 64 + std::countr_zero(bits);
        }
      }
    }
    return std::nullopt;
  }

 private:
  std::vector<std::atomic<uint64_t>> words_;
};

}  // namespace siglane
