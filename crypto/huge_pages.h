#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace siglane {

// Zeroed memory for public data, resident only once touched. From 2 MiB up it
// asks for huge pages: random reads of tables would otherwise each miss the
// TLB.
class HugePages {
 public:
  static absl::StatusOr<HugePages> Allocate(size_t size);
  // Throws std::bad_alloc, as `new` does.
  static HugePages Require(size_t size);

  absl::Span<uint8_t> bytes() const { return bytes_; }

 private:
  struct Unmap {
    void operator()(void* mapping) const;
    size_t size;
  };

  HugePages(void* mapping, size_t mapped, absl::Span<uint8_t> bytes)
      : mapping_(mapping, Unmap{mapped}), bytes_(bytes) {}

  std::unique_ptr<void, Unmap> mapping_;
  absl::Span<uint8_t> bytes_;
};

}  // namespace siglane
