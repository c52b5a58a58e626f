#include "precompute/tables/verifier.h"

namespace siglane {

void Verifier::VerifyVartime(absl::Span<const VerifyItem> items,
                             absl::Span<bool> valid) {
  // In slices, so that a table earned early in a long batch serves the rest.
  const size_t step = 4 * cache_.backend().slice_size();
  for (size_t first = 0; first < items.size(); first += step) {
    VerifySliceVartime(items.subspan(first, step), valid.subspan(first, step));
  }
}

void Verifier::VerifySliceVartime(absl::Span<const VerifyItem> items,
                                  absl::Span<bool> valid) {
  // Use 0 is for items that are refused at a glance. They cost nothing to
  // verify, so they must earn nothing. Nor do those that cannot have a table.
  uses_.resize(1);
  use_of_item_.assign(items.size(), 0);
  use_of_key_.reserve(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    if (i + 16 < items.size()) {
      const PublicKey* ahead = items[i + 16].key;
      __builtin_prefetch(ahead);
      __builtin_prefetch(reinterpret_cast<const char*>(ahead + 1) - 1);
      use_of_key_.prefetch(ahead);
    }
    const Curve& curve = items[i].key->curve();
    if (!curve.has_tables() || !items[i].signature.InRange(curve)) continue;
    const auto [place, is_new] =
        use_of_key_.try_emplace(items[i].key, uses_.size());
    if (is_new) uses_.push_back({items[i].key, 0});
    ++uses_[place->second].count;
    use_of_item_[i] = place->second;
  }
  cache_.Lookup(absl::MakeSpan(uses_).subspan(1), workspace_);

  tables_.clear();
  for (const uint32_t use : use_of_item_)
    tables_.push_back(uses_[use].table.get());
  cache_.backend().VerifyVartime(items, tables_, valid, workspace_);
  // Letting go of a table is atomic, and would wait for each in turn.
  for (const KeyCache::Use& use : uses_) __builtin_prefetch(use.table.get(), 1);
  uses_.clear();
  use_of_key_.clear();
}

}  // namespace siglane
