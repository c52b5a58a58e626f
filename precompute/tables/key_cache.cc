#include "precompute/tables/key_cache.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "absl/hash/hash.h"
#include "precompute/tables/table_policy.h"

namespace siglane {
namespace {

namespace policy = table_policy;

constexpr int kWidest = policy::kTiers.back().width;
// For each block of capacity: how many keys without a table are watched, and
// how many verifications make an epoch.
constexpr size_t kSightingsPerBlock = 16;
constexpr size_t kUsesPerBlock = 64;
// A small cache still needs to watch enough keys, for long enough.
constexpr size_t kLeastScale = 256;
constexpr size_t kMostSightings = size_t{1} << 21;
constexpr int kVictimsDrawn = 8;

// Keys of larger curves go without, so that these slots waste nothing.
constexpr size_t kSmallBytes = KeyTable::SmallBytes(kDefaultCurve);

// Small tables get a quarter of the blocks, unless there are only a few.
size_t SmallSlotsIn(size_t bytes) {
  const size_t blocks = bytes / sizeof(TableBlock);
  return blocks < 128 ? 0 : blocks / 4 * sizeof(TableBlock) / kSmallBytes;
}

}  // namespace

struct KeyCache::Entry {
  Entry(KeyCache& owner, const PublicKey& of, int width)
      : blocks(KeyTable::Blocks(of.curve(), width)), cache(owner), key(of) {
    table = {width, blocks.data()};
    const std::lock_guard lock(cache.free_mutex_);
    for (TableBlock*& block : blocks) {
      block = Free().back();
      Free().pop_back();
    }
  }

  ~Entry() {
    const std::lock_guard lock(cache.free_mutex_);
    Free().insert(Free().end(), blocks.begin(), blocks.end());
  }

  bool IsSmall() const { return table.width == KeyTable::kSmall; }
  std::vector<TableBlock*>& Free() const {
    return IsSmall() ? cache.free_small_ : cache.free_;
  }
  std::vector<Entry*>& List() const {
    return IsSmall() ? cache.listed_small_ : cache.listed_;
  }

  uint32_t HeatAt(uint16_t epoch) const {
    return heat.load(std::memory_order_relaxed).At(epoch);
  }

  // These come first, to share a cache line with the count of references.
  KeyTable table;
  std::atomic<Heat> heat;
  absl::InlinedVector<TableBlock*, KeyTable::Blocks(kDefaultCurve, 8)> blocks;
  KeyCache& cache;
  size_t place = 0;  // In List().
  const PublicKey key;
};

// A key that has earned a first table, or a wider one.
struct KeyCache::Wish {
  Use* use;
  uint32_t heat;
  int width;
  std::shared_ptr<Entry> entry;  // Once granted.
};

absl::StatusOr<std::unique_ptr<KeyCache>> KeyCache::Create(
    const Backend& backend, size_t capacity_bytes) {
  absl::StatusOr<HugePages> memory = HugePages::Allocate(
      capacity_bytes / sizeof(TableBlock) * sizeof(TableBlock));
  if (!memory.ok()) return memory.status();
  return std::unique_ptr<KeyCache>(new KeyCache(backend, *std::move(memory)));
}

KeyCache::KeyCache(const Backend& backend, HugePages memory)
    : backend_(backend),
      memory_(std::move(memory)),
      small_capacity_(SmallSlotsIn(memory_.bytes().size())),
      capacity_((memory_.bytes().size() - small_capacity_ * kSmallBytes) /
                sizeof(TableBlock)),
      scale_(
          std::max(memory_.bytes().size() / sizeof(TableBlock), kLeastScale)),
      sightings_(std::min(kMostSightings, scale_ * kSightingsPerBlock)),
      victim_source_(std::random_device()()) {
  // Taken from the back, so that the resident part grows from the front.
  auto* blocks = reinterpret_cast<TableBlock*>(memory_.bytes().data());
  free_.reserve(capacity_);
  for (size_t i = capacity_; i-- > 0;) free_.push_back(blocks + i);
  auto* slots = reinterpret_cast<uint8_t*>(blocks + capacity_);
  free_small_.reserve(small_capacity_);
  for (size_t i = small_capacity_; i-- > 0;) {
    free_small_.push_back(
        reinterpret_cast<TableBlock*>(slots + i * kSmallBytes));
  }
}

KeyCache::~KeyCache() = default;

void KeyCache::Lookup(absl::Span<Use> uses, VerifyWorkspace& workspace) {
  const auto epoch =
      static_cast<uint16_t>((hits_ + misses_) / (scale_ * kUsesPerBlock));
  std::vector<Wish> wishes;
  if (capacity_ > 0) Find(uses, epoch, wishes);
  if (!wishes.empty()) Grant(wishes, epoch);
  if (!wishes.empty()) {
    std::vector<const PublicKey*> keys;
    std::vector<KeyTable> tables;
    for (const Wish& wish : wishes) {
      keys.push_back(wish.use->key);
      tables.push_back(wish.entry->table);
    }
    backend_.BuildTablesVartime(keys, tables, workspace);
    const std::lock_guard lock(mutex_);
    for (const Wish& wish : wishes) Install(wish, epoch);
  }
  Account(uses);
}

void KeyCache::Find(absl::Span<Use> uses, uint16_t epoch,
                    std::vector<Wish>& wishes) {
  const bool choosy = FreeBlocks() == 0 || keys_ >= policy::kCrowd;
  const bool small_full = FreeSmallSlots() == 0;
  // Verifying has swept the CPU's caches, so the first pass fetches from memory
  // what the second reads.
  struct Place {
    size_t hash;
    const std::shared_ptr<Entry>* entry;
  };
  absl::FixedArray<Place> places(uses.size());
  const std::shared_lock lock(mutex_);
  for (size_t i = 0; i < uses.size(); ++i) {
    if (i + 8 < uses.size()) entries_.prefetch(*uses[i + 8].key);
    const size_t hash = absl::Hash<PublicKey>()(*uses[i].key);
    const auto found = entries_.find(*uses[i].key, hash);
    if (found == entries_.end()) {
      places[i] = {hash, nullptr};
      sightings_.Prefetch(hash);
    } else {
      places[i] = {hash, &found->second};
      __builtin_prefetch(found->second.get());
      __builtin_prefetch(&found->second->blocks);
    }
  }
  for (size_t i = 0; i < uses.size(); ++i) {
    Use& use = uses[i];
    uint32_t heat;
    if (const std::shared_ptr<Entry>* found = places[i].entry) {
      Entry& entry = **found;
      const Heat sum =
          entry.heat.load(std::memory_order_relaxed).Plus(use.count, epoch);
      entry.heat.store(sum, std::memory_order_relaxed);
      heat = sum.At(epoch);
      use.table = {*found, &entry.table};
    } else {
      heat = sightings_.Add(places[i].hash, use.count, epoch);
    }
    const int width_now = use.table ? use.table->width : 0;
    const int width = policy::WidthEarned(heat, width_now);
    if (width > width_now && (!choosy || heat >= policy::kLeastHeatToEvict)) {
      wishes.push_back({&use, heat, width});
    } else if (width_now == 0 && small_capacity_ > 0 &&
               heat >=
                   (small_full ? policy::kLoneSmallHeat : policy::kSmallHeat) &&
               KeyTable::SmallBytes(use.key->curve()) <= kSmallBytes) {
      wishes.push_back({&use, heat, KeyTable::kSmall});
    }
  }
}

void KeyCache::Grant(std::vector<Wish>& wishes, uint16_t epoch) {
  const size_t lanes = backend_.lanes();
  if (credit_ < policy::GroupCost(kDefaultCurve, lanes, KeyTable::kSmall)) {
    wishes.clear();
    return;
  }
  const size_t small =
      std::ranges::count(wishes, KeyTable::kSmall, &Wish::width);
  std::erase_if(wishes, [&](const Wish& wish) {
    return wish.heat < policy::kLoneSmallHeat && 2 * small <= lanes &&
           lanes > 1;
  });
  // First tables save the most.
  std::ranges::sort(wishes, [](const Wish& a, const Wish& b) {
    return std::pair(!a.use->table, a.heat) > std::pair(!b.use->table, b.heat);
  });

  // A full cache refuses most wishes, and each refusal is a search under the
  // lock.
  int refusals_left[] = {4, 4};  // Of other tables, and of small ones.
  std::map<std::pair<const Curve*, int>, size_t> granted;  // By width too.
  const std::lock_guard lock(mutex_);
  for (Wish& wish : wishes) {
    const PublicKey& key = *wish.use->key;
    const Curve& curve = key.curve();
    const auto found = entries_.find(key);
    const int width_now =
        found == entries_.end() ? 0 : found->second->table.width;
    if (width_now != (wish.use->table ? wish.use->table->width : 0) ||
        building_.contains(key)) {
      continue;  // Another thread was first.
    }
    // A key starts narrow where memory is short: that is most of the gain.
    if (width_now <= KeyTable::kSmall && wish.width != KeyTable::kSmall &&
        FreeBlocks() < capacity_ / 4 + KeyTable::Blocks(curve, kWidest)) {
      wish.width = policy::kTiers.front().width;
    }
    size_t& alike = granted[{&curve, wish.width}];
    const int64_t cost =
        policy::EntriesCost(curve, wish.width) +
        (alike % lanes == 0 ? policy::GroupCost(curve, lanes, wish.width) : 0);
    if (cost > credit_) break;
    int& refusals = refusals_left[wish.width == KeyTable::kSmall ? 1 : 0];
    if (refusals == 0) continue;
    if (!MakeRoom(wish, epoch)) {
      --refusals;
      continue;
    }
    credit_ -= cost;
    ++alike;
    wish.entry = std::make_shared<Entry>(*this, key, wish.width);
    building_.insert(key);
  }
  std::erase_if(wishes, [](const Wish& wish) { return wish.entry == nullptr; });
}

bool KeyCache::MakeRoom(const Wish& wish, uint16_t epoch) {
  if (wish.width == KeyTable::kSmall) return MakeSmallRoom(epoch);
  const bool widening =
      wish.use->table && wish.use->table->width != KeyTable::kSmall;
  const size_t needed = KeyTable::Blocks(wish.use->key->curve(), wish.width);
  // The last quarter is kept for first tables. Past that, a wider table must
  // replace as much as it takes.
  const size_t free = FreeBlocks();
  if (free >= needed + (widening ? capacity_ / 4 : 0)) return true;
  if (wish.heat < policy::kLeastHeatToEvict) return false;

  // Nothing is evicted until enough victims are found.
  std::vector<Entry*> victims;
  size_t gained = widening ? 0 : free;
  while (gained < needed) {
    Entry* coldest = DrawColdest(listed_, victims, epoch);
    if (coldest == nullptr ||
        coldest->HeatAt(epoch) >= policy::HottestVictim(wish.heat, widening)) {
      return false;
    }
    victims.push_back(coldest);
    gained += coldest->blocks.size();
  }
  for (Entry* victim : victims) Remove(*victim);
  evictions_ += victims.size();
  return FreeBlocks() >= needed;  // A victim may still be in use.
}

bool KeyCache::MakeSmallRoom(uint16_t epoch) {
  if (FreeSmallSlots() > 0) return true;
  Entry* coldest = DrawColdest(listed_small_, {}, epoch);
  if (coldest == nullptr || coldest->HeatAt(epoch) > 0) {
    return false;
  }
  Remove(*coldest);
  ++evictions_;
  return FreeSmallSlots() > 0;
}

KeyCache::Entry* KeyCache::DrawColdest(const std::vector<Entry*>& from,
                                       const std::vector<Entry*>& except,
                                       uint16_t epoch) {
  Entry* coldest = nullptr;
  for (int i = 0; i < kVictimsDrawn && !from.empty(); ++i) {
    Entry* entry = from[victim_source_() % from.size()];
    if (std::ranges::find(except, entry) == except.end() &&
        (coldest == nullptr || entry->HeatAt(epoch) < coldest->HeatAt(epoch))) {
      coldest = entry;
    }
  }
  return coldest;
}

void KeyCache::Install(const Wish& wish, uint16_t epoch) {
  Entry& entry = *wish.entry;
  if (const auto old = entries_.find(entry.key); old != entries_.end()) {
    Remove(*old->second);
  }
  entry.heat = Heat().Plus(wish.heat, epoch);
  entry.place = entry.List().size();
  entry.List().push_back(&entry);
  entries_.emplace(entry.key, wish.entry);
  keys_ = entries_.size();
  building_.erase(entry.key);
  wish.use->table = {wish.entry, &entry.table};
  ++builds_;
}

void KeyCache::Remove(Entry& entry) {
  std::vector<Entry*>& list = entry.List();
  list[entry.place] = list.back();
  list[entry.place]->place = entry.place;
  list.pop_back();
  entries_.erase(entries_.find(entry.key));
  keys_ = entries_.size();
}

void KeyCache::Account(absl::Span<const Use> uses) {
  uint64_t hits = 0;
  uint64_t misses = 0;
  int64_t cost = 0;
  const bool crowded = keys_ >= policy::kCrowd;
  for (const Use& use : uses) {
    (use.table ? hits : misses) += use.count;
    const int64_t each =
        policy::VerifyCost(use.key->curve(), use.table ? use.table->width : 0);
    cost += use.count *
            (crowded && !use.table ? each / policy::kCrowdDiscount : each);
  }
  hits_ += hits;
  misses_ += misses;
  const int64_t room = policy::MostCredit(backend_.lanes()) - credit_;
  if (room > 0) credit_ += std::min(room, policy::Earned(cost));
}

size_t KeyCache::FreeBlocks() const {
  const std::lock_guard lock(free_mutex_);
  return free_.size();
}

size_t KeyCache::FreeSmallSlots() const {
  const std::lock_guard lock(free_mutex_);
  return free_small_.size();
}

KeyCacheStats KeyCache::stats() const {
  return {.capacity_bytes = memory_.bytes().size(),
          .bytes = (capacity_ - FreeBlocks()) * sizeof(TableBlock) +
                   (small_capacity_ - FreeSmallSlots()) * kSmallBytes,
          .keys = keys_,
          .hits = hits_,
          .misses = misses_,
          .builds = builds_,
          .evictions = evictions_};
}

}  // namespace siglane
