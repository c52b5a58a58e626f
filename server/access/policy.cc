#include "server/access/policy.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/config/toml_file.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kVersion = 1;

absl::Status Mistake(const toml::source_region& where, const auto&... cause) {
  return Invalid(PlaceOf(where), ": ", cause...);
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
    rule.key_ids.push_back(pattern);
  } else if (star + 1 == pattern.size()) {
    rule.key_prefixes.push_back(pattern.substr(0, star));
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
      return Mistake(key.source(), field, ": ", Quoted(value), " ", problem);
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
    return Invalid(file.string(),
                   ": a policy begins with version = ", kVersion);
  }
  if (!version->is_integer()) {
    return Mistake(version->source(),
                   "version: expected a whole number, without quotes");
  }
  if (version->value_exact<int64_t>() != kVersion) {
    return Mistake(version->source(),
                   "this release reads only version = ", kVersion);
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

// A look-up costs no more for rules that are about other callers or other keys.
class Policy::IndexedRules {
 public:
  void Add(Rule rule) {
    const size_t number = rules_.size();
    for (const std::string& identity : rule.identities) {
      RulesByUse& by_use = by_identity_[identity];
      for (size_t use = 0; use < by_use.size(); ++use) {
        if (rule.uses[use]) by_use[use].push_back(number);
      }
    }
    for (const std::string& id : rule.key_ids) by_id_[id].push_back(number);
    for (const std::string& prefix : rule.key_prefixes) {
      by_prefix_[prefix].push_back(number);
      prefix_sizes_.insert(prefix.size());
    }
    rules_.push_back(std::move(rule));
  }

  const std::string* Grantee(const Caller& caller, KeyUse use,
                             std::optional<std::string_view> key_id) const {
    for (const std::string& identity : IdentitiesOf(caller)) {
      const auto found = by_identity_.find(identity);
      if (found == by_identity_.end()) continue;
      const Numbers& granted = found->second[static_cast<size_t>(use)];
      if (key_id ? AnyHasKey(granted, *key_id) : !granted.empty()) {
        return &identity;
      }
    }
    return nullptr;
  }

  bool Names(const Caller& caller) const {
    return std::ranges::any_of(IdentitiesOf(caller), [this](const auto& name) {
      return by_identity_.contains(name);
    });
  }

  const std::vector<Rule>& rules() const { return rules_; }

 private:
  using Numbers = std::vector<size_t>;  // Of rules, in order.
  using RulesByUse = std::array<Numbers, kKeyUseNames.size()>;
  using RulesByText = absl::flat_hash_map<std::string, Numbers>;

  static bool Overlap(const Numbers& few, const Numbers& many) {
    if (few.size() > many.size()) return Overlap(many, few);
    return std::ranges::any_of(few, [&](size_t number) {
      return std::ranges::binary_search(many, number);
    });
  }

  bool AnyHasKey(const Numbers& rules, std::string_view id) const {
    const auto listed = [&](const RulesByText& index, size_t size) {
      const auto found =
          index.find(absl::string_view(id.data(), id.size()).substr(0, size));
      return found != index.end() && Overlap(found->second, rules);
    };
    return listed(by_id_, id.size()) ||
           std::any_of(prefix_sizes_.begin(),
                       prefix_sizes_.upper_bound(id.size()),
                       [&](size_t size) { return listed(by_prefix_, size); });
  }

  std::vector<Rule> rules_;
  absl::flat_hash_map<std::string, RulesByUse> by_identity_;
  RulesByText by_id_;
  RulesByText by_prefix_;
  std::set<size_t> prefix_sizes_;
};

absl::StatusOr<Policy> Policy::Load(const fs::path& file, bool insecure) {
  // A pipe could not be read again, and might hold a reload up for ever.
  std::error_code ignored;
  if (fs::is_other(file, ignored)) {
    return Invalid(file.string() + ": not a regular file");
  }
  ASSIGN_OR_RETURN(const toml::table table, ReadTomlFile(file));
  RETURN_IF_ERROR(CheckOutline(table, file));
  const auto indexed = std::make_shared<IndexedRules>();
  if (const toml::array* rules = table.get_as<toml::array>("allow")) {
    for (const toml::node& node : *rules) {
      ASSIGN_OR_RETURN(Rule rule, ReadRule(*node.as_table(), insecure));
      indexed->Add(std::move(rule));
    }
  }
  Policy policy;
  policy.file_ = indexed;
  return policy;
}

Policy Policy::LimitedBy(const Policy& other) const {
  Policy limited = *this;
  limited.limit_ = other.file_;
  return limited;
}

const std::string* Policy::Grantee(
    const Caller& caller, KeyUse use,
    std::optional<std::string_view> key_id) const {
  if (limit_ && limit_->Grantee(caller, use, key_id) == nullptr) return nullptr;
  if (file_) return file_->Grantee(caller, use, key_id);
  return HasGrants(caller) ? IdentitiesOf(caller).data() : nullptr;
}

bool Policy::HasGrants(const Caller& caller) const {
  if (limit_ && !limit_->Names(caller)) return false;
  return file_ ? file_->Names(caller) : caller.via != Caller::Via::kTls;
}

absl::Span<const Policy::Rule> Policy::rules() const {
  if (!file_) return {};
  return file_->rules();
}

absl::Span<const std::string> IdentitiesOf(const Caller& caller) {
  if (caller.names.empty()) return {&Policy::kAnonymous, 1};
  return caller.names;
}

}  // namespace siglane::server
