#include "crypto/huge_pages.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"

namespace siglane {

absl::StatusOr<HugePages> HugePages::Allocate(size_t size) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t mapped = size + kHugePage;
  void* mapping = mmap(nullptr, mapped, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "cannot reserve ", size >> 20, " MiB: ", std::strerror(errno)));
  }
  auto* start = static_cast<uint8_t*>(mapping);
  start += -reinterpret_cast<uintptr_t>(start) % kHugePage;
  // Only advice: a kernel without huge pages is slower, not wrong.
  if (size >= kHugePage) madvise(start, size, MADV_HUGEPAGE);
  return HugePages(mapping, mapped, {start, size});
}

HugePages HugePages::Require(size_t size) {
  absl::StatusOr<HugePages> pages = Allocate(size);
  if (!pages.ok()) throw std::bad_alloc();
  return *std::move(pages);
}

void HugePages::Unmap::operator()(void* mapping) const {
  munmap(mapping, size);
}

}  // namespace siglane
