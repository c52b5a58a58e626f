#include "server/policy.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "server/log.h"
#include "server/toml_file.h"

namespace siglane::server {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kVersion = 1;

absl::Status Mistake(const toml::source_region& where,
                     const std::string& cause) {
  return absl::InvalidArgumentError(absl::StrCat(PlaceOf(where), ": ", cause));
}

// These three take one value of a rule, and say what is wrong with it, if
// anything.

std::string AddIdentity(std::string name, bool insecure, Policy::Rule& rule) {
  const auto is = [&](std::string_view scheme) {
    return name.starts_with(scheme) && name.size() > scheme.size();
  };
  if (name == Policy::kAnonymous) {
    if (!insecure) return "would let anyone use keys, which needs --insecure";
  } else if (is("dns:") || is("spiffe://")) {
    if (name.find('*') != std::string::npos) {
      return "has a *, but identities are matched exactly";
    }
    if (!std::ranges::all_of(name, absl::ascii_isgraph)) {
      return "has a space, or a character that is not ASCII";
    }
    if (is("dns:")) absl::AsciiStrToLower(&name);
  } else if (!is("unix:")) {
    return "is not dns:NAME, spiffe://..., unix:PATH or anonymous";
  }
  rule.identities.push_back(std::move(name));
  return "";
}

std::string AddKey(const std::string& pattern, Policy::Rule& rule) {
  if (pattern.empty()) return "is not a key id";
  const size_t star = pattern.find('*');
  if (star == std::string::npos) {
    rule.keys.ids.insert(pattern);
  } else if (star + 1 == pattern.size()) {
    rule.keys.prefixes.push_back(pattern.substr(0, star));
  } else {
    return "has a * that is not at its end";
  }
  return "";
}

std::string AddMethod(const std::string& name, Policy::Rule& rule) {
  const auto* const found = std::ranges::find(kKeyUseNames, name);
  if (found == kKeyUseNames.end()) {
    return "is not SignBatch, SignPaths or DeriveBatch; no other method needs "
           "a grant";
  }
  rule.uses[found - kKeyUseNames.begin()] = true;
  return "";
}

absl::StatusOr<Policy::Rule> ReadRule(const toml::table& table, bool insecure) {
  static constexpr std::string_view kFields[] = {"identities", "keys",
                                                 "methods"};
  Policy::Rule rule;
  for (const auto& [key, node] : table) {
    const std::string field(key.str());
    if (std::ranges::count(kFields, field) == 0) {
      return Mistake(key.source(),
                     Quoted(field) + " is not identities, keys or methods");
    }
    const std::optional<std::vector<std::string>> values = StringsOf(node);
    if (!values) {
      return Mistake(key.source(), field + ": expected an array of strings");
    }
    for (const std::string& value : *values) {
      const std::string problem = field == "keys" ? AddKey(value, rule)
                                  : field == "methods"
                                      ? AddMethod(value, rule)
                                      : AddIdentity(value, insecure, rule);
      if (problem.empty()) continue;
      return Mistake(key.source(),
                     absl::StrCat(field, ": ", Quoted(value), " ", problem));
    }
  }
  for (const std::string_view field : kFields) {
    if (table.contains(field)) continue;
    return Mistake(table.source(), "the rule lacks " + std::string(field));
  }
  return rule;
}

// The version comes first, since a later one may have any other field.
absl::Status CheckOutline(const toml::table& table, const fs::path& file) {
  const toml::node* version = table.get("version");
  if (version == nullptr) {
    return absl::InvalidArgumentError(absl::StrCat(
        file.string(), ": a policy begins with version = ", kVersion));
  }
  if (!version->is_integer()) {
    return Mistake(version->source(),
                   "version: expected a whole number, without quotes");
  }
  if (version->value_exact<int64_t>() != kVersion) {
    return Mistake(
        version->source(),
        absl::StrCat("this release reads only version = ", kVersion));
  }
  for (const auto& [key, node] : table) {
    if (key.str() == "version") continue;
    if (key.str() != "allow") {
      return Mistake(key.source(),
                     Quoted(key.str()) + " is not version or [[allow]]");
    }
    if (!node.is_array() ||
        !(node.as_array()->empty() || node.is_array_of_tables())) {
      return Mistake(key.source(), "each rule begins with [[allow]]");
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool Policy::KeyPatterns::Match(std::string_view id) const {
  return ids.contains(absl::string_view(id.data(), id.size())) ||
         std::ranges::any_of(prefixes, [id](const std::string& prefix) {
           return id.starts_with(prefix);
         });
}

absl::StatusOr<Policy> Policy::Load(const fs::path& file, bool insecure) {
  // A pipe could not be read again, and might hold a reload up for ever.
  std::error_code ignored;
  if (fs::is_other(file, ignored)) {
    return absl::InvalidArgumentError(file.string() + ": not a regular file");
  }
  const absl::StatusOr<toml::table> table = ReadTomlFile(file);
  if (!table.ok()) return table.status();
  if (absl::Status status = CheckOutline(*table, file); !status.ok()) {
    return status;
  }
  Policy policy;
  policy.given_ = true;
  const toml::array* rules = table->get_as<toml::array>("allow");
  if (rules == nullptr) return policy;
  for (const toml::node& node : *rules) {
    absl::StatusOr<Rule> rule = ReadRule(*node.as_table(), insecure);
    if (!rule.ok()) return rule.status();
    for (const std::string& identity : rule->identities) {
      policy.rules_by_identity_[identity].push_back(policy.rules_.size());
    }
    policy.rules_.push_back(*std::move(rule));
  }
  return policy;
}

const std::string* Policy::Grantee(
    const Caller& caller, KeyUse use,
    std::optional<std::string_view> key_id) const {
  if (!given_) return HasGrants(caller) ? IdentitiesOf(caller).data() : nullptr;
  for (const std::string& identity : IdentitiesOf(caller)) {
    const auto found = rules_by_identity_.find(identity);
    if (found == rules_by_identity_.end()) continue;
    for (const size_t index : found->second) {
      const Rule& rule = rules_[index];
      if (rule.uses[static_cast<size_t>(use)] &&
          (!key_id || rule.keys.Match(*key_id))) {
        return &identity;
      }
    }
  }
  return nullptr;
}

bool Policy::HasGrants(const Caller& caller) const {
  if (!given_) return caller.via != Caller::Via::kTls;
  return std::ranges::any_of(IdentitiesOf(caller), [this](const auto& name) {
    return rules_by_identity_.contains(name);
  });
}

absl::Span<const std::string> IdentitiesOf(const Caller& caller) {
  if (caller.names.empty()) return {&Policy::kAnonymous, 1};
  return caller.names;
}

}  // namespace siglane::server
