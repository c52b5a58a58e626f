// Who may use which keys with which methods.

#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/rpc/service.h"

namespace siglane::server {

// The methods that need a grant. All others use no secret, and are open to
// whoever can connect. A grant to use a key also lists it.
enum class KeyUse { kSignBatch, kSignPaths, kDeriveBatch, kListKeys };
inline constexpr std::array<const char*, 4> kKeyUseNames = {
    "SignBatch", "SignPaths", "DeriveBatch", "ListKeys"};
inline const char* NameOf(KeyUse use) {
  return kKeyUseNames[static_cast<size_t>(use)];
}

// Immutable.
class Policy {
 public:
  // The identity of a caller that has no name.
  static inline const std::string kAnonymous = "anonymous";

  struct Rule {
    std::vector<std::string> identities;
    std::vector<std::string> key_ids;
    std::vector<std::string> key_prefixes;
    std::array<bool, kKeyUseNames.size()> uses{};
  };

  // What holds without a file. Those who reach a Unix socket or a plain port,
  // which --insecure guards, may do everything. TLS clients get no grant.
  Policy() = default;

  // Errors give the file and the line. Only `insecure` allows kAnonymous.
  static absl::StatusOr<Policy> Load(const std::filesystem::path& file,
                                     bool insecure);

  // Allows only what `other` allows too, in place of any earlier such limit.
  Policy LimitedBy(const Policy& other) const;

  // The name under which `caller` may do this, or null. No `key_id` stands for
  // ephemeral keys. It does not matter whether the key exists.
  const std::string* Grantee(const Caller& caller, KeyUse use,
                             std::optional<std::string_view> key_id) const;
  bool HasGrants(const Caller& caller) const;

  // Whether it was read from a file.
  bool given() const { return file_ != nullptr; }
  absl::Span<const Rule> rules() const;
  // Those of the policy that LimitedBy was given, if any.
  std::optional<absl::Span<const Rule>> limiting_rules() const;

 private:
  class IndexedRules;

  explicit Policy(std::vector<Rule> rules);

  std::shared_ptr<const IndexedRules> file_;
  std::shared_ptr<const IndexedRules> limit_;
};

// The names by which a policy may know `caller`: one at least.
absl::Span<const std::string> IdentitiesOf(const Caller& caller);

}  // namespace siglane::server
