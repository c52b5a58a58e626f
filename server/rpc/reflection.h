// gRPC server reflection. gRPC's own gives each stream a thread and echoes
// requests of any size, outside the server's bounds on memory and waiting.

#pragma once

#include <vector>

#include "server/rpc/service.h"

namespace siglane::server {

// `services`, and the two versions of the service that describes them.
std::vector<Service> WithReflection(std::vector<Service> services);

}  // namespace siglane::server
