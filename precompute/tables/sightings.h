#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace siglane {

// How much a key has been used lately: a count that halves with every epoch.
// Updates from different threads may overwrite each other, which only loses
// uses.
class Heat {
 public:
  static constexpr uint32_t kMax = 0xffff;

  uint32_t At(uint16_t epoch) const {
    // Another thread may already have seen a later epoch than the caller.
    const auto age = static_cast<int16_t>(epoch - epoch_);
    if (age < -1 || age >= 16) return 0;
    return age > 0 ? count_ >> age : count_;
  }

  Heat Plus(uint32_t uses, uint16_t epoch) const {
    Heat sum;
    const uint32_t count = At(epoch) + uses;
    sum.count_ = static_cast<uint16_t>(count < kMax ? count : kMax);
    sum.epoch_ = epoch;
    return sum;
  }

 private:
  alignas(4) uint16_t count_ = 0;
  uint16_t epoch_ = 0;
};

// The heat of keys that have no table, in fixed memory and without locks. A new
// key takes the coldest of the eight slots that its hash allows, so a stream of
// strangers mostly displaces itself. Slots are tagged rather than shared, so
// strangers never add up to look like one hot key.
class Sightings {
 public:
  explicit Sightings(size_t slots);

  // Records the uses, and returns the key's heat.
  uint32_t Add(uint64_t hash, uint32_t uses, uint16_t epoch);
  void Prefetch(uint64_t hash) const {
    __builtin_prefetch(&buckets_[Index(hash)]);
  }

 private:
  struct alignas(8) Slot {
    uint32_t tag = 0;
    Heat heat;
  };
  struct alignas(64) Bucket {
    std::atomic<Slot> slots[8];
  };

  size_t Index(uint64_t hash) const { return hash & (buckets_.size() - 1); }

  std::vector<Bucket> buckets_;
};

}  // namespace siglane
