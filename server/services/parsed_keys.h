#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "crypto/keys/public_key.h"

namespace siglane::server {

// One worker's memory of the public keys that it has parsed, by their bytes.
// Checking a point costs a fair part of a verification with a table, and
// decompressing one costs several, while callers send the same keys again and
// again. It forgets them all when it is full.
class ParsedKeys {
 public:
  static constexpr size_t kCapacity = 4096;

  explicit ParsedKeys(const Backend& backend) : backend_(&backend) {}

  // Starts a slice of at most `items` lookups, up to kCapacity, among a
  // request's `encoded` keys. Earlier results become invalid.
  void BeginSlice(absl::Span<const std::string_view> encoded, size_t items);

  // Null for a bad key or index. Equal bytes give the same object.
  const PublicKey* Find(uint32_t index) {
    if (index >= encoded_.size()) return nullptr;
    Recent& recent = by_index_[index];
    if (recent.slice != slice_) recent = {slice_, Parse(encoded_[index])};
    return recent.key;
  }

 private:
  struct Entry {
    std::optional<PublicKey> key;
    std::array<char, PublicKey::SpkiSize(kDefaultCurve)> bytes;
  };
  struct Recent {
    uint64_t slice = 0;
    const PublicKey* key = nullptr;
  };

  const PublicKey* Parse(std::string_view bytes);

  const Backend* backend_;
  absl::Span<const std::string_view> encoded_;
  uint64_t slice_ = 0;
  std::vector<Recent> by_index_;
  std::vector<Entry> entries_;  // Never reallocated: the maps point into it.
  // Abseil's own view, because it hashes the standard one more slowly.
  absl::flat_hash_map<absl::string_view, const PublicKey*> by_bytes_;
};

}  // namespace siglane::server
