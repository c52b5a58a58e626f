#pragma once

#include "server/access/access.h"
#include "server/rpc/service.h"
#include "server/services/worker_crypto.h"

namespace siglane::server {

// siglane.v1.SignatureService. The arguments outlive it.
Service SignatureService(WorkerCrypto& crypto, const Access& access);

}  // namespace siglane::server
