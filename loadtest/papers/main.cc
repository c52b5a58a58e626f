#include <algorithm>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "crypto/secret/secret_memory.h"
#include "loadtest/papers/comparisons.h"

namespace siglane::papers {

absl::Status Report::Run(std::string_view title, loadtest::Race& race) const {
  std::printf("%s\n", std::string(title).c_str());
  RETURN_IF_ERROR(race.Start());
  for (int round = 0; round < rounds_; ++round) RETURN_IF_ERROR(race.Round());
  const double first = race.entries().front().SecondsPerItem();
  for (const loadtest::Race::Entry& entry : race.entries()) {
    const double seconds = entry.SecondsPerItem();
    const bool tiny = seconds < 1e-6;
    std::printf("  %-34s %8.2f %s %8.2fx\n", entry.name.c_str(),
                seconds * (tiny ? 1e9 : 1e6), tiny ? "ns" : "us",
                seconds / first);
  }
  std::fflush(stdout);
  return absl::OkStatus();
}

void Report::Skip(std::string_view title, std::string_view reason) {
  std::printf("%s: skipped, since %s\n", std::string(title).c_str(),
              std::string(reason).c_str());
}

namespace {

struct Paper {
  std::string_view name;
  absl::Status (*compare)(const Report&);
};

constexpr Paper kPapers[] = {{"adalier", CompareReductions},
                             {"burkhard", CompareRadixes},
                             {"gueron", CompareShortcut},
                             {"gura", CompareBinaryCurves}};

constexpr char kUsage[] =
    "siglane_papers [--rounds=N] [adalier] [burkhard] [gueron] [gura]\n"
    "Runs those papers' comparisons, or all. Each contender has N turns "
    "(100).\n"
    "A line gives its CPU time for one operation, and that time as a multiple\n"
    "of the first line's. A wrong result ends the run.\n";

int Main(int argc, char** argv) {
  int rounds = 100;
  std::vector<Paper> chosen;
  for (int i = 1; i < argc; ++i) {
    const std::string_view word = argv[i];
    absl::string_view flag = argv[i];
    const Paper* paper = std::ranges::find(kPapers, word, &Paper::name);
    if (paper != std::end(kPapers)) {
      chosen.push_back(*paper);
    } else if (word == "--help") {
      std::fputs(kUsage, stdout);
      return 0;
    } else if (!absl::ConsumePrefix(&flag, "--rounds=") ||
               !absl::SimpleAtoi(flag, &rounds) || rounds < 1) {
      std::fprintf(stderr, "bad argument: %s\n%s", argv[i], kUsage);
      return 2;
    }
  }
  if (chosen.empty()) chosen.assign(std::begin(kPapers), std::end(kPapers));
  AllowUnlockedSecrets();
  for (const Paper& paper : chosen) {
    if (const absl::Status status = paper.compare(Report(rounds));
        !status.ok()) {
      std::fflush(stdout);
      std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
      return 1;
    }
  }
  return 0;
}

}  // namespace
}  // namespace siglane::papers

int main(int argc, char** argv) { return siglane::papers::Main(argc, argv); }
