#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/rpc/service.h"

namespace siglane::server {

// Which services can answer, for grpc.health.v1.Health and /readyz. gRPC's own
// health service would start polling threads that take calls from the workers,
// and has no descriptor for reflection. For any thread.
class Health {
 public:
  static constexpr char kWholeServer[] = "";

  // `on_change` tells the watchers' streams.
  explicit Health(std::function<void()> on_change)
      : on_change_(std::move(on_change)) {}

  void Set(const std::string& service, bool serving);
  // From now on nothing is serving, whatever Set says.
  void Shutdown();

  // Nothing for a service that was never set.
  std::optional<bool> IsServing(const std::string& service) const;

  // The health object outlives it.
  Service AsService() const;

 private:
  const std::function<void()> on_change_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, bool> serving_;
  bool shut_down_ = false;
};

}  // namespace siglane::server
