// What the batch kernels read and write, whatever the back end.

#pragma once

#include <cstddef>
#include <cstdint>

namespace siglane::ec {

// An affine point on one cache line, in the Montgomery form of the back end
// that wrote it. Every other integer here is plain.
template <class Int>
struct alignas(64) PackedPoint {
  Int x;
  Int y;
};

// A table comes in blocks of one size, so that a cache of tables of several
// widths cannot fragment.
inline constexpr size_t kBlockEntries = 512;

template <class Int>
struct TableBlock {
  PackedPoint<Int> entry[kBlockEntries];
};

// The multiples of a point P that signed windows of `width` bits call for:
// entry (i, j) is (2j + 1) * 2^(width * i) * P. The blocks are not owned.
template <class Int, int kBits>
struct Table {
  static constexpr int Windows(int width) {
    return (kBits + width - 1) / width;
  }
  static constexpr size_t Entries(int width) {
    return static_cast<size_t>(Windows(width)) << (width - 1);
  }
  static constexpr size_t Blocks(int width) {
    return (Entries(width) + kBlockEntries - 1) / kBlockEntries;
  }

  PackedPoint<Int>& At(size_t window, size_t index) const {
    const size_t flat = (window << (width - 1)) + index;
    return blocks[flat / kBlockEntries]->entry[flat % kBlockEntries];
  }

  int width = 0;
  TableBlock<Int>* const* blocks = nullptr;
};

// A table to fill, and its point.
template <class Int, class KeyTable>
struct TableJob {
  const Int* x;
  const Int* y;
  KeyTable table;
};

// (k, 1/k, r) for one signature. Leaked or used twice, it reveals the private
// key, so it cannot be copied and stays in the secret memory where it was made.
// All zeros means spent.
template <class Int>
struct Nonce {
  Nonce() = default;
  Nonce(const Nonce&) = delete;
  Nonce& operator=(const Nonce&) = delete;

  Int k;
  Int k_inverse;
  Int r;
};

// A point to multiply, in place, by a secret that stays where it is.
template <class Int>
struct PointJob {
  const Int* scalar;
  Int x;
  Int y;
};

// One verification on its way through the kernels.
template <class Int, class KeyTable>
struct VerifyJob {
  Int u1;  // The digest mod n, until it is divided by s.
  Int u2;  // s, until it is replaced by r/s.
  Int r;
  const Int* key_x;
  const Int* key_y;
  const KeyTable* table;  // Or null.
  bool* valid;
};

}  // namespace siglane::ec
