#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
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
  class Lease {
   public:
    // Up to `most` unused items of the current generation, or none if the pool
    // has none. They are the caller's until its next call, by which it must
    // have wiped them. The material is the same in every call.
    absl::Span<Slot> Take(Pool& pool, Material material, size_t most);

   private:
    std::optional<size_t> block_;
    absl::Span<Slot> rest_;
    size_t cursor_ = 0;
  };

  // `memory` has blocks * block_size slots. Starts a filler for each maker.
  Pool(SecretPages memory, size_t blocks, size_t block_size, CloneGuard& guard,
       std::vector<Maker> makers,
       const std::function<void(size_t)>& on_filler_start);
  ~Pool();

  // Gives a material its share of the blocks, from now on. Take calls it.
  void Want(Material material);

  // In items.
  size_t capacity(Material material) const {
    return Share(material) * block_size_;
  }
  // How many items have been put in so far, less those thrown away.
  uint64_t supplied(Material material) const {
    return stocks_[material].supplied;
  }

 private:
  struct Stock {
    IndexSet full;
    std::atomic<bool> wanted = false;
    std::atomic<size_t> blocks = 0;  // Being filled, full, or leased.
    std::atomic<uint64_t> supplied = 0;
  };

  absl::Span<Slot> Block(size_t index) const;
  size_t Share(Material material) const;
  // Wipes `unused`, which is all that is left in the block, and frees that.
  void Return(Material material, size_t block, absl::Span<Slot> unused);
  void Announce();

  void Fill(Maker& maker);
  std::optional<Material> Neediest() const;
  // Frees a block of a material that has more than its share, if it can.
  bool Reclaim(size_t& cursor);

  const SecretPages memory_;
  const size_t block_size_;
  CloneGuard& guard_;
  // For each block, the generation in which its filling began.
  std::vector<Generation> generations_;
  IndexSet empty_;
  Stock stocks_[kMaterialCount];
  // Changes whenever the fillers have something new to do; they sleep on it.
  std::atomic<int> news_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<Maker> makers_;
  std::vector<std::thread> fillers_;
};

}  // namespace siglane
