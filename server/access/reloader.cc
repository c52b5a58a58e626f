#include "server/access/reloader.h"

#include <chrono>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/monitoring/log.h"
#include "server/process/service_manager.h"

namespace siglane::server {

Reloader::Reloader(Keyring& keyring, TlsFiles* tls,
                   std::function<void()> on_new_keys)
    : keyring_(keyring),
      on_new_keys_(std::move(on_new_keys)),
      reload_("reloader", std::bind_front(&Reloader::Reload, this)),
      reload_tls_("tls-reloader",
                  [tls](const std::stop_token&) {
                    if (tls) tls->Reload();
                  }),
      withdraw_keys_("withdraw-keys", IfSlow(&Keyring::WithdrawKeys)),
      withdraw_grants_("withdraw-grants", IfSlow(&Keyring::WithdrawGrants)) {}

void Reloader::Request() {
  ++requests_;
  for (BackgroundTask* task :
       {&reload_, &reload_tls_, &withdraw_keys_, &withdraw_grants_}) {
    task->Request();
  }
}

void Reloader::Reload(const std::stop_token& stop) {
  const uint64_t request = requests_;
  NotifyReloading();
  const absl::Status status = keyring_.Load(request, stop);
  if (stop.stop_requested()) return;
  if (status.ok()) on_new_keys_();
  const std::string outcome =
      status.ok() ? "reloaded"
                  : absl::StrCat("reload refused, and ",
                                 keyring_.partly_reloaded()
                                     ? "only withdrawals are in force: "
                                     : "nothing changed: ",
                                 status.message());
  LogAt(status.ok() ? LogLevel::kInfo : LogLevel::kError, outcome);
  last_succeeded_ = status.ok();
  ++(status.ok() ? succeeded_ : failed_);
  NotifyReady(outcome);
}

// A quick reload is left to make all its changes at one instant.
BackgroundTask::Function Reloader::IfSlow(void (Keyring::*withdraw)(uint64_t)) {
  return [this, withdraw](const std::stop_token& stop) {
    const uint64_t request = requests_;
    if (Pause(stop, std::chrono::milliseconds(500)) &&
        !keyring_.HasAnswered(request)) {
      (keyring_.*withdraw)(requests_);
    }
  };
}

void Reloader::Export(Metrics& metrics) const {
  constexpr char kHelp[] = "Reloads of the keys and the policy.";
  metrics.AddCounter("siglane_reloads_total", kHelp,
                     [this] { return succeeded_.load(); }, {{"result", "ok"}});
  metrics.AddCounter("siglane_reloads_total", kHelp,
                     [this] { return failed_.load(); }, {{"result", "failed"}});
  metrics.AddGauge("siglane_last_reload_successful",
                   "0 if the last reload was refused.",
                   [this] { return last_succeeded_.load(); });
}

}  // namespace siglane::server
