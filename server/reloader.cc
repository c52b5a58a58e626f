#include "server/reloader.h"

#include <pthread.h>

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "crypto/secret_memory.h"
#include "server/log.h"
#include "server/service_manager.h"

namespace siglane::server {

Reloader::Reloader(std::function<absl::Status()> reload)
    : reload_(std::move(reload)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Reloader::Request() {
  const std::lock_guard lock(mutex_);
  requested_ = true;
  wake_.notify_one();
}

void Reloader::Run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "reloader");
  BlockSignals();
  const auto await_request = [&] {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, stop, [this] { return requested_; });
    requested_ = false;
    return !stop.stop_requested();
  };
  while (await_request()) {
    NotifyReloading();
    const absl::Status status = reload_();
    const std::string outcome =
        status.ok() ? "reloaded"
                    : absl::StrCat("reload refused, and nothing changed: ",
                                   status.message());
    (status.ok() ? LogInfo : LogError)(outcome);
    last_succeeded_ = status.ok();
    ++(status.ok() ? succeeded_ : failed_);
    NotifyReady(outcome);
  }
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
