#pragma once

#include <algorithm>
#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "crypto/backends/kernels.h"
#include "tests/precompute/engines.h"

namespace siglane::test {

// A back end that notes every nonce it completes, which is what a snapshot
// would hold, and lets a test step in after either half of signing.
class Watched {
 public:
  Watched() {
    instance = this;
    kernels_.complete_nonces = [](absl::Span<Nonce> nonces, ec::Arena arena) {
      const size_t used = Real().complete_nonces(nonces, arena);
      {
        const std::lock_guard lock(instance->mutex_);
        for (const Nonce& nonce : nonces) {
          instance->made_.insert(BytesOf(nonce.r));
        }
      }
      instance->after_nonces();
      return used;
    };
    kernels_.compute_s = [](const Int256& key, absl::Span<const Digest> digests,
                            absl::Span<const Nonce> nonces,
                            absl::Span<Signature> signatures) {
      Real().compute_s(key, digests, nonces, signatures);
      instance->after_s();
    };
  }

  // Marks all nonces so far as known to a copy.
  void Snapshot() {
    const std::lock_guard lock(mutex_);
    copied_ = made_;
  }

  // Signs, and returns how many of the signatures have a copied nonce.
  size_t SignAndCountCopied(SigningEngine& engine, size_t count) {
    const auto signatures = Sign(engine.signer(0), key_, SameDigests(count));
    EXPECT_TRUE(OpenSslAccepts(
        {&key_.public_key(), SameDigests(1)[0], signatures.back()}));
    const std::lock_guard lock(mutex_);
    return std::ranges::count_if(signatures, [&](const Signature& signature) {
      return copied_.contains(BytesOf(signature.r));
    });
  }

  const Backend& backend() const { return backend_; }

  std::function<void()> after_nonces = [] {};
  std::function<void()> after_s = [] {};

 private:
  static const p256::Kernels& Real() { return Fastest().KernelsFor(1); }

  static inline Watched* instance = nullptr;
  p256::Kernels kernels_ = Real();
  const Backend backend_{"watched", kernels_, kernels_};
  const PrivateKey key_ = RfcKey();
  std::mutex mutex_;
  std::set<std::string> made_;
  std::set<std::string> copied_;
};

}  // namespace siglane::test
