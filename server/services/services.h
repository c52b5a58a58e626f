// The services of siglane.v1. Their arguments outlive them.

#pragma once

#include "server/access/access.h"
#include "server/router_keys/router_key_store.h"
#include "server/rpc/service.h"
#include "server/services/worker_crypto.h"

namespace siglane::server {

inline constexpr char kBgpsecServiceName[] = "siglane.v1.BgpsecService";

Service SignatureService(WorkerCrypto& crypto, const Access& access,
                         Metrics& metrics);
Service KeyAgreementService(WorkerCrypto& crypto, const Access& access,
                            Metrics& metrics);
Service BgpsecService(WorkerCrypto& crypto, const Access& access,
                      const RouterKeyStore& router_keys);

}  // namespace siglane::server
