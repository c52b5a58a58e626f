#pragma once

#include <algorithm>
#include <chrono>

namespace siglane {

// Allows `burst` events at once, and `per_second` in the long run. Not for two
// threads at a time.
class TokenBucket {
 public:
  TokenBucket(double burst, double per_second)
      : burst_(burst), per_second_(per_second), tokens_(burst) {}

  bool Take() {
    const auto now = std::chrono::steady_clock::now();
    const std::chrono::duration<double> waited = now - last_;
    last_ = now;
    tokens_ = std::min(burst_, tokens_ + waited.count() * per_second_);
    if (tokens_ < 1) return false;
    --tokens_;
    return true;
  }

 private:
  const double burst_;
  const double per_second_;
  double tokens_;
  std::chrono::steady_clock::time_point last_;
};

}  // namespace siglane
