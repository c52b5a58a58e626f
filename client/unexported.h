// What the project's own programs need of the client library, beyond its
// installed interface.

#pragma once

#include <siglane/client.h>

#include <optional>
#include <vector>

namespace siglane::client {

// From now on a batch that is not full leaves with the next call of Next, so
// that items which are submitted together travel together. Call it first.
void HoldUntilNext(Client& client);

// ListKeys for an event loop.
siglane_status SubmitListKeys(Client& client, void* tag);
// Of that item's result. Nothing if it has failed, or is malformed.
std::optional<std::vector<Client::Key>> KeysIn(const siglane_result& result);

}  // namespace siglane::client
