#include "precompute/pool/pool.h"

#include <pthread.h>
#include <sched.h>

#include <chrono>
#include <utility>

namespace siglane {

Slots Pool::Lease::Take(Pool& pool, size_t most) {
  pool.Want(material_);
  // One pass over the pool is enough to be rid of an older generation.
  for (size_t tried = 0; tried <= pool.generations_.size(); ++tried) {
    if (!rest_.empty()) {
      const std::optional<Generation> now = pool.guard_.Current();
      if (!now) break;
      if (pool.generations_[*block_] == now) return rest_.Take(most);
    }
    if (block_) pool.Return(material_, *block_, rest_.Take(rest_.size()));
    block_ = pool.stocks_[material_.index].full.Take(cursor_);
    if (!block_) break;
    rest_ = pool.Block(material_, *block_);
  }
  return rest_.Take(0);
}

Pool::Pool(SecretPages memory, size_t blocks, size_t block_bytes,
           std::vector<Maker> makers,
           const std::function<void(size_t)>& on_filler_start)
    : memory_(std::move(memory)),
      block_bytes_(block_bytes),
      materials_(makers.front().materials()),
      guard_(makers.front().guard()),
      generations_(blocks),
      empty_(blocks),
      makers_(std::move(makers)) {
  while (stocks_.size() < materials_.size()) stocks_.emplace_back(blocks);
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

void Pool::Want(const Material& material) {
  if (stocks_[material.index].wanted || Block(material, 0).empty()) return;
  stocks_[material.index].wanted = true;
  Announce();
}

Slots Pool::Block(const Material& material, size_t index) const {
  return {material.curve,
          memory_.bytes().subspan(index * block_bytes_, block_bytes_)};
}

// The blocks are divided by weight among the materials that are wanted.
size_t Pool::Share(const Material& material) const {
  if (!stocks_[material.index].wanted) return 0;
  size_t before = 0;
  size_t total = 0;
  for (const Material& other : materials_) {
    if (&other == &material) before = total;
    if (stocks_[other.index].wanted) total += other.weight();
  }
  const size_t blocks = generations_.size();
  return blocks * (before + material.weight()) / total -
         blocks * before / total;
}

void Pool::Return(const Material& material, size_t block, Slots unused) {
  Stock& stock = stocks_[material.index];
  if (!unused.empty()) {
    unused.Wipe();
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
    const Material* material = Neediest();
    const std::optional<size_t> block =
        material ? empty_.Take(cursor) : std::nullopt;
    if (!block) {
      if (!Reclaim(cursor)) news_.wait(seen);
      continue;
    }
    Stock& stock = stocks_[material->index];
    ++stock.blocks;
    Slots slots = Block(*material, *block);
    const absl::StatusOr<Generation> generation = maker.Make(*material, slots);
    if (generation.ok()) {
      generations_[*block] = *generation;
      stock.supplied += slots.size();
      stock.full.Add(*block);
    } else {
      // The workers will meet the same failure, and report it.
      Return(*material, *block, slots.Take(0));
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

// The material that has the smallest part of its share, short of the whole.
const Material* Pool::Neediest() const {
  const Material* neediest = nullptr;
  size_t least_held = 1;
  size_t least_share = 1;
  for (const Material& material : materials_) {
    const size_t held = stocks_[material.index].blocks;
    const size_t share = Share(material);
    if (held * least_share >= least_held * share) continue;
    neediest = &material;
    least_held = held;
    least_share = share;
  }
  return neediest;
}

bool Pool::Reclaim(size_t& cursor) {
  for (const Material& material : materials_) {
    if (stocks_[material.index].blocks <= Share(material)) continue;
    if (const auto block = stocks_[material.index].full.Take(cursor)) {
      Return(material, *block, Block(material, *block));
      return true;
    }
  }
  return false;
}

}  // namespace siglane
