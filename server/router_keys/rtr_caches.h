// The transport of RTR: a connection to each cache, and failover among them.

#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "bgpsec/router_keys/router_keys.h"
#include "server/monitoring/metrics.h"

namespace boost::asio {
class io_context;
}

namespace siglane::server {

// For the thread that runs the io_context. Destroy it after that has stopped.
class RtrCaches {
 public:
  static constexpr size_t kMaxCaches = 16;

  // Gets the chosen cache's keys when they change, or null once none has any.
  using OnKeys =
      std::function<void(std::shared_ptr<const bgpsec::RouterKeyList>)>;

  // `addresses` are HOST:PORT, in order of preference. Connecting begins when
  // `io` runs.
  static absl::StatusOr<std::unique_ptr<RtrCaches>> Create(
      boost::asio::io_context& io, const std::vector<std::string>& addresses,
      OnKeys on_keys);
  ~RtrCaches();

  void Export(Metrics& metrics) const;
  // Since the chosen cache last confirmed its keys. NaN if there is none.
  double AgeSeconds() const;

 private:
  class Cache;

  explicit RtrCaches(OnKeys on_keys);

  void Choose();

  const OnKeys on_keys_;
  std::vector<std::unique_ptr<Cache>> caches_;
  const Cache* chosen_ = nullptr;
  std::shared_ptr<const bgpsec::RouterKeyList> keys_;
};

}  // namespace siglane::server
