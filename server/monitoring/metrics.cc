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

struct PolledFamily {
  std::string help;
  MetricType type;
  std::vector<std::pair<Metrics::Labels, Metrics::Reading>> series;
};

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

struct Metrics::State {
  void AddPolled(const std::string& name, const std::string& help,
                 MetricType type, Reading read, const Labels& labels) {
    polled.try_emplace(name, PolledFamily{help, type, {}})
        .first->second.series.emplace_back(labels, std::move(read));
  }

  std::vector<prometheus::MetricFamily> Collect() const;

  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& calls =
      prometheus::BuildCounter()
          .Name("siglane_calls_total")
          .Help("Calls ended, by method and gRPC status.")
          .Register(registry);
  prometheus::Family<prometheus::Counter>& items =
      prometheus::BuildCounter()
          .Name("siglane_items_total")
          .Help("Items of the batches answered, by method and result.")
          .Register(registry);
  prometheus::Family<prometheus::Histogram>& durations =
      prometheus::BuildHistogram()
          .Name("siglane_call_duration_seconds")
          .Help("From taking up a request to having its response ready.")
          .Register(registry);
  prometheus::Family<prometheus::Histogram>& batch_sizes =
      prometheus::BuildHistogram()
          .Name("siglane_batch_items")
          .Help("Items in each batch answered.")
          .Register(registry);
  std::map<std::string, PolledFamily> polled;
};

Metrics::Metrics() : state_(std::make_unique<State>()) {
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
  MethodMetrics metrics;
  for (const StatusCode code : kCodes) {
    metrics.calls_.resize(static_cast<size_t>(code) + 1);
    metrics.calls_.back() = &state_->calls.Add(
        {{"method", method},
         {"result", absl::AsciiStrToLower(absl::StatusCodeToString(code))}});
  }
  for (const std::string& result : results) {
    metrics.items_.push_back(
        &state_->items.Add({{"method", method}, {"result", result}}));
  }
  if (timed) {
    metrics.duration_ =
        &state_->durations.Add({{"method", method}}, DurationBuckets());
  }
  if (!results.empty()) {
    metrics.batch_size_ = &state_->batch_sizes.Add(
        {{"method", method}}, Buckets{1, 4, 16, 64, 256, 1024, 4096, 16384});
  }
  return metrics;
}

void Metrics::AddGauge(const std::string& name, const std::string& help,
                       Reading read, const Labels& labels) {
  state_->AddPolled(name, help, MetricType::Gauge, std::move(read), labels);
}

void Metrics::AddCounter(const std::string& name, const std::string& help,
                         Reading read, const Labels& labels) {
  state_->AddPolled(name, help, MetricType::Counter, std::move(read), labels);
}

std::vector<prometheus::MetricFamily> Metrics::State::Collect() const {
  std::vector<prometheus::MetricFamily> families = registry.Collect();
  for (const auto& [name, family] : polled) {
    families.push_back({name, family.help, family.type, {}});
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
  return prometheus::TextSerializer().Serialize(state_->Collect());
}

std::string Metrics::ScrapeAsJson() const {
  nlohmann::json page;
  for (const prometheus::MetricFamily& family : state_->Collect()) {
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
