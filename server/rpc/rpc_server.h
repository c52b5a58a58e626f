#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "server/monitoring/metrics.h"
#include "server/rpc/service.h"
#include "server/transport/transport.h"

namespace siglane::server {

// Serves any services over gRPC, with reflection, on a fixed set of workers.
// It is abstract so that its users need none of gRPC's headers.
class RpcServer {
 public:
  struct Settings {
    // Outlives the server, which takes its listeners' sockets.
    Transport* transport = nullptr;
    size_t workers = 1;
    // Runs first on each worker's thread, to pin or name it.
    std::function<void(size_t worker)> on_worker_start;
  };

  // `metrics` outlives the server, and is not scraped once that is gone.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(
      const Settings& settings, const std::vector<Service>& services,
      Metrics& metrics);

  // Closes the connections, so that a call still in flight is UNAVAILABLE to
  // its client, and joins the workers.
  virtual ~RpcServer() = default;

  // The rest may be called from any thread.

  // Has every open stream's feed asked for a message.
  virtual void NotifyStreams() = 0;
  // From now on, refuses new connections and calls, and ends streams once they
  // are up to date.
  virtual void Drain() = 0;
  // Takes a new listening socket for that listener.
  virtual void ReplaceSocket(size_t listener, OwnedDescriptor socket) = 0;
  // Streams aside.
  virtual size_t calls_in_flight() const = 0;
};

}  // namespace siglane::server
