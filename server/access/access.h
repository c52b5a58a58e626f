// The one way from a call to a private key.

#pragma once

#include <cstddef>
#include <optional>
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
  size_t count = 0;                        // Of items.
};

// Applies the policy, and keeps the audit log. For any thread.
class Access {
 public:
  // Gets a key of the right purpose, or null for ephemeral keys. The plan must
  // hold on to it, so that a reload cannot change the key in mid-batch.
  using Planner = absl::FunctionRef<absl::StatusOr<Plan>(SharedKey)>;

  // Both outlive it. `audit` may be null.
  Access(const Keyring& keyring, AuditLog* audit)
      : keyring_(keyring), audit_(audit) {}

  // A denial is the same whether or not the key exists.
  absl::StatusOr<Plan> UseKey(const KeyRequest& request, Planner plan) const;

  // For a call that is refused before it has a key, such as one that cannot be
  // read. Returns `cause`.
  absl::Status Reject(const Caller& caller, const char* method,
                      absl::Status cause) const;

  // Those that the caller may use, in order of id.
  absl::StatusOr<std::vector<SharedKey>> ListKeys(const Caller& caller) const;

 private:
  const Keyring& keyring_;
  AuditLog* const audit_;
};

}  // namespace siglane::server
