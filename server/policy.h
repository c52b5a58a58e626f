// Who may use which keys with which methods.

#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "server/rpc/service.h"

namespace siglane::server {

// The methods that need a grant. All others use no secret, and are open to
// whoever can connect.
enum class KeyUse { kSignBatch, kSignPaths, kDeriveBatch };
inline constexpr std::array<const char*, 3> kKeyUseNames = {
    "SignBatch", "SignPaths", "DeriveBatch"};

// Immutable.
class Policy {
 public:
  // The identity of a caller that has no name.
  static inline const std::string kAnonymous = "anonymous";

  // Key ids, and the beginnings of ids.
  struct KeyPatterns {
    bool Match(std::string_view id) const;

    absl::flat_hash_set<std::string> ids;
    std::vector<std::string> prefixes;
  };
  struct Rule {
    std::vector<std::string> identities;
    KeyPatterns keys;
    std::array<bool, kKeyUseNames.size()> uses{};
  };

  // What holds without a file. Those who reach a Unix socket or a plain port,
  // which --insecure guards, may do everything. TLS clients get no grant.
  Policy() = default;

  // Errors give the file and the line. Only `insecure` allows kAnonymous.
  static absl::StatusOr<Policy> Load(const std::filesystem::path& file,
                                     bool insecure);

  // The name under which `caller` may do this, or null. No `key_id` stands for
  // ephemeral keys. It does not matter whether the key exists.
  const std::string* Grantee(const Caller& caller, KeyUse use,
                             std::optional<std::string_view> key_id) const;
  bool HasGrants(const Caller& caller) const;

  // Whether it was read from a file.
  bool given() const { return given_; }
  const std::vector<Rule>& rules() const { return rules_; }

 private:
  bool given_ = false;
  std::vector<Rule> rules_;
  absl::flat_hash_map<std::string, std::vector<size_t>> rules_by_identity_;
};

// The names by which a policy may know `caller`: one at least.
absl::Span<const std::string> IdentitiesOf(const Caller& caller);

}  // namespace siglane::server
