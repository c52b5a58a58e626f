#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include "absl/types/span.h"
#include "crypto/backend.h"
#include "crypto/secret_memory.h"
#include "precompute/index_set.h"
#include "precompute/nonce_maker.h"

namespace siglane {

// A bounded store of ready nonces, and the threads that keep it full.
//
// It is cut into blocks, each of them empty, with a filler, full, or with a
// signer. Nonces never move. Fillers run at idle priority and can be held up
// for any time, so nothing here lets a signer wait for one.
class NoncePool {
 public:
  // A signer's hold on a block. It spends the nonces from the front.
  class Lease {
   public:
    // Up to `most` unused nonces, or none if the pool is empty. They are the
    // caller's until its next call, by which it must have wiped them.
    absl::Span<Nonce> Take(NoncePool& pool, size_t most);

   private:
    std::optional<size_t> block_;
    absl::Span<Nonce> rest_;
    size_t cursor_ = 0;
  };

  // `memory` has room for blocks * block_size nonces. Starts a filler for each
  // maker.
  NoncePool(SecretPages memory, size_t blocks, size_t block_size,
            std::vector<NonceMaker> makers,
            const std::function<void(size_t)>& on_filler_start);
  ~NoncePool();

  size_t capacity() const { return nonces_.size(); }
  // How many nonces the fillers have put in so far.
  uint64_t made() const { return made_; }

 private:
  absl::Span<Nonce> Block(size_t index) const {
    return nonces_.subspan(index * block_size_, block_size_);
  }
  void Return(size_t block);
  void Fill(NonceMaker& maker);

  const SecretPages memory_;
  const absl::Span<Nonce> nonces_;
  const size_t block_size_;
  IndexSet empty_;
  IndexSet full_;
  std::atomic<uint64_t> made_ = 0;
  // Changes whenever the fillers have something new to do; they sleep on it.
  std::atomic<int> news_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<NonceMaker> makers_;
  std::vector<std::thread> fillers_;
};

}  // namespace siglane
