#include "crypto/private_key.h"

#include <openssl/rand.h>

#include <mutex>
#include <utility>
#include <vector>

#include "crypto/backend.h"
#include "crypto/p256/constants.h"
#include "crypto/secret_memory.h"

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

// Not inlined, so that WipeStack reaches its temporaries.
[[gnu::noinline]] bool ReadScalar(ByteView bytes, Int256& scalar) {
  scalar = Int256::FromBigEndian(bytes.data());
  return Declassify(MaskIfInRange(scalar, p256::Order::kValue)) != 0;
}

}  // namespace

void PrivateKey::Release::operator()(Int256* scalar) const {
  ScalarSlots::Instance().Return(scalar);
}

absl::StatusOr<PrivateKey> PrivateKey::FromBytes(ByteView scalar,
                                                 const Backend& backend) {
  if (scalar.size() != Int256::kBytes) {
    return absl::InvalidArgumentError("a private scalar has 32 bytes");
  }
  const absl::StatusOr<Int256*> slot = ScalarSlots::Instance().Take();
  if (!slot.ok()) return slot.status();
  Scalar secret(*slot);
  const bool in_range = ReadScalar(scalar, *secret);
  WipeStack();
  if (!in_range) {
    return absl::InvalidArgumentError(
        "the private scalar is 0 or not below the group order");
  }
  const std::optional<PublicKey> public_key =
      backend.MultiplyGenerator(*secret);
  if (!public_key) return absl::InternalError("a fault spoilt the public key");
  return PrivateKey(std::move(secret), *public_key);
}

absl::StatusOr<PrivateKey> PrivateKey::Generate(const Backend& backend) {
  // One draw in 2^32 is out of range, so a run of them means a broken source.
  for (int attempt = 0; attempt < 4; ++attempt) {
    uint8_t bytes[Int256::kBytes];
    if (RAND_priv_bytes(bytes, sizeof(bytes)) != 1) break;
    absl::StatusOr<PrivateKey> key = FromBytes(bytes, backend);
    Wipe(bytes, sizeof(bytes));
    if (!absl::IsInvalidArgument(key.status())) return key;
  }
  return absl::UnavailableError("the random source has failed");
}

}  // namespace siglane
