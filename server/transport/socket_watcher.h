#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <thread>
#include <vector>

#include "server/transport/listener.h"

namespace siglane::server {

// Makes a Unix socket anew when its file has gone, as a cleaner of /tmp or a
// careless script can cause. While it cannot, it says so and keeps trying.
class SocketWatcher {
 public:
  struct Watched {
    Listener* listener;  // Listening, and for no other thread from now on.
    std::function<void(OwnedDescriptor socket)> take_over;
    bool takes_calls;
    bool lost = false;
  };

  // The functions are called on the watcher's thread. `on_change` hears whether
  // any listener that takes calls can be reached.
  SocketWatcher(std::vector<Watched> watched,
                std::function<void(bool reachable)> on_change);

  size_t lost() const { return lost_; }
  void RequestStop() { thread_.request_stop(); }

 private:
  void Check(Watched& watched);

  std::vector<Watched> watched_;
  const std::function<void(bool)> on_change_;
  std::atomic<size_t> lost_ = 0;
  std::jthread thread_;
};

}  // namespace siglane::server
