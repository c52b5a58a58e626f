#pragma once

#include "server/access.h"
#include "server/engine.h"
#include "server/rpc/service.h"

namespace siglane::server {

// siglane.v1.SignatureService. The arguments outlive it.
Service SignatureService(Engine& engine, const Access& access);

}  // namespace siglane::server
