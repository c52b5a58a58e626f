#include "server/services/parsed_keys.h"

namespace siglane::server {

void ParsedKeys::BeginSlice(absl::Span<const std::string_view> encoded,
                            size_t items) {
  encoded_ = encoded;
  ++slice_;
  if (by_index_.size() < encoded.size()) by_index_.resize(encoded.size());
  if (entries_.capacity() == 0 || entries_.size() + items > kCapacity) {
    by_bytes_.clear();
    by_bytes_.reserve(kCapacity);
    entries_.clear();
    entries_.reserve(kCapacity);
  }
}

const PublicKey* ParsedKeys::Parse(std::string_view bytes) {
  if (bytes.size() > sizeof(Entry::bytes)) return nullptr;
  const auto found =
      by_bytes_.find(absl::string_view(bytes.data(), bytes.size()));
  if (found != by_bytes_.end()) return found->second;
  entries_.push_back(
      {.key = PublicKey::Parse(kDefaultCurve, AsBytes(bytes), *backend_)});
  Entry& entry = entries_.back();
  bytes.copy(entry.bytes.data(), bytes.size());
  const PublicKey* key = entry.key ? &*entry.key : nullptr;
  by_bytes_.emplace(absl::string_view(entry.bytes.data(), bytes.size()), key);
  return key;
}

}  // namespace siglane::server
