#include "server/access/policy.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace siglane::server {

// A look-up costs no more for rules that are about other callers or other keys.
class Policy::IndexedRules {
 public:
  explicit IndexedRules(std::vector<Rule> rules) : rules_(std::move(rules)) {
    for (size_t number = 0; number < rules_.size(); ++number) {
      const Rule& rule = rules_[number];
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
    }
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

Policy::Policy(std::vector<Rule> rules)
    : file_(std::make_shared<IndexedRules>(std::move(rules))) {}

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

std::optional<absl::Span<const Policy::Rule>> Policy::limiting_rules() const {
  if (!limit_) return std::nullopt;
  return limit_->rules();
}

absl::Span<const std::string> IdentitiesOf(const Caller& caller) {
  if (caller.names.empty()) return {&Policy::kAnonymous, 1};
  return caller.names;
}

}  // namespace siglane::server
