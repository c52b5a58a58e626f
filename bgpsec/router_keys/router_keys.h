// Router keys: the records that sources give, and the set that judges paths.

#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "crypto/bytes.h"
#include "crypto/keys/public_key.h"

namespace siglane::bgpsec {

// In one source, and in the set that all of them make.
inline constexpr size_t kMaxRouterKeys = 500'000;
// Under one AS and SKI. Each is tried, so this bounds the work of a hop.
inline constexpr size_t kMaxKeysPerId = 8;

struct RouterKeyId {
  auto operator<=>(const RouterKeyId&) const = default;

  template <class H>
  friend H AbslHashValue(H state, const RouterKeyId& id) {
    static_assert(sizeof(id) == sizeof(id.asn) + sizeof(id.ski));
    return H::combine_contiguous(
        std::move(state), reinterpret_cast<const uint8_t*>(&id), sizeof(id));
  }

  std::string ToText() const;  // "AS64496 SKI AB4D...".

  uint32_t asn;
  Ski ski;
};

struct RouterKey {
  bool operator==(const RouterKey&) const = default;

  RouterKeyId id;
  PublicKey key;
};

// What a source makes of a record's key: the key, or why it is of no use.
struct ScreenedKey {
  // Takes only an uncompressed P-256 SubjectPublicKeyInfo (RFC 8608) whose
  // SHA-1 is the record's SKI.
  ScreenedKey(const Ski& ski, ByteView spki);

  static constexpr std::string_view kNoSpki =
      "the key is not an uncompressed P-256 SubjectPublicKeyInfo";
  static constexpr std::string_view kWrongSki = "the SKI is not the key's";

  std::optional<PublicKey> key;
  std::string_view fault;
};

struct SkippedRecords {
  static constexpr size_t kMaxExamples = 10;

  void Add(std::string_view record, std::string_view fault);

  size_t count = 0;
  // The first few, each a line that is safe to log.
  std::vector<std::string> examples;
};

// One source's keys, in any order and perhaps repeated.
struct RouterKeyList {
  void Add(const RouterKeyId& id, const ScreenedKey& screened);

  std::vector<RouterKey> keys;
  SkippedRecords skipped;
};

// Immutable, and shared by any number of threads.
class RouterKeySet {
 public:
  // Repeats count once. RESOURCE_EXHAUSTED past either bound above.
  static absl::StatusOr<std::shared_ptr<const RouterKeySet>> Create(
      std::vector<RouterKey> keys);

  absl::Span<const RouterKey> Find(const RouterKeyId& id) const {
    const auto found = index_.find(id);
    if (found == index_.end()) return {};
    return {keys_.data() + found->second.first, found->second.count};
  }

  // Makes a Find that comes a little later faster.
  void Prefetch(const RouterKeyId& id) const { index_.prefetch(id); }

  // Sorted by AS, SKI and point.
  absl::Span<const RouterKey> keys() const { return keys_; }
  size_t size() const { return keys_.size(); }

  // The wire's key_set_id. It depends on the keys alone.
  uint64_t id() const { return id_; }

 private:
  struct Range {
    uint32_t first;
    uint32_t count;
  };

  RouterKeySet() = default;

  std::vector<RouterKey> keys_;
  absl::flat_hash_map<RouterKeyId, Range> index_;
  uint64_t id_ = 0;
};

// The ids under which a key came or went, in order. Nothing if there are more
// than `limit`.
std::optional<std::vector<RouterKeyId>> ChangedIds(const RouterKeySet& before,
                                                   const RouterKeySet& after,
                                                   size_t limit);

// The BGPsec part of a SLURM file (RFC 8416).
struct Slurm {
  // Removes the keys that match all that it gives. It gives at least one.
  struct Filter {
    std::optional<uint32_t> asn;
    std::optional<Ski> ski;
  };

  std::vector<Filter> filters;
  RouterKeyList assertions;
};

// The sources' keys less those that `slurm` filters, plus those it asserts.
absl::StatusOr<std::shared_ptr<const RouterKeySet>> MergeRouterKeys(
    absl::Span<const RouterKeyList* const> sources, const Slurm& slurm = {});

}  // namespace siglane::bgpsec
