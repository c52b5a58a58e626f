// overload_benchmark [PART_OF_NAME [WORKERS]]
//
// Runs the floods at full size and prints a table. Fails if the server
// misbehaves, or outgrows its memory bound.

#include <sys/resource.h>

#include <cstdio>
#include <exception>
#include <string>

#include "absl/strings/str_join.h"
#include "tests/transport/floods.h"

namespace siglane::test {
namespace {

using namespace std::chrono_literals;

constexpr double kBoundMib = kFloodCacheMib + 300;

bool Measure(const Flood& flood, size_t workers) {
  const FloodReport report = RunFlood(
      flood,
      {.workers = workers, .callers = 200, .duration = 3s, .patience = 1s});
  std::printf(
      "| %s | %.0f | %.1f | %s | %zu | %zu | %.2f | %.2f |\n",
      flood.name.c_str(), report.peak_mib, report.seconds,
      absl::StrJoin(report.endings, ", ", absl::PairFormatter(" ")).c_str(),
      report.served, report.retries, report.longest_wait, report.recovery);
  for (const std::string& fault : report.faults) {
    std::printf("FAILED: %s\n", fault.c_str());
  }
  const bool bounded = report.peak_mib < kBoundMib;
  if (!bounded) std::printf("FAILED: the bound is %.0f MiB\n", kBoundMib);
  std::fflush(stdout);
  return bounded && report.faults.empty();
}

int MeasureAll(const std::string& filter, size_t workers) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  std::puts(
      "| Flood | Peak MiB | Seconds | Its calls | Good client's calls | "
      "Retries | Longest wait, s | Recovery, s |\n"
      "| --- | --- | --- | --- | --- | --- | --- | --- |");
  int run = 0;
  int passed = 0;
  for (const Flood& flood : AllFloods()) {
    if (flood.name.find(filter) == std::string::npos) continue;
    ++run;
    if (Measure(flood, workers)) ++passed;
  }
  if (run == 0) std::printf("No flood is named %s\n", filter.c_str());
  return run > 0 && passed == run ? 0 : 1;
}

}  // namespace
}  // namespace siglane::test

int main(int argc, char** argv) {
  try {
    return siglane::test::MeasureAll(argc > 1 ? argv[1] : "",
                                     argc > 2 ? std::stoul(argv[2]) : 2);
  } catch (const std::exception& error) {
    std::printf("FAILED: %s\n", error.what());
    return 1;
  }
}
