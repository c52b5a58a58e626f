#include "precompute/tables/sightings.h"

#include <bit>

namespace siglane {

Sightings::Sightings(size_t slots) : buckets_(std::bit_ceil(slots / 8)) {}

uint32_t Sightings::Add(uint64_t hash, uint32_t uses, uint16_t epoch) {
  Slot updated = {.tag = static_cast<uint32_t>(hash >> 32)};
  Bucket& bucket = buckets_[Index(hash)];
  std::atomic<Slot>* chosen = nullptr;
  uint32_t coldest = Heat::kMax + 1;
  // Starting at a place of its own, a key does not always evict the newest of
  // several equally cold ones.
  for (size_t i = 0; i < 8; ++i) {
    std::atomic<Slot>& place = bucket.slots[(updated.tag + i) % 8];
    const Slot slot = place.load(std::memory_order_relaxed);
    if (slot.tag == updated.tag) {
      updated.heat = slot.heat;
      chosen = &place;
      break;
    }
    if (slot.heat.At(epoch) < coldest) {
      coldest = slot.heat.At(epoch);
      chosen = &place;
    }
  }
  updated.heat = updated.heat.Plus(uses, epoch);
  chosen->store(updated, std::memory_order_relaxed);
  return updated.heat.At(epoch);
}

}  // namespace siglane
