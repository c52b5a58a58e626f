#pragma once

#include "server/engine.h"
#include "server/rpc/service.h"

namespace siglane::server {

// siglane.v1.SignatureService. `engine` outlives it.
Service SignatureService(Engine& engine);

}  // namespace siglane::server
