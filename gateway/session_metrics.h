#pragma once

#include "gateway/routes/conversation.h"
#include "gateway/sockets/session.h"
#include "server/monitoring/metrics.h"

namespace siglane::gateway {

// Adds the session's figures as they are now. `conversation` is the established
// one, or null.
void ExportSession(const Session& session, const Conversation* conversation,
                   server::Metrics& metrics);

}  // namespace siglane::gateway
