#include "precompute/nonce_pool.h"

#include <pthread.h>
#include <sched.h>

#include <chrono>
#include <utility>

namespace siglane {

absl::Span<Nonce> NoncePool::Lease::Take(NoncePool& pool, size_t most) {
  if (rest_.empty()) {
    if (block_) pool.Return(*block_);
    block_ = pool.full_.Take(cursor_);
    if (!block_) return {};
    rest_ = pool.Block(*block_);
  }
  const absl::Span<Nonce> taken = rest_.subspan(0, most);
  rest_.remove_prefix(taken.size());
  return taken;
}

NoncePool::NoncePool(SecretPages memory, size_t blocks, size_t block_size,
                     std::vector<NonceMaker> makers,
                     const std::function<void(size_t)>& on_filler_start)
    : memory_(std::move(memory)),
      nonces_(AsNonces(memory_, blocks * block_size)),
      block_size_(block_size),
      empty_(blocks),
      full_(blocks),
      makers_(std::move(makers)) {
  for (size_t i = 0; i < blocks; ++i) empty_.Add(i);
  for (size_t i = 0; i < makers_.size(); ++i) {
    fillers_.emplace_back([this, i, on_filler_start] {
      if (on_filler_start) on_filler_start(i);
      // If a sandbox forbids this, fillers merely compete with the signers.
      const sched_param none{};
      pthread_setschedparam(pthread_self(), SCHED_IDLE, &none);
      Fill(makers_[i]);
    });
  }
}

NoncePool::~NoncePool() {
  stopping_ = true;
  ++news_;
  news_.notify_all();
  for (std::thread& filler : fillers_) filler.join();
}

void NoncePool::Return(size_t block) {
  empty_.Add(block);
  ++news_;
  // All, since the one that woke might share its CPU with a busy signer.
  news_.notify_all();
}

void NoncePool::Fill(NonceMaker& maker) {
  size_t cursor = 0;
  for (;;) {
    const int seen = news_;
    if (stopping_) return;
    const std::optional<size_t> block = empty_.Take(cursor);
    if (!block) {
      news_.wait(seen);
    } else if (maker.MakeRandom(Block(*block)).ok()) {
      made_ += block_size_;
      full_.Add(*block);
    } else {
      // The signers will meet the same failure, and report it.
      empty_.Add(*block);
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

}  // namespace siglane
