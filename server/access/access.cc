#include "server/access/access.h"

#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "server/access/hash_of_digests.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

// The members of one line of the audit log.
class AuditEntry {
 public:
  AuditEntry(const Caller& caller, const std::string& identity,
             const char* method)
      : members_("\"caller\":" + Text(identity)) {
    if (!caller.peer.empty()) Add("peer", caller.peer);
    Add("method", method);
  }

  AuditEntry(const KeyRequest& request, const std::string& identity)
      : AuditEntry(request.caller, identity, NameOf(request.use)) {
    if (request.key_id) {
      Add("key", *request.key_id);
      if (!request.key_ski.empty()) {
        Add("key_ski", UpperHex(request.key_ski.substr(0, 64)));
      }
    } else {
      members_ += ",\"ephemeral\":true";
    }
    absl::StrAppend(&members_, ",\"count\":", request.count);
  }

  void Add(const char* name, std::string_view text) {
    absl::StrAppend(&members_, ",\"", name, "\":", Text(text));
  }

  // `counts` has first the items that were signed or derived.
  const std::string& End(const absl::Status& outcome,
                         const ResultCounts& counts = {}) {
    Add("outcome",
        absl::AsciiStrToLower(absl::StatusCodeToString(outcome.code())));
    if (outcome.ok()) {
      absl::StrAppend(&members_, ",\"succeeded\":", counts[0]);
    } else {
      Add("reason", std::string(outcome.message()));
    }
    return members_;
  }

 private:
  // Longer than any key id or DNS name, and it bounds the line.
  static std::string Text(std::string_view text) {
    constexpr size_t kLongest = 512;
    return text.size() <= kLongest
               ? JsonQuoted(text)
               : JsonQuoted(std::string(text.substr(0, kLongest)) + "...");
  }

  std::string members_;
};

absl::Status Denial(const Policy& policy, const Caller& caller,
                    const std::string& what) {
  return absl::PermissionDeniedError(absl::StrCat(
      policy.given() ? "the policy" : "a server without --policy",
      " does not let ", Quoted(IdentitiesOf(caller)[0]), " ", what));
}

absl::Status AuditDown() {
  return absl::UnavailableError(
      "the audit log cannot be written, and no key is used without it");
}

// For a request that the policy allows.
absl::StatusOr<SharedKey> KeyFor(const KeyRequest& request,
                                 const KeyStore& keys) {
  if (!request.key_id) return nullptr;
  absl::StatusOr<SharedKey> key = keys.Find(*request.key_id, request.key_ski);
  if (!key.ok()) return key;
  const bool deriving = request.use == KeyUse::kDeriveBatch;
  if ((*key)->for_agreement() == deriving) return key;
  return absl::PermissionDeniedError(absl::StrCat(
      "the key ", Quoted(*request.key_id),
      deriving ? " is for signing, not key agreement; see --agreement-key"
               : " is for key agreement, not signing"));
}

}  // namespace

absl::StatusOr<Plan> Access::UseKey(const KeyRequest& request,
                                    const DigestFinder& find_digests,
                                    Planner plan) const {
  const std::shared_ptr<const Keyring::State> state = keyring_.Current();
  const std::string* const grantee =
      state->policy.Grantee(request.caller, request.use, request.key_id);
  const absl::StatusOr<SharedKey> key =
      grantee != nullptr
          ? KeyFor(request, state->keys)
          : Denial(state->policy, request.caller,
                   absl::StrCat("call ", NameOf(request.use), " with ",
                                request.key_id
                                    ? "the key " + Quoted(*request.key_id)
                                    : "ephemeral keys"));
  if (audit_ == nullptr) return key.ok() ? plan(*key) : key.status();

  AuditEntry entry(
      request, grantee != nullptr ? *grantee : IdentitiesOf(request.caller)[0]);
  absl::StatusOr<Plan> planned = !key.ok()            ? key.status()
                                 : audit_->writable() ? plan(*key)
                                                      : AuditDown();
  if (!planned.ok()) {
    audit_->RecordRefusal(entry.End(planned.status()));
    return planned;
  }
  if (*key != nullptr) entry.Add("ski", UpperHex(AsChars((*key)->ski)));
  planned->on_end = [audit = audit_, entry = std::move(entry),
                     finder = audit_digests_ ? find_digests : nullptr,
                     bytes = request.bytes,
                     key = *key](const absl::Status& outcome,
                                 const ResultCounts& counts) mutable {
    absl::Status answer =
        outcome.ok() && !audit->writable() ? AuditDown() : outcome;
    if (answer.ok() && finder) {
      entry.Add("digests_sha256", HashOfDigests(finder(bytes, *key)));
    }
    audit->RecordUse(entry.End(answer, counts));
    return answer;
  };
  return planned;
}

absl::Status Access::Reject(const Caller& caller, const char* method,
                            absl::Status cause) const {
  if (audit_ != nullptr) {
    audit_->RecordRefusal(
        AuditEntry(caller, IdentitiesOf(caller)[0], method).End(cause));
  }
  return cause;
}

absl::StatusOr<std::vector<ListedKey>> Access::ListKeys(
    const Caller& caller, bool all_versions, std::string_view key_id) const {
  const std::shared_ptr<const Keyring::State> state = keyring_.Current();
  const Policy& policy = state->policy;
  if (!state->keys.keys().empty() && !policy.HasGrants(caller)) {
    return Reject(caller, "ListKeys",
                  Denial(policy, caller, "use or list any key"));
  }
  const KeyStore::Keys& all = state->keys.keys();
  const auto [first, last] = key_id.empty() ? std::pair(all.begin(), all.end())
                                            : all.equal_range(key_id);
  std::vector<ListedKey> keys;
  for (auto entry = first; entry != last; ++entry) {
    const auto may = [&](KeyUse use) {
      return policy.Grantee(caller, use, entry->first) != nullptr;
    };
    const bool may_use =
        entry->second->for_agreement()
            ? may(KeyUse::kDeriveBatch)
            : may(KeyUse::kSignBatch) || may(KeyUse::kSignPaths);
    if (!may_use && !may(KeyUse::kListKeys)) continue;
    for (const SharedKey& key : state->keys.VersionsOf(entry->first)) {
      keys.push_back({key, may_use && key->usable()});
      if (!all_versions) break;
    }
  }
  return keys;
}

}  // namespace siglane::server
