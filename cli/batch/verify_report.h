// What `siglane verify` prints.

#pragma once

#include <array>
#include <cstddef>

#include "cli/command.h"
#include "cli/items/items.h"

namespace siglane::cli {

enum class Outcome { kValid, kInvalid, kMalformed, kBadPublicKey, kBadInput };

class VerifyReport {
 public:
  struct Style {
    bool quiet = false;  // Valid items are only counted.
    bool json = false;
  };

  // `passed_over` counts the files that are signatures of others.
  VerifyReport(Style style, size_t passed_over)
      : style_(style), passed_over_(passed_over) {}

  // Prints its result, with `item.error` as the cause if there is one.
  void Add(const Item& item, Outcome outcome);
  // `complete` is false if the run stopped before the last item.
  void PrintSummary(bool complete) const;
  ExitCode exit_code() const;

 private:
  size_t Count(Outcome outcome) const {
    return counts_[static_cast<size_t>(outcome)];
  }
  size_t total() const;

  Style style_;
  size_t passed_over_;
  std::array<size_t, 5> counts_{};  // By outcome.
  bool of_files_ = false;
  Tally tally_;
};

}  // namespace siglane::cli
