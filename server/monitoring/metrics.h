// What /metrics and /status show. Only this file's source knows Prometheus.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace prometheus {
class Counter;
class Histogram;
struct MetricFamily;
class Registry;
}  // namespace prometheus

namespace siglane::server {

// One RPC's metrics, which any thread adds to once per call.
class MethodMetrics {
 public:
  void RecordCall(absl::StatusCode code) const;
  void RecordDuration(double seconds) const;
  // `counts` follows the method's result names, and may be longer.
  void RecordBatch(absl::Span<const uint32_t> counts) const;

 private:
  friend class Metrics;

  std::vector<prometheus::Counter*> calls_;  // By status code.
  std::vector<prometheus::Counter*> items_;  // By result.
  prometheus::Histogram* duration_ = nullptr;
  prometheus::Histogram* batch_size_ = nullptr;
};

// Set up and scraped on the main thread. Every series is added at start-up, so
// nothing that a caller sends can become a label.
class Metrics {
 public:
  using Labels = std::map<std::string, std::string>;
  using Reading = std::function<double()>;

  Metrics();
  ~Metrics();

  // `results` names the outcomes of an item; a method without any has no batch
  // metrics. Streams are not `timed`.
  MethodMetrics AddMethod(const std::string& method,
                          const std::vector<std::string>& results, bool timed);

  // A value that is read at each scrape. Series of one name share its help.
  void AddGauge(const std::string& name, const std::string& help, Reading read,
                const Labels& labels = {});
  void AddCounter(const std::string& name, const std::string& help,
                  Reading read, const Labels& labels = {});

  // In Prometheus's text format.
  std::string Scrape() const;
  // A list of series under each name, as docs/monitoring.md describes it.
  std::string ScrapeAsJson() const;

 private:
  struct Polled {
    std::string help;
    bool counter = false;  // Or else a gauge.
    std::vector<std::pair<Labels, Reading>> series;
  };

  std::vector<prometheus::MetricFamily> Collect() const;

  const std::unique_ptr<prometheus::Registry> registry_;
  std::map<std::string, Polled> polled_;  // By name.
};

}  // namespace siglane::server
