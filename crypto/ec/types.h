// What the batch kernels read and write, whatever the curve and the back end.
// A kernel touches only as many words of a Number as its curve has.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/curves/curve.h"
#include "crypto/field/integer.h"
#include "crypto/signature.h"

namespace siglane::ec {

// A table comes in blocks of one size, so that a cache of tables of several
// widths and curves cannot fragment.
struct alignas(64) TableBlock {
  uint8_t bytes[32 << 10];
};

// The multiples of a point P that signed windows of `width` bits call for:
// entry (i, j) is (2j + 1) * 2^(width * i) * P. The blocks are not owned.
//
// A small table has only four rows of width 5, for windows that lie a quarter
// of the scalar apart. Doublings bridge the windows between. It takes the first
// SmallBytes of one block.
struct Table {
  static constexpr int kSmall = 1;  // As a table's width.
  static constexpr size_t kSmallRows = 4;
  static constexpr size_t kSmallWidth = 5;
  // The windows that each row serves.
  static constexpr size_t SmallSteps(const Curve& curve) {
    return (Windows(curve, kSmallWidth) + kSmallRows - 1) / kSmallRows;
  }
  static constexpr size_t SmallBytes(const Curve& curve) {
    return Entries(curve, kSmall) * EntryBytes(curve);
  }

  static constexpr size_t Windows(const Curve& curve, size_t width) {
    return (curve.bits + width - 1) / width;
  }
  static constexpr size_t Entries(const Curve& curve, size_t width) {
    if (width == kSmall) return kSmallRows << (kSmallWidth - 1);
    return Windows(curve, width) << (width - 1);
  }
  // An entry takes whole cache lines.
  static constexpr size_t EntryBytes(const Curve& curve) {
    return (curve.words() + 3) / 4 * 64;
  }
  static constexpr size_t EntriesPerBlock(const Curve& curve) {
    return sizeof(TableBlock) / EntryBytes(curve);
  }
  static constexpr size_t Blocks(const Curve& curve, size_t width) {
    return (Entries(curve, width) - 1) / EntriesPerBlock(curve) + 1;
  }

  int width = 0;
  TableBlock* const* blocks = nullptr;
};

// A table to fill, and the words of its point's x and then y.
struct TableJob {
  const uint64_t* point;
  Table table;
};

// A point to multiply, in place, by a secret that stays where it is.
struct PointJob {
  const uint64_t* scalar;
  Number x;
  Number y;
};

// One verification on its way through the kernels.
struct VerifyJob {
  const Number* digest;
  const Signature* signature;
  const uint64_t* key;  // As in TableJob.
  const Table* table;   // Or null.
  bool* valid;
  uint64_t* scalars;  // Room for the words of u1 and u2.
};

}  // namespace siglane::ec
