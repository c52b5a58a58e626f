#pragma once

#include <sys/mman.h>

#include <memory>

#include "crypto/secret/secret_memory.h"

namespace siglane {

struct UnmapPage {
  void operator()(void* page) const { munmap(page, PageSize()); }
};

// One page that mmap gave, or null.
using MappedPage = std::unique_ptr<void, UnmapPage>;

}  // namespace siglane
