// A table's routes as BGPsec would carry them, under a throwaway key for each
// AS.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "bgpsec/router_keys/router_keys.h"
#include "crypto/keys/private_key.h"
#include "loadtest/measure/corpus.h"
#include "loadtest/table/as_paths.h"

namespace siglane::loadtest {

// In the order of AsPaths::asns(), and new on every call.
struct TableKeys {
  static absl::StatusOr<TableKeys> Make(absl::Span<const uint32_t> asns);

  std::vector<PrivateKey> private_keys;
  std::vector<bgpsec::RouterKey> router_keys;
};

// One hop signed the wrong digest. Those after it signed in good faith.
struct Forgery {
  // The table's first route is forged, and every thousandth after it.
  static constexpr size_t kInterval = 1000;

  size_t route;  // Within its batch.
  uint32_t hop;  // 1 is the origin.
  uint32_t asn;
};

struct RouteBatch {
  std::string message;  // A ValidatePathsRequest.
  size_t routes = 0;
  // What a validator has to verify: a forged route's older hops do not count.
  size_t signatures = 0;
  std::vector<Forgery> forgeries;
};

// Gives each route a prefix of its own and signs it, on every CPU. A batch has
// fewer than `batch_size` routes where signing them onward could outgrow a
// response. Progress is in routes.
absl::StatusOr<std::vector<RouteBatch>> SignTable(
    const AsPaths& paths, const TableKeys& keys, size_t batch_size,
    const OnProgress& on_progress = {});

}  // namespace siglane::loadtest
