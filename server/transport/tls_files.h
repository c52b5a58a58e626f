#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/status.h"
#include "base/file_stamp.h"
#include "server/monitoring/metrics.h"

namespace siglane::server {

// A certificate chain, its key and the clients' authorities, known to work
// together. Each is PEM.
struct TlsMaterial {
  std::string chain;
  std::string key;
  std::string client_cas;  // Empty if clients show no certificate.
  std::time_t expiry = 0;  // The earliest in the chain.
};

// The TLS files, which are judged and replaced as one. gRPC's own watcher would
// start without them, and take a certificate with another's key.
class TlsFiles {
 public:
  struct Paths {
    std::filesystem::path cert;
    std::filesystem::path key;
    std::filesystem::path client_ca;  // May be empty.
  };

  explicit TlsFiles(Paths paths) : paths_(std::move(paths)) {}

  // Must succeed once before anything else is called.
  absl::Status Read();
  // From now on, reloads once the files have changed and come to rest.
  void Watch();

  // The rest may be called from any thread.

  // Logs the outcome. After a failure, current() is unchanged.
  void Reload();
  std::shared_ptr<const TlsMaterial> current() const;
  void Export(Metrics& metrics) const;

 private:
  using Stamps = std::array<FileStamp, 3>;

  Stamps Stamp() const;

  const Paths paths_;
  std::mutex reading_mutex_;
  Stamps stamp_read_;  // At the last reading, good or bad.
  // Apart, so that a slow disk does not hold up new connections.
  mutable std::mutex current_mutex_;
  std::shared_ptr<const TlsMaterial> current_;
  std::atomic<uint64_t> failures_ = 0;
  std::jthread watcher_;
};

}  // namespace siglane::server
