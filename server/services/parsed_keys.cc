#include "server/services/parsed_keys.h"

namespace siglane::server {

void ParsedKeys::BeginSlice(const Curve& curve,
                            absl::Span<const std::string_view> encoded,
                            size_t items, std::string_view sm2_id) {
  curve_ = &curve;
  encoded_ = encoded;
  ++slice_;
  if (by_index_.size() < encoded.size()) by_index_.resize(encoded.size());
  if (entries_.capacity() == 0 || entries_.size() + items > kCapacity) {
    by_bytes_.clear();
    by_bytes_.reserve(kCapacity);
    entries_.clear();
    entries_.reserve(kCapacity);
    prefixes_.clear();
  }
  if (curve.sm2 && sm2_id != sm2_id_) {
    sm2_id_ = sm2_id;
    prefixes_.clear();
  }
}

const Sm2Prefix& ParsedKeys::PrefixOf(const PublicKey& key) {
  return prefixes_.try_emplace(&key, key, AsBytes(sm2_id_)).first->second;
}

const PublicKey* ParsedKeys::Parse(std::string_view bytes) {
  // Explicit parameters may be spelt at greater length than the curve's own.
  const size_t spare = curve_->form == Curve::Form::kBinary ? 256 : 0;
  if (bytes.size() > PublicKey::SpkiSize(*curve_) + spare) return nullptr;
  const auto found = by_bytes_.find(Name(curve_, {bytes.data(), bytes.size()}));
  if (found != by_bytes_.end()) return found->second;
  entries_.push_back({PublicKey::Parse(*curve_, AsBytes(bytes), *backend_),
                      {bytes.begin(), bytes.end()}});
  Entry& entry = entries_.back();
  const PublicKey* key = entry.key ? &*entry.key : nullptr;
  by_bytes_.emplace(Name(curve_, {entry.bytes.data(), bytes.size()}), key);
  return key;
}

}  // namespace siglane::server
