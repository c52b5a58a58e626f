#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <random>
#include <shared_mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "crypto/backend.h"
#include "crypto/huge_pages.h"
#include "precompute/tables/sightings.h"

namespace siglane {

struct KeyCacheStats {
  size_t capacity_bytes = 0;
  size_t bytes = 0;
  size_t keys = 0;
  uint64_t hits = 0;    // Items verified with a table.
  uint64_t misses = 0;  // Items verified without.
  uint64_t builds = 0;
  uint64_t evictions = 0;
};

// Tables for the public keys that are used most, shared by all verifiers.
// table_policy.h says which keys those are.
class KeyCache {
 public:
  // One key's part in a batch.
  struct Use {
    const PublicKey* key;
    uint32_t count;
    // Set by Lookup, or left null. It stays readable even if it is evicted, and
    // must be released before the cache is destroyed.
    std::shared_ptr<const KeyTable> table;
  };

  // `capacity_bytes` may be 0. Memory is touched only as tables are built.
  static absl::StatusOr<std::unique_ptr<KeyCache>> Create(
      const Backend& backend, size_t capacity_bytes);
  ~KeyCache();

  // Finds the keys' tables, and first builds any that have been earned. It
  // locks once for the batch, and never while it builds.
  void Lookup(absl::Span<Use> uses, VerifyWorkspace& workspace);

  const Backend& backend() const { return backend_; }

  // From any thread.
  KeyCacheStats stats() const;

 private:
  struct Entry;
  struct Wish;

  KeyCache(const Backend& backend, HugePages memory);

  void Find(absl::Span<Use> uses, uint16_t epoch, std::vector<Wish>& wishes);
  // Keeps the wishes that there is credit and memory for, and allots both.
  void Grant(std::vector<Wish>& wishes, uint16_t epoch);
  bool MakeRoom(const Wish& wish, uint16_t epoch);
  // Frees a slot for a small table, if none is free and one has gone unused.
  bool MakeSmallRoom(uint16_t epoch);
  Entry* DrawColdest(const std::vector<Entry*>& from,
                     const std::vector<Entry*>& except, uint16_t epoch);
  void Install(const Wish& wish, uint16_t epoch);
  void Remove(Entry& entry);
  void Account(absl::Span<const Use> uses);
  size_t FreeBlocks() const;
  size_t FreeSmallSlots() const;

  const Backend& backend_;
  const HugePages memory_;
  // Small tables have their own part of the memory, in slots of one size.
  const size_t small_capacity_;
  const size_t capacity_;  // Of the rest, in blocks.
  const size_t scale_;     // In blocks.
  Sightings sightings_;

  // An entry returns its blocks when its last user lets go of it.
  mutable std::mutex free_mutex_;
  std::vector<TableBlock*> free_;
  std::vector<TableBlock*> free_small_;

  mutable std::shared_mutex mutex_;
  absl::flat_hash_map<PublicKey, std::shared_ptr<Entry>> entries_;
  // The same entries, for drawing victims.
  std::vector<Entry*> listed_;
  std::vector<Entry*> listed_small_;
  absl::flat_hash_set<PublicKey> building_;
  std::minstd_rand victim_source_;

  std::atomic<size_t> keys_ = 0;  // In entries_, without the lock.
  std::atomic<int64_t> credit_ = 0;
  std::atomic<uint64_t> hits_ = 0;
  std::atomic<uint64_t> misses_ = 0;
  std::atomic<uint64_t> builds_ = 0;
  std::atomic<uint64_t> evictions_ = 0;
};

}  // namespace siglane
