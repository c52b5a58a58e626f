// From two readings of /metrics to what `siglane status` prints.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace siglane::cli::status {

// One reading of /metrics.
class Scrape {
 public:
  using Labels = std::map<std::string, std::string>;
  struct Sample {
    Labels labels;
    double value = 0;
  };

  // Fails unless the page is a Siglane server's.
  static absl::StatusOr<Scrape> Parse(const std::string& page);

  // The samples of `name` that have all of `labels`, and the sum of those.
  std::vector<Sample> Find(const std::string& name,
                           const Labels& labels = {}) const;
  double Sum(const std::string& name, const Labels& labels = {}) const;

  // The samples that have `label`, by its value.
  std::map<std::string, Scrape> SplitBy(const std::string& label) const;

 private:
  std::multimap<std::string, Sample> samples_;
};

// Lines for a terminal. Rates are over the `seconds` between the readings.
std::string DescribeServer(const Scrape& before, const Scrape& now,
                           double seconds);

// What someone should look into, although the server may be taking calls.
std::vector<std::string> FindProblems(const Scrape& now);

}  // namespace siglane::cli::status
