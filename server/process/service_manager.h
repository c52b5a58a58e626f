// Telling systemd what the server is doing, through sd_notify(3).
// Without $NOTIFY_SOCKET these do nothing. For any thread, which a manager that
// does not read cannot hold up.

#pragma once

#include <chrono>
#include <string>

namespace siglane::server {

// `status` is the line that `systemctl status` shows.
void NotifyReady(std::string status);
// Until the next NotifyReady.
void NotifyReloading();
void NotifyStopping();
void FlushNotifications(std::chrono::steady_clock::time_point deadline);

}  // namespace siglane::server
