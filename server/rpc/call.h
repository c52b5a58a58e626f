// The life of a call, from gRPC's side, whatever its method.

#pragma once

#include <grpcpp/impl/service_type.h>

#include <string>
#include <variant>

#include "server/metrics.h"
#include "server/rpc/service.h"
#include "server/rpc/worker.h"

namespace siglane::server {

// A gRPC service whose methods are declared at run time, and take and give
// bytes.
class RawService : public grpc::Service {
 public:
  // Returns the method's index. `path` outlives the service.
  int Declare(const std::string& path, bool streams);

  using grpc::Service::RequestAsyncServerStreaming;
  using grpc::Service::RequestAsyncUnary;

 private:
  int declared_ = 0;
};

struct Route {
  std::string path;
  std::variant<UnaryMethod, StreamMethod> method;
  MethodMetrics metrics;
  RawService* service = nullptr;
  int index = 0;
};

// From now until the server shuts down, `worker` takes calls of `route`.
void AcceptCalls(const Route& route, Worker& worker);

}  // namespace siglane::server
