// The life of a call, from gRPC's side, whatever its method.

#pragma once

#include <grpcpp/generic/async_generic_service.h>

#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/monitoring/metrics.h"
#include "server/rpc/service.h"
#include "server/rpc/worker.h"

namespace siglane::server {

struct Route {
  Method method;
  MethodMetrics metrics;
  bool repeats = false;  // It is that of Method::stream_name.
};

// To gRPC's generic service every method streams bytes both ways, which looks
// the same on the wire, so a call is handed over before its request has
// arrived.
struct Router {
  grpc::AsyncGenericService service;
  absl::flat_hash_map<std::string, Route> routes;  // By path.
};

// From now until the server shuts down, `worker` takes calls.
void AcceptCalls(Router& router, Worker& worker);

}  // namespace siglane::server
