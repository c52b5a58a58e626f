#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/status/status.h"
#include "bgpsec/router_keys/router_keys.h"
#include "server/background/background_task.h"
#include "server/config/options.h"
#include "server/monitoring/metrics.h"
#include "server/router_keys/router_key_store.h"
#include "server/router_keys/rtr_caches.h"
#include "server/router_keys/watched_file.h"

namespace siglane::server {

// Keeps a store up to date with --rtr, --router-keys and --slurm. Files are
// parsed, and sets built, on threads of its own; without a source it has none.
class RouterKeySources {
 public:
  explicit RouterKeySources(RouterKeyStore& store) : store_(store) {}

  // These come in this order.
  absl::Status ReadFiles(const Options& options);
  // On the thread that runs `io`. It publishes for the first time.
  absl::Status Connect(const Options& options, boost::asio::io_context& io);
  // From now until destruction, another thread publishes.
  void Follow();
  void Export(Metrics& metrics) const;

 private:
  // The last good contents of each source.
  struct Inputs {
    std::shared_ptr<const bgpsec::RouterKeyList> rtr;
    std::shared_ptr<const bgpsec::RouterKeyList> file;
    std::shared_ptr<const bgpsec::Slurm> slurm;
  };

  bool configured() const { return caches_ || key_file_ || slurm_file_; }
  Inputs inputs() const;
  template <class Contents>
  void Set(std::shared_ptr<const Contents> Inputs::* source,
           std::shared_ptr<const Contents> contents);
  absl::StatusOr<WatchedFile::Commit> ParseKeyFile(std::istream& in);
  absl::StatusOr<WatchedFile::Commit> ParseSlurm(std::istream& in);
  absl::Status Merge();

  RouterKeyStore& store_;
  bool has_caches_ = false;  // For the merger, which outlives them.
  bool was_available_ = false;
  std::atomic<uint64_t> refused_sets_ = 0;

  mutable std::mutex mutex_;
  Inputs inputs_;

  std::optional<BackgroundTask> merger_;
  std::unique_ptr<RtrCaches> caches_;
  std::optional<WatchedFile> key_file_;
  std::optional<WatchedFile> slurm_file_;
};

}  // namespace siglane::server
