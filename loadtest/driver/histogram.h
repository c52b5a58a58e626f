#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

namespace siglane::loadtest {

// Any number of durations, to within 0.4%, in at most 120 KiB.
class Histogram {
 public:
  using Duration = std::chrono::nanoseconds;

  void Record(Duration duration);

  uint64_t count() const { return count_; }
  // The least duration that `percent` of the records do not exceed, rounded up.
  // Zero if there are none.
  Duration Percentile(double percent) const;

 private:
  std::vector<uint64_t> buckets_;
  uint64_t count_ = 0;
  uint64_t max_ = 0;
};

}  // namespace siglane::loadtest
