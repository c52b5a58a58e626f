#pragma once

#include "server/access/access.h"
#include "server/rpc/service.h"
#include "server/services/engine.h"

namespace siglane::server {

// siglane.v1.SignatureService. The arguments outlive it.
Service SignatureService(Engine& engine, const Access& access);

}  // namespace siglane::server
