// Path validation (RFC 8205, section 5.2) in batches.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "bgpsec/path/attribute.h"
#include "bgpsec/path/route.h"
#include "bgpsec/router_keys/router_keys.h"
#include "crypto/backend.h"

namespace siglane {
class Verifier;
}

namespace siglane::bgpsec {

// The session that the routes came over, as in ValidatePathsRequest.
struct ValidationOptions {
  // INVALID_ARGUMENT for AS 0, or unless exactly one of peer_as and internal
  // is set. Call it once for each request.
  absl::Status Check() const;

  uint32_t local_as = 0;
  std::optional<uint32_t> peer_as;
  // Skips the checks of the peer's AS, of confederation flags and of pCount.
  bool internal = false;
  bool allow_zero_pcount = false;
  bool peer_in_confederation = false;
  std::optional<uint32_t> confederation_id;
};

// The result for an attribute's value, if it can be told without keys. `path`
// is set if the value parses.
std::optional<PathResult> CheckForm(const ValidationOptions& options,
                                    ByteView value, Path& path);

struct ValidationCounts {
  uint64_t signatures = 0;  // Verifications; one for each key that was tried.
  uint64_t batches = 0;     // Calls of the verifier.
};

// Validates on one thread at a time. Keep one for each thread: it holds about
// 1.5 MiB of working memory, and allocates nothing once that has grown.
class PathValidator {
 public:
  explicit PathValidator(Verifier& verifier);

  // One result for each route, which depends on no other route. Of several
  // faults it names the first of: no path, the prefix, the attribute's form,
  // the session's rules, the suite, the newest hop without a key, the newest
  // hop with a bad signature.
  ValidationCounts Validate(const ValidationOptions& options,
                            const RouterKeySet& keys,
                            absl::Span<const Route> routes,
                            absl::Span<PathResult> results);

 private:
  using HopKeys = absl::Span<const RouterKey>;

  // A route that has passed every check but that of some signatures.
  struct Pending {
    Path unchecked;
    ByteView octets;   // What the newest unchecked hop signed.
    size_t next_keys;  // That hop's place in hop_keys_.
    size_t quota;      // How many hops the next round takes.
    PathResult* result;
  };

  // A hop in the batch. It passes if any of its items is valid.
  struct HopCheck {
    PathResult* result;
    uint32_t hop;
    uint32_t asn;
    size_t items;
  };

  static constexpr size_t kBatchSize = 2048;
  static constexpr size_t kLayoutBytes = size_t{512} << 10;

  // Makes the cheap checks, and queues the route if it passes them.
  void Admit(const ValidationOptions& options, const RouterKeySet& keys,
             const Route& route, PathResult& result);
  void CheckPending();
  void AddHops(Pending& pending, size_t count);
  void RunBatch();

  Verifier& verifier_;
  ValidationCounts counts_;

  std::unique_ptr<uint8_t[]> layouts_;
  size_t layouts_used_ = 0;
  std::vector<HopKeys> hop_keys_;
  std::vector<Pending> pending_;

  std::vector<HopCheck> checks_;
  std::vector<VerifyItem> items_;
  std::vector<HashJob> hash_jobs_;  // For the first item of each check.
  std::array<bool, kBatchSize> valid_;
};

}  // namespace siglane::bgpsec
