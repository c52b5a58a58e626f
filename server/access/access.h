// The one way from a call to a private key.

#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/access/audit_log.h"
#include "server/access/keyring.h"
#include "server/access/policy.h"
#include "server/keys/key_store.h"
#include "server/rpc/service.h"

namespace siglane::server {

// What a call asks for. Its views need only last while it is planned.
struct KeyRequest {
  const Caller& caller;
  KeyUse use;
  std::optional<std::string_view> key_id;  // None for ephemeral keys.
  std::string_view key_ski;                // Empty for the current version.
  size_t count = 0;                        // Of items.
  std::string_view bytes;  // The whole request. This one outlives the plan.
};

struct ListedKey {
  SharedKey key;
  bool usable;  // By the caller.
};

// Applies the policy, and keeps the audit log. For any thread.
class Access {
 public:
  // Gives the digests that a call has signed, from its request and its key.
  using DigestFinder = std::function<std::vector<std::string>(
      std::string_view request, const StoredKey& key)>;

  // Both outlive it. `audit` may be null.
  Access(const Keyring& keyring, AuditLog* audit, bool audit_digests = false)
      : keyring_(keyring), audit_(audit), audit_digests_(audit_digests) {}

  // A method whose request is a View. `plan` gets that, and a key of the right
  // purpose or null for ephemeral keys. The plan must hold on to the key, so
  // that a reload cannot change it in mid-batch. A denial is the same whether
  // or not the key exists.
  template <class View, class Items>
  Method::Unary KeyedMethod(KeyUse use, Items View::* items, auto plan,
                            const DigestFinder& find_digests = nullptr) const {
    return [=, this](const Caller& caller,
                     std::string_view bytes) -> absl::StatusOr<Plan> {
      absl::StatusOr<View> view = View::Parse(bytes);
      if (!view.ok()) return Reject(caller, NameOf(use), view.status());
      return UseKey({caller, use, view->key_id, view->key_ski,
                     ((*view).*items).size(), bytes},
                    find_digests, [&](SharedKey key) {
                      return plan(*std::move(view), std::move(key));
                    });
    };
  }

  // Those that the caller may use or list, in order of id and then as
  // KeyStore::VersionsOf. A `key_id` that is not empty leaves only that one.
  absl::StatusOr<std::vector<ListedKey>> ListKeys(
      const Caller& caller, bool all_versions, std::string_view key_id) const;

 private:
  using Planner = absl::FunctionRef<absl::StatusOr<Plan>(SharedKey)>;

  absl::StatusOr<Plan> UseKey(const KeyRequest& request,
                              const DigestFinder& find_digests,
                              Planner plan) const;
  // For a call that is refused before it has a key. Returns `cause`.
  absl::Status Reject(const Caller& caller, const char* method,
                      absl::Status cause) const;

  const Keyring& keyring_;
  AuditLog* const audit_;
  const bool audit_digests_;
};

}  // namespace siglane::server
