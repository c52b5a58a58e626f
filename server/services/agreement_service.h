#pragma once

#include "server/access/access.h"
#include "server/rpc/service.h"
#include "server/services/worker_crypto.h"

namespace siglane::server {

// siglane.v1.KeyAgreementService. The arguments outlive it.
Service KeyAgreementService(WorkerCrypto& crypto, const Access& access);

}  // namespace siglane::server
