#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <vector>

namespace siglane::loadtest {

// Any number of durations, to within 0.4%, in at most 120 KiB.
class Histogram {
 public:
  using Duration = std::chrono::nanoseconds;

  void Record(Duration duration) {
    const uint64_t value = std::max<int64_t>(duration.count(), 0);
    const size_t bucket = BucketOf(value);
    if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
    ++buckets_[bucket];
    ++count_;
    max_ = std::max(max_, value);
  }

  uint64_t count() const { return count_; }
  // The least duration that `percent` of the records do not exceed, rounded up.
  // Zero if there are none.
  Duration Percentile(double percent) const {
    // The margin keeps 99.9% of 1,000 from rounding up to the thousandth.
    const double rank = std::max(1.0, std::ceil(percent / 100 * count_ - 1e-6));
    uint64_t seen = 0;
    for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
      seen += buckets_[bucket];
      if (seen >= rank) return Duration(std::min(LargestIn(bucket), max_));
    }
    return Duration(max_);
  }

 private:
  // A bucket holds the values that agree in their leading one and the next
  // kPrecision bits.
  static constexpr int kPrecision = 8;

  static size_t BucketOf(uint64_t value) {
    const int dropped = std::bit_width(value >> (kPrecision + 1));
    return (static_cast<size_t>(dropped) << kPrecision) + (value >> dropped);
  }

  static uint64_t LargestIn(size_t bucket) {
    const size_t dropped = std::max<size_t>(bucket >> kPrecision, 1) - 1;
    return ((bucket - (dropped << kPrecision) + 1) << dropped) - 1;
  }

  std::vector<uint64_t> buckets_;
  uint64_t count_ = 0;
  uint64_t max_ = 0;
};

}  // namespace siglane::loadtest
