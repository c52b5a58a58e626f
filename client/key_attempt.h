// ListKeys leaves out the keys that a caller may not use. One who looks for a
// key there, and gives up, would leave no trace in the server's audit log.

#pragma once

#include <siglane/client.h>

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "client/call_options.h"

namespace siglane::client {

// Asks to use the key, so that the server records its refusal. The item is
// empty, and nothing is signed or derived even if the key may be used.
inline absl::Status AttemptKey(Client& client, const std::string& id,
                               uint32_t purpose) {
  return ToStatus(purpose == SIGLANE_FOR_AGREEMENT
                      ? *client.Call(siglane_derive_item{id.c_str()})
                      : *client.Call(siglane_sign_item{id.c_str()}));
}

}  // namespace siglane::client
