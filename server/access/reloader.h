#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <stop_token>

#include "server/access/keyring.h"
#include "server/background/background_task.h"
#include "server/monitoring/metrics.h"
#include "server/transport/tls_files.h"

namespace siglane::server {

// Reloads the keys, the policy and the TLS files, and logs and counts how that
// went. Decrypting keys can take minutes, and any file can hang. So whatever
// must not wait for the rest has a thread of its own.
class Reloader {
 public:
  // Both outlive it, and `tls` may be null. `on_new_keys` is called after each
  // good reload.
  Reloader(Keyring& keyring, TlsFiles* tls, std::function<void()> on_new_keys);

  // Requests that come during a reload share the next one.
  void Request();
  // A reload under way ends after the key that it is at.
  void RequestStop() { reload_.RequestStop(); }

  void Export(Metrics& metrics) const;

 private:
  void Reload(const std::stop_token& stop);
  // Calls `withdraw` if the latest request is not answered soon.
  BackgroundTask::Function IfSlow(void (Keyring::*withdraw)(uint64_t));

  Keyring& keyring_;
  const std::function<void()> on_new_keys_;
  std::atomic<uint64_t> requests_ = 0;
  std::atomic<uint64_t> succeeded_ = 0;
  std::atomic<uint64_t> failed_ = 0;
  std::atomic<bool> last_succeeded_ = true;
  BackgroundTask reload_;
  BackgroundTask reload_tls_;
  BackgroundTask withdraw_keys_;
  BackgroundTask withdraw_grants_;
};

}  // namespace siglane::server
