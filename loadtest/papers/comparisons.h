// The papers' comparisons. docs/papers.md explains them.

#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "loadtest/measure/race.h"

namespace siglane::papers {

// Runs races, and prints their results.
class Report {
 public:
  explicit Report(int rounds) : rounds_(rounds) {}

  // Each contender's time is also given as a multiple of the first's.
  absl::Status Run(std::string_view title, loadtest::Race& race) const;
  static void Skip(std::string_view title, std::string_view reason);

 private:
  int rounds_;
};

// A step of `items` operations, and whether its latest results are right.
class CheckedWork : public loadtest::Contender {
 public:
  CheckedWork(size_t items, std::function<void()> step,
              std::function<bool()> right)
      : Contender({items}), step_(std::move(step)), right_(std::move(right)) {}

  void Step() override { step_(); }
  void Check() override { Expect(right_(), "a result is wrong"); }

 private:
  std::function<void()> step_;
  std::function<bool()> right_;
};

absl::Status CompareReductions(const Report& report);    // Adalier.
absl::Status CompareRadixes(const Report& report);       // Burkhard.
absl::Status CompareShortcut(const Report& report);      // Gueron.
absl::Status CompareBinaryCurves(const Report& report);  // Gura.

}  // namespace siglane::papers
