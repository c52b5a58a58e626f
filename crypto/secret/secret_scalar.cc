#include "crypto/secret/secret_scalar.h"

#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "crypto/secret/secret_memory.h"

namespace siglane {
namespace {

// Scalars of one size share locked pages: a page each would use up a small lock
// limit with a few keys. As many pages stay as were ever needed at once.
struct ScalarPages {
  std::mutex mutex;
  std::vector<SecretPages> pages;
  std::map<size_t, std::vector<uint64_t*>> free;  // By size.
};

ScalarPages& AllScalarPages() {
  static auto* const kPages = new ScalarPages;
  return *kPages;
}

}  // namespace

void ReleaseSecretScalar::operator()(uint64_t* scalar) const {
  Wipe(scalar, words * sizeof(*scalar));
  ScalarPages& all = AllScalarPages();
  const std::lock_guard lock(all.mutex);
  all.free[words].push_back(scalar);
}

absl::StatusOr<SecretScalar> NewSecretScalar(size_t words) {
  ScalarPages& all = AllScalarPages();
  const std::lock_guard lock(all.mutex);
  std::vector<uint64_t*>& free = all.free[words];
  if (free.empty()) {
    ASSIGN_OR_RETURN(SecretPages page, SecretPages::Allocate(PageSize()));
    auto* start = reinterpret_cast<uint64_t*>(page.bytes().data());
    for (size_t i = 0; i < PageSize() / sizeof(*start) / words; ++i) {
      free.push_back(start + i * words);
    }
    all.pages.push_back(std::move(page));
  }
  SecretScalar scalar(free.back(), {words});
  free.pop_back();
  return scalar;
}

}  // namespace siglane
