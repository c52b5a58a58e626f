#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/token_bucket.h"
#include "server/monitoring/log.h"

namespace siglane::server {

// For warnings that any peer can cause: a hundred, and then one a second. For
// any thread.
class LimitedLog {
 public:
  void Warn(std::string message) {
    {
      const std::lock_guard lock(mutex_);
      if (!bucket_.Take()) {
        ++omitted_;
        return;
      }
      if (omitted_ > 0) {
        absl::StrAppend(&message, " (and ", std::exchange(omitted_, 0),
                        " omitted)");
      }
    }
    LogWarning(message);
  }

 private:
  std::mutex mutex_;
  TokenBucket bucket_{100, 1};
  size_t omitted_ = 0;
};

}  // namespace siglane::server
