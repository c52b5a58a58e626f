#pragma once

#include "server/access/access.h"
#include "server/rpc/service.h"
#include "server/services/engine.h"

namespace siglane::server {

// siglane.v1.KeyAgreementService. The arguments outlive it.
Service KeyAgreementService(Engine& engine, const Access& access);

}  // namespace siglane::server
