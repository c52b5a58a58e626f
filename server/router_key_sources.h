#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "absl/status/status.h"
#include "bgpsec/router_keys.h"
#include "server/metrics.h"
#include "server/options.h"
#include "server/router_key_store.h"
#include "server/rtr_caches.h"
#include "server/watched_file.h"

namespace siglane::server {

// Keeps a store up to date with --rtr, --router-keys and --slurm. Files are
// parsed, and sets built, on threads of its own; without a source it has none.
class RouterKeySources {
 public:
  explicit RouterKeySources(RouterKeyStore& store) : store_(store) {}

  // Reads the files, and publishes for the first time, on the caller's thread.
  absl::Status Load(const Options& options, boost::asio::io_context& io);
  // After Load. From now until destruction, another thread publishes.
  void Follow();
  // After Load.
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
  void MergeChanges(const std::stop_token& stop);

  RouterKeyStore& store_;
  bool was_available_ = false;
  std::atomic<uint64_t> refused_sets_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable_any on_changed_;
  Inputs inputs_;
  bool changed_ = false;

  std::unique_ptr<RtrCaches> caches_;
  std::optional<WatchedFile> key_file_;
  std::optional<WatchedFile> slurm_file_;
  std::jthread merger_;
};

}  // namespace siglane::server
