// The AS paths of one peer's full table, from a file or from a model.

#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace siglane::loadtest {

// Today's Internet.
inline constexpr size_t kFullTableRoutes = 1'260'000;
inline constexpr size_t kFullTableAses = 79'000;
// Over all routes. A signed hop takes a hundred bytes.
inline constexpr size_t kMaxTableHops = 8'000'000;

struct TableFacts {
  uint64_t routes = 0;
  uint64_t hops = 0;
  uint64_t ases = 0;
  // Routes that pass twice through an AS other than ours. BGPsec allows them.
  uint64_t looped_routes = 0;
  std::map<std::string, uint64_t> left_out;  // Routes, by reason.
};

class AsPaths {
 public:
  struct Hop {
    uint32_t as;  // Into asns().
    uint8_t pcount;
  };

  // Lines of a route count, a tab and an AS path with the nearest AS first, as
  // plain text or xz. Routes after the first `max_routes` are left out.
  // Lines may have 64 KiB, and the whole text 1 GiB.
  // INVALID_ARGUMENT for a broken file, or one with no route or too many hops.
  static absl::StatusOr<AsPaths> Read(const std::string& file,
                                      uint32_t local_as, size_t max_routes);

  // The same for the same arguments. Needs 2 <= ases <= routes.
  static absl::StatusOr<AsPaths> Model(uint32_t local_as, size_t routes,
                                       size_t ases);

  const TableFacts& facts() const { return facts_; }
  absl::Span<const uint32_t> asns() const { return asns_; }
  uint32_t local_as() const { return local_as_; }
  uint32_t peer_as() const { return peer_as_; }

  // Origin first. The routes are in a random order, so that those which share
  // a path do not share its keys' place in any cache.
  absl::Span<const Hop> route(size_t index) const {
    return {hops_.data() + routes_[index].first, routes_[index].size};
  }

 private:
  struct Range {
    uint32_t first;
    uint32_t size;
  };

  AsPaths(uint32_t local_as, size_t max_routes)
      : local_as_(local_as), max_routes_(max_routes) {}

  absl::Status AddLine(absl::string_view line);
  // `path` has the nearest AS first, and its prepends.
  absl::Status Add(absl::Span<const uint32_t> path, size_t routes);
  // Null if the path can be used.
  const char* Objection(absl::Span<const uint32_t> path, size_t hops) const;
  absl::StatusOr<AsPaths> Finish() &&;

  uint32_t local_as_;
  size_t max_routes_;
  uint32_t peer_as_ = 0;
  TableFacts facts_;
  std::vector<uint32_t> asns_;
  absl::flat_hash_map<uint32_t, uint32_t> index_of_asn_;
  std::vector<Hop> hops_;
  std::vector<Range> routes_;
};

}  // namespace siglane::loadtest
