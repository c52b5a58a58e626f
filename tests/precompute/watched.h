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
    kernels_.complete_nonces = [](Slots nonces, ec::Arena arena) {
      const size_t used = Real().complete_nonces(nonces, arena);
      {
        const std::lock_guard lock(instance->mutex_);
        for (size_t i = 0; i < nonces.size(); ++i) {
          instance->made_.insert(BytesOf(Number::FromWords(nonces.At(i, 2))));
        }
      }
      instance->after_nonces();
      return used;
    };
    kernels_.compute_s = [](const uint64_t* key,
                            absl::Span<const Digest> digests, Slots nonces,
                            absl::Span<Signature> signatures) {
      const size_t failures =
          Real().compute_s(key, digests, nonces, signatures);
      instance->after_s();
      return failures;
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
  static const Kernels& Real() { return Fastest().KernelsFor(kP256, 1); }

  static inline Watched* instance = nullptr;
  Kernels kernels_ = Real();
  const Backend backend_ = WithKernels(Fastest(), kernels_, kernels_);
  const PrivateKey key_ = RfcKey();
  std::mutex mutex_;
  std::set<std::string> made_;
  std::set<std::string> copied_;
};

}  // namespace siglane::test
