#include "precompute/pool/pool.h"

#include <pthread.h>
#include <sched.h>

#include <chrono>
#include <utility>

namespace siglane {

absl::Span<Slot> Pool::Lease::Take(Pool& pool, Material material, size_t most) {
  pool.Want(material);
  // One pass over the pool is enough to be rid of an older generation.
  for (size_t tried = 0; tried <= pool.generations_.size(); ++tried) {
    if (!rest_.empty()) {
      const std::optional<Generation> now = pool.guard_.Current();
      if (!now) break;
      if (pool.generations_[*block_] == now) {
        const auto taken = rest_.subspan(0, most);
        rest_.remove_prefix(taken.size());
        return taken;
      }
    }
    if (block_) pool.Return(material, *block_, std::exchange(rest_, {}));
    block_ = pool.stocks_[material].full.Take(cursor_);
    if (!block_) break;
    rest_ = pool.Block(*block_);
  }
  return {};
}

Pool::Pool(SecretPages memory, size_t blocks, size_t block_size,
           CloneGuard& guard, std::vector<Maker> makers,
           const std::function<void(size_t)>& on_filler_start)
    : memory_(std::move(memory)),
      block_size_(block_size),
      guard_(guard),
      generations_(blocks),
      empty_(blocks),
      stocks_{{IndexSet(blocks)}, {IndexSet(blocks)}, {IndexSet(blocks)}},
      makers_(std::move(makers)) {
  for (size_t i = 0; i < blocks; ++i) empty_.Add(i);
  for (size_t i = 0; i < makers_.size(); ++i) {
    fillers_.emplace_back([this, i, on_filler_start] {
      BlockSignals();
      if (on_filler_start) on_filler_start(i);
      // If a sandbox forbids this, fillers merely compete with the workers.
      const sched_param none{};
      pthread_setschedparam(pthread_self(), SCHED_IDLE, &none);
      Fill(makers_[i]);
    });
  }
}

Pool::~Pool() {
  stopping_ = true;
  Announce();
  for (std::thread& filler : fillers_) filler.join();
}

void Pool::Want(Material material) {
  if (stocks_[material].wanted) return;
  stocks_[material].wanted = true;
  Announce();
}

absl::Span<Slot> Pool::Block(size_t index) const {
  return SlotsIn(memory_).subspan(index * block_size_, block_size_);
}

// The blocks are divided by weight among the materials that are wanted.
size_t Pool::Share(Material material) const {
  if (!stocks_[material].wanted) return 0;
  size_t before = 0;
  size_t total = 0;
  for (const Material other : kMaterials) {
    if (other == material) before = total;
    if (stocks_[other].wanted) total += RecipeOf(other).weight;
  }
  const size_t blocks = generations_.size();
  return blocks * (before + RecipeOf(material).weight) / total -
         blocks * before / total;
}

void Pool::Return(Material material, size_t block, absl::Span<Slot> unused) {
  Stock& stock = stocks_[material];
  if (!unused.empty()) {
    Wipe(unused);
    stock.supplied -= unused.size();
  }
  --stock.blocks;
  empty_.Add(block);
  Announce();
}

void Pool::Announce() {
  ++news_;
  // All, since the one that woke might share its CPU with a busy worker.
  news_.notify_all();
}

void Pool::Fill(Maker& maker) {
  size_t cursor = 0;
  for (;;) {
    const int seen = news_;
    if (stopping_) return;
    const std::optional<Material> material = Neediest();
    const std::optional<size_t> block =
        material ? empty_.Take(cursor) : std::nullopt;
    if (!block) {
      if (!Reclaim(cursor)) news_.wait(seen);
      continue;
    }
    Stock& stock = stocks_[*material];
    ++stock.blocks;
    const absl::StatusOr<Generation> generation =
        maker.Make(*material, Block(*block));
    if (generation.ok()) {
      generations_[*block] = *generation;
      stock.supplied += block_size_;
      stock.full.Add(*block);
    } else {
      // The workers will meet the same failure, and report it.
      Return(*material, *block, {});
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

// The material that has the smallest part of its share, short of the whole.
std::optional<Material> Pool::Neediest() const {
  std::optional<Material> neediest;
  size_t least_held = 1;
  size_t least_share = 1;
  for (const Material material : kMaterials) {
    const size_t held = stocks_[material].blocks;
    const size_t share = Share(material);
    if (held * least_share >= least_held * share) continue;
    neediest = material;
    least_held = held;
    least_share = share;
  }
  return neediest;
}

bool Pool::Reclaim(size_t& cursor) {
  for (const Material material : kMaterials) {
    if (stocks_[material].blocks <= Share(material)) continue;
    if (const auto block = stocks_[material].full.Take(cursor)) {
      Return(material, *block, Block(*block));
      return true;
    }
  }
  return false;
}

}  // namespace siglane
