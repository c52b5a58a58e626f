#pragma once

#include "server/access/access.h"
#include "server/router_keys/router_key_store.h"
#include "server/rpc/service.h"
#include "server/services/worker_crypto.h"

namespace siglane::server {

inline constexpr char kBgpsecServiceName[] = "siglane.v1.BgpsecService";

// `crypto` and `router_keys` outlive it.
Service BgpsecService(WorkerCrypto& crypto, const Access& access,
                      const RouterKeyStore& router_keys);

}  // namespace siglane::server
