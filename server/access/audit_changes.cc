#include "server/access/audit_changes.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

const char* JsonBool(bool value) { return value ? "true" : "false"; }

std::string KeyEvent(const char* event, const StoredKey& key) {
  std::string members = absl::StrFormat(
      R"("event":"%s","key":%s,"ski":"%s","state":"%s","private":%s,)"
      R"("curve":%s,"purpose":"%s","certificate":%s)",
      event, JsonQuoted(key.id), UpperHex(AsChars(key.ski)), NameOf(key.state),
      JsonBool(key.has_private_half()), JsonQuoted(key.curve().name),
      key.for_agreement() ? "agreement" : "signing",
      JsonBool(!key.certificate.empty()));
  if (!key.binding.asns.empty()) {
    absl::StrAppendFormat(&members, R"(,"bound_asns":[%s],"paths_only":%s)",
                          absl::StrJoin(key.binding.asns, ","),
                          JsonBool(!key.binding.raw_signing));
  }
  return members;
}

// Sorted, so that a rule is the same however it is written.
std::string JsonSet(const std::vector<std::string>& texts) {
  std::set<std::string> quoted;
  for (const std::string& text : texts) quoted.insert(JsonQuoted(text));
  return "[" + absl::StrJoin(quoted, ",") + "]";
}

std::set<std::string> AsMembers(absl::Span<const Policy::Rule> rules) {
  std::set<std::string> all;
  for (const Policy::Rule& rule : rules) {
    std::vector<std::string> keys = rule.key_ids;
    for (const std::string& prefix : rule.key_prefixes) {
      keys.push_back(prefix + "*");
    }
    std::vector<std::string> methods;
    for (size_t use = 0; use < rule.uses.size(); ++use) {
      if (rule.uses[use]) methods.emplace_back(kKeyUseNames[use]);
    }
    all.insert(absl::StrFormat(R"("identities":%s,"keys":%s,"methods":%s)",
                               JsonSet(rule.identities), JsonSet(keys),
                               JsonSet(methods)));
  }
  return all;
}

// A rule that a slow reload has narrowed counts as gone.
std::set<std::string> RulesInForce(const Policy& policy) {
  std::set<std::string> rules = AsMembers(policy.rules());
  if (const auto limit = policy.limiting_rules()) {
    const std::set<std::string> kept = AsMembers(*limit);
    std::erase_if(rules,
                  [&](const auto& rule) { return !kept.contains(rule); });
  }
  return rules;
}

}  // namespace

void RecordKeyChanges(const KeyStore& before, const KeyStore& now,
                      AuditLog& audit) {
  for (const SharedKey& key : before.AllVersions()) {
    if (now.FindVersion(key->id, key->ski) != nullptr) continue;
    audit.RecordChange(KeyEvent("key_removed", *key));
  }
  for (const SharedKey& key : now.AllVersions()) {
    const SharedKey old = before.FindVersion(key->id, key->ski);
    if (old != nullptr && *old == *key) continue;
    audit.RecordChange(
        KeyEvent(old == nullptr ? "key_added" : "key_changed", *key));
  }
}

void RecordPolicyChanges(const Policy& before, const Policy& now,
                         AuditLog& audit) {
  const std::set<std::string> old_rules = RulesInForce(before);
  const std::set<std::string> new_rules = RulesInForce(now);
  if (old_rules == new_rules && before.given() == now.given()) return;
  std::vector<std::string> removed;
  std::vector<std::string> added;
  std::ranges::set_difference(old_rules, new_rules,
                              std::back_inserter(removed));
  std::ranges::set_difference(new_rules, old_rules, std::back_inserter(added));
  audit.RecordChange(absl::StrFormat(
      R"("event":"policy_changed","rules":%d,"removed":%d,"added":%d)",
      new_rules.size(), removed.size(), added.size()));

  // Or a large policy would put the log behind, and so stop the signing.
  size_t room = AuditLog::kMaxBacklogBytes / 8;
  const auto record = [&](const char* event, const std::string& rule) {
    if (rule.size() > room) return;
    room -= rule.size();
    audit.RecordChange(absl::StrCat(R"("event":")", event, R"(",)", rule));
  };
  for (const std::string& rule : removed) record("rule_removed", rule);
  for (const std::string& rule : added) record("rule_added", rule);
}

}  // namespace siglane::server
