// What the audit log says when keys or the policy change.

#pragma once

#include "server/access/audit_log.h"
#include "server/access/policy.h"
#include "server/keys/key_store.h"

namespace siglane::server {

// A line for each version that has come, changed or gone.
void RecordKeyChanges(const KeyStore& before, const KeyStore& now,
                      AuditLog& audit);

// If any rule has come or gone: a line that counts them, and then a line for
// each, as far as half a MiB allows.
void RecordPolicyChanges(const Policy& before, const Policy& now,
                         AuditLog& audit);

}  // namespace siglane::server
