#include "server/process/service_manager.h"

#include <systemd/sd-daemon.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "server/background/send_queue.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

// Null without a manager.
SendQueue* Notifications() {
  static SendQueue* const kQueue = []() -> SendQueue* {
    const char* const path = std::getenv("NOTIFY_SOCKET");
    if (path == nullptr || *path == '\0') return nullptr;
    return SendQueue::Start("notifier", [path](const std::string& message) {
      const int result = sd_notify(/*unset_environment=*/0, message.c_str());
      if (result >= 0) return true;
      LogWarning("cannot notify the service manager at ", Quoted(path), ": ",
                 SystemMessage(-result));
      return false;
    });
  }();
  return kQueue;
}

// A reload that ends during shutdown must not announce readiness.
void Notify(const std::string& message, bool last = false) {
  static std::mutex mutex;
  static bool ended = false;
  const std::lock_guard lock(mutex);
  if (ended) return;
  ended = last;
  if (Notifications() != nullptr) Notifications()->Add(message);
}

}  // namespace

void NotifyReady(std::string status) {
  // A line break would begin another assignment, and the manager ignores a
  // message that is too long or not UTF-8.
  constexpr size_t kLongest = 1024;
  status.resize(std::min(status.size(), kLongest));
  std::ranges::replace_if(
      status, [](char c) { return !absl::ascii_isprint(c); }, '?');
  Notify("READY=1\nSTATUS=" + status);
}

void NotifyReloading() {
  const auto now = std::chrono::duration_cast<std::chrono::microseconds>(
      std::chrono::steady_clock::now().time_since_epoch());
  Notify(absl::StrCat("RELOADING=1\nMONOTONIC_USEC=", now.count()));
}

void NotifyStopping() { Notify("STOPPING=1", /*last=*/true); }

void FlushNotifications(std::chrono::steady_clock::time_point deadline) {
  if (Notifications() != nullptr) Notifications()->AwaitEmpty(deadline);
}

}  // namespace siglane::server
