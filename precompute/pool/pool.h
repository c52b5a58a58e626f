#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include "absl/types/span.h"
#include "crypto/secret/secret_memory.h"
#include "precompute/guards/clone_guard.h"
#include "precompute/pool/index_set.h"
#include "precompute/pool/maker.h"
#include "precompute/pool/material.h"

namespace siglane {

// A bounded store of ready nonces and key pairs, and the threads that keep it
// full.
//
// It is cut into blocks, each of them empty, with a filler, full of one
// material, or with a worker. Items never move. Fillers run at idle priority
// and can be held up for any time, so nothing here lets a worker wait for one.
class Pool {
 public:
  // A worker's hold on a block. It spends the items from the front.
  class alignas(64) Lease {
   public:
    explicit Lease(const Material& material)
        : material_(material), rest_(material.curve, {}) {}

    // Up to `most` unused items of the current generation, or none if the pool
    // has none. They are the caller's until its next call, by which it must
    // have wiped them.
    Slots Take(Pool& pool, size_t most);

   private:
    const Material& material_;
    std::optional<size_t> block_;
    Slots rest_;
    size_t cursor_ = 0;
  };

  // `memory` has blocks * block_bytes. Starts a filler for each of the makers,
  // of which there is at least one.
  Pool(SecretPages memory, size_t blocks, size_t block_bytes,
       std::vector<Maker> makers,
       const std::function<void(size_t)>& on_filler_start);
  ~Pool();

  // Gives a material its share of the blocks, from now on, unless a block is
  // too small for one item. Take calls it.
  void Want(const Material& material);

  // In items.
  size_t capacity(const Material& material) const {
    return Share(material) * Block(material, 0).size();
  }
  // How many items have been put in so far, less those thrown away.
  uint64_t supplied(const Material& material) const {
    return stocks_[material.index].supplied;
  }

 private:
  struct Stock {
    explicit Stock(size_t limit) : full(limit) {}

    IndexSet full;
    std::atomic<bool> wanted = false;
    std::atomic<size_t> blocks = 0;  // Being filled, full, or leased.
    std::atomic<uint64_t> supplied = 0;
  };

  Slots Block(const Material& material, size_t index) const;
  size_t Share(const Material& material) const;
  // Wipes `unused`, which is all that is left in the block, and frees that.
  void Return(const Material& material, size_t block, Slots unused);
  void Announce();

  void Fill(Maker& maker);
  const Material* Neediest() const;
  // Frees a block of a material that has more than its share, if it can.
  bool Reclaim(size_t& cursor);

  const SecretPages memory_;
  const size_t block_bytes_;
  const Materials& materials_;
  CloneGuard& guard_;
  // For each block, the generation in which its filling began.
  std::vector<Generation> generations_;
  IndexSet empty_;
  std::deque<Stock> stocks_;  // One for each material.
  // Changes whenever the fillers have something new to do; they sleep on it.
  std::atomic<int> news_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<Maker> makers_;
  std::vector<std::thread> fillers_;
};

}  // namespace siglane
