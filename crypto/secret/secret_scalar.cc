#include "crypto/secret/secret_scalar.h"

#include <openssl/rand.h>

#include <mutex>
#include <utility>
#include <vector>

namespace siglane {
namespace {

// Packs scalars into locked pages: a page each would use up a small lock limit
// with a few keys. It keeps as many pages as were ever needed at once.
class ScalarSlots {
 public:
  static ScalarSlots& Instance() {
    static auto* const kSlots = new ScalarSlots;
    return *kSlots;
  }

  absl::StatusOr<Int256*> Take() {
    const std::lock_guard lock(mutex_);
    if (free_.empty()) {
      absl::StatusOr<SecretPages> page = SecretPages::Allocate(PageSize());
      if (!page.ok()) return page.status();
      auto* slots = reinterpret_cast<Int256*>(page->bytes().data());
      for (size_t i = 0; i < PageSize() / sizeof(Int256); ++i)
        free_.push_back(slots + i);
      pages_.push_back(*std::move(page));
    }
    Int256* slot = free_.back();
    free_.pop_back();
    return slot;
  }

  void Return(Int256* slot) {
    Wipe(slot, sizeof(*slot));
    const std::lock_guard lock(mutex_);
    free_.push_back(slot);
  }

 private:
  std::mutex mutex_;
  std::vector<SecretPages> pages_;
  std::vector<Int256*> free_;
};

}  // namespace

void ReleaseSecretScalar::operator()(Int256* scalar) const {
  ScalarSlots::Instance().Return(scalar);
}

absl::StatusOr<SecretScalar> NewSecretScalar() {
  const absl::StatusOr<Int256*> slot = ScalarSlots::Instance().Take();
  if (!slot.ok()) return slot.status();
  return SecretScalar(*slot);
}

bool DrawKeyBytes(uint8_t (&bytes)[Int256::kBytes]) {
  return RAND_priv_bytes(bytes, sizeof(bytes)) == 1;
}

}  // namespace siglane
