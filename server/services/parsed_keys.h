#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "crypto/keys/public_key.h"
#include "crypto/sm2.h"

namespace siglane::server {

// One worker's memory of the public keys that it has parsed, by their curve and
// bytes. Checking a point costs a fair part of a verification with a table, and
// decompressing one costs several, while callers send the same keys again and
// again. It forgets them all when it is full.
class ParsedKeys {
 public:
  static constexpr size_t kCapacity = 4096;

  explicit ParsedKeys(const Backend& backend) : backend_(&backend) {}

  // Starts a slice of at most `items` lookups, up to kCapacity, among a
  // request's `encoded` keys. Earlier results become invalid.
  void BeginSlice(const Curve& curve,
                  absl::Span<const std::string_view> encoded, size_t items,
                  std::string_view sm2_id = kDefaultSm2Id);

  // Null for a bad key or index. Equal bytes give the same object.
  const PublicKey* Find(uint32_t index) {
    if (index >= encoded_.size()) return nullptr;
    Recent& recent = by_index_[index];
    if (recent.slice != slice_) recent = {slice_, Parse(encoded_[index])};
    return recent.key;
  }

  // For an SM2 key from Find, and the slice's identity. It lasts until the next
  // call.
  const Sm2Prefix& PrefixOf(const PublicKey& key);

 private:
  // Abseil's own view, because it hashes the standard one more slowly.
  using Name = std::pair<const Curve*, absl::string_view>;

  struct Entry {
    std::optional<PublicKey> key;
    absl::InlinedVector<char, PublicKey::SpkiSize(kDefaultCurve)> bytes;
  };
  struct Recent {
    uint64_t slice = 0;
    const PublicKey* key = nullptr;
  };

  const PublicKey* Parse(std::string_view bytes);

  const Backend* backend_;
  const Curve* curve_ = nullptr;
  absl::Span<const std::string_view> encoded_;
  uint64_t slice_ = 0;
  std::vector<Recent> by_index_;
  std::vector<Entry> entries_;  // Never reallocated: the maps point into it.
  absl::flat_hash_map<Name, const PublicKey*> by_bytes_;
  std::string sm2_id_;
  absl::flat_hash_map<const PublicKey*, Sm2Prefix> prefixes_;  // For that.
};

}  // namespace siglane::server
