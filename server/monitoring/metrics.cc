#include "server/monitoring/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <chrono>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"

namespace siglane::server {
namespace {

using absl::StatusCode;
using prometheus::MetricType;

// What the server itself ends a call with. The rest count as "unknown".
constexpr StatusCode kCodes[] = {
    StatusCode::kOk,
    StatusCode::kCancelled,
    StatusCode::kUnknown,
    StatusCode::kInvalidArgument,
    StatusCode::kDeadlineExceeded,
    StatusCode::kNotFound,
    StatusCode::kPermissionDenied,
    StatusCode::kFailedPrecondition,
    StatusCode::kInternal,
    StatusCode::kUnavailable,
};

using Buckets = prometheus::Histogram::BucketBoundaries;

// Ten to a decade from 10 us to 1 s, so that a quantile, however far into the
// tail, is known to within 30%. The serializer prints 16 digits, and these are
// steps that still come out short.
Buckets DurationBuckets() {
  Buckets bounds;
  for (int decade = 1; decade <= 10'000; decade *= 10) {
    for (const int step : {100, 125, 160, 200, 250, 320, 400, 500, 630, 780}) {
      bounds.push_back(decade * step / 1e7);
    }
  }
  bounds.insert(bounds.end(), {1, 2.5, 5, 10});
  return bounds;
}

}  // namespace

void MethodMetrics::RecordCall(StatusCode code) const {
  const auto index = static_cast<size_t>(code);
  const bool listed = index < calls_.size() && calls_[index] != nullptr;
  calls_[listed ? index : static_cast<size_t>(StatusCode::kUnknown)]
      ->Increment();
}

void MethodMetrics::RecordDuration(double seconds) const {
  duration_->Observe(seconds);
}

void MethodMetrics::RecordBatch(absl::Span<const uint32_t> counts) const {
  if (items_.empty()) return;
  double size = 0;
  for (size_t i = 0; i < items_.size(); ++i) {
    if (counts[i] != 0) items_[i]->Increment(counts[i]);
    size += counts[i];
  }
  batch_size_->Observe(size);
}

Metrics::Metrics() : registry_(std::make_unique<prometheus::Registry>()) {
  using Clock = std::chrono::steady_clock;
  AddGauge("siglane_uptime_seconds", "Since the server started.",
           [start = Clock::now()] {
             return std::chrono::duration<double>(Clock::now() - start).count();
           });
}

Metrics::~Metrics() = default;

MethodMetrics Metrics::AddMethod(const std::string& method,
                                 const std::vector<std::string>& results,
                                 bool timed) {
  // The registry gives the same family for the same name.
  const auto series = [&](auto builder, const char* name, const char* help,
                          const auto&... arguments) {
    return &builder.Name(name)
                .Help(help)
                .Register(*registry_)
                .Add(arguments...);
  };
  MethodMetrics metrics;
  for (const StatusCode code : kCodes) {
    metrics.calls_.resize(static_cast<size_t>(code) + 1);
    metrics.calls_.back() = series(
        prometheus::BuildCounter(), "siglane_calls_total",
        "Calls ended, by method and gRPC status.",
        Labels{
            {"method", method},
            {"result", absl::AsciiStrToLower(absl::StatusCodeToString(code))}});
  }
  for (const std::string& result : results) {
    metrics.items_.push_back(
        series(prometheus::BuildCounter(), "siglane_items_total",
               "Items of the batches answered, by method and result.",
               Labels{{"method", method}, {"result", result}}));
  }
  if (timed) {
    metrics.duration_ =
        series(prometheus::BuildHistogram(), "siglane_call_duration_seconds",
               "From taking up a request to having its response ready.",
               Labels{{"method", method}}, DurationBuckets());
  }
  if (!results.empty()) {
    metrics.batch_size_ =
        series(prometheus::BuildHistogram(), "siglane_batch_items",
               "Items in each batch answered.", Labels{{"method", method}},
               Buckets{1, 4, 16, 64, 256, 1024, 4096, 16384});
  }
  return metrics;
}

void Metrics::AddGauge(const std::string& name, const std::string& help,
                       Reading read, const Labels& labels) {
  polled_[name].help = help;
  polled_[name].series.emplace_back(labels, std::move(read));
}

void Metrics::AddCounter(const std::string& name, const std::string& help,
                         Reading read, const Labels& labels) {
  AddGauge(name, help, std::move(read), labels);
  polled_[name].counter = true;
}

std::vector<prometheus::MetricFamily> Metrics::Collect() const {
  std::vector<prometheus::MetricFamily> families = registry_->Collect();
  for (const auto& [name, family] : polled_) {
    const auto type = family.counter ? MetricType::Counter : MetricType::Gauge;
    families.push_back({name, family.help, type, {}});
    for (const auto& [labels, read] : family.series) {
      prometheus::ClientMetric& metric = families.back().metric.emplace_back();
      for (const auto& [label, value] : labels) {
        metric.label.push_back({label, value});
      }
      // The serializer takes the one that the family's type calls for.
      metric.gauge.value = metric.counter.value = read();
    }
  }
  return families;
}

std::string Metrics::Scrape() const {
  return prometheus::TextSerializer().Serialize(Collect());
}

std::string Metrics::ScrapeAsJson() const {
  nlohmann::json page;
  for (const prometheus::MetricFamily& family : Collect()) {
    for (const prometheus::ClientMetric& metric : family.metric) {
      nlohmann::json& series = page[family.name].emplace_back();
      for (const auto& label : metric.label) series[label.name] = label.value;
      for (const auto& bucket : metric.histogram.bucket) {
        series["buckets"].push_back(
            {bucket.upper_bound, bucket.cumulative_count});
      }
      if (family.type != MetricType::Histogram) {
        series["value"] = metric.counter.value;
      }
    }
  }
  return page.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace siglane::server
