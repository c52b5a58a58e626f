#include "loadtest/driver/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace siglane::loadtest {
namespace {

// A bucket holds the values that agree in their leading one and the next
// kPrecision bits.
constexpr int kPrecision = 8;

size_t BucketOf(uint64_t value) {
  const int dropped = std::bit_width(value >> (kPrecision + 1));
  return (static_cast<size_t>(dropped) << kPrecision) + (value >> dropped);
}

uint64_t LargestIn(size_t bucket) {
  const size_t dropped = std::max<size_t>(bucket >> kPrecision, 1) - 1;
  return ((bucket - (dropped << kPrecision) + 1) << dropped) - 1;
}

}  // namespace

void Histogram::Record(Duration duration) {
  const uint64_t value = std::max<int64_t>(duration.count(), 0);
  const size_t bucket = BucketOf(value);
  if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
  ++buckets_[bucket];
  ++count_;
  max_ = std::max(max_, value);
}

Histogram::Duration Histogram::Percentile(double percent) const {
  // The margin keeps 99.9% of 1,000 from rounding up to the thousandth.
  const double rank = std::max(1.0, std::ceil(percent / 100 * count_ - 1e-6));
  uint64_t seen = 0;
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    seen += buckets_[bucket];
    if (seen >= rank) return Duration(std::min(LargestIn(bucket), max_));
  }
  return Duration(max_);
}

}  // namespace siglane::loadtest
