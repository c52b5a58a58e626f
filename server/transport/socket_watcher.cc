#include "server/transport/socket_watcher.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "server/background/background_task.h"
#include "server/monitoring/log.h"

namespace siglane::server {

SocketWatcher::SocketWatcher(std::vector<Watched> watched,
                             std::function<void(bool)> on_change)
    : watched_(std::move(watched)),
      on_change_(std::move(on_change)),
      thread_(Repeat("socket-watcher", std::chrono::milliseconds(500),
                     [this](const std::stop_token&) {
                       for (Watched& each : watched_) Check(each);
                     })) {}

void SocketWatcher::Check(Watched& watched) {
  const absl::StatusOr<bool> remade = watched.listener->Restore();
  const std::string name = watched.listener->address().ToString();
  const bool was_lost = std::exchange(watched.lost, !remade.ok());
  if (remade.value_or(false)) {
    watched.take_over(watched.listener->Release());
    LogWarning(name + " had gone, and is made anew");
  } else if (remade.ok() && was_lost) {
    LogInfo(name + " can be reached again");
  } else if (!remade.ok() && !was_lost) {
    LogError(name, " no longer leads to this server, which keeps ",
             "trying: ", remade.status().message());
  }
  if (watched.lost == was_lost) return;
  on_change_(std::ranges::any_of(watched_, [](const Watched& each) {
    return each.takes_calls && !each.lost;
  }));
  lost_ = std::ranges::count_if(watched_, &Watched::lost);
}

}  // namespace siglane::server
