// libFuzzer's entry points, and two flags beside its own:
//
//   --seeds=FOLDER    first writes the target's seeds there
//   --cpu-seconds=N   stops after that much CPU time; -max_total_time counts
//                     the wall clock, which says little on a busy machine

#include "tests/fuzz/fuzz.h"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>

namespace siglane::fuzz {
namespace {

void WriteSeeds(const std::string& folder) {
  size_t count = 0;
  for (const std::string& seed : Seeds()) {
    std::ofstream file(folder + "/seed-" + std::to_string(++count));
    FUZZ_CHECK((file << seed).flush().good());
  }
}

void StopAfter(long cpu_seconds) {
  // On this signal libFuzzer finishes its input, reports, and exits with 0.
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGUSR1;
  timer_t timer{};
  const itimerspec when{.it_value = {.tv_sec = cpu_seconds}};
  FUZZ_CHECK(timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0);
  FUZZ_CHECK(timer_settime(timer, 0, &when, nullptr) == 0);
}

}  // namespace

void Fail(const char* file, int line, const char* property) {
  std::fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, property);
  std::abort();
}

std::string Widened(std::string_view ascii, size_t choice) {
  std::string wide;
  const auto add = [&](char low, char high) {
    std::string unit = {low, high};
    unit.resize((choice & 1) != 0 ? 4 : 2);
    if ((choice & 2) != 0) std::ranges::reverse(unit);
    wide += unit;
  };
  if ((choice & 4) != 0) add('\xFF', '\xFE');
  for (const char c : ascii) add(c, 0);
  return wide;
}

bool IsSafeToLog(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

}  // namespace siglane::fuzz

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  for (int i = 1; i < *argc; ++i) {
    const std::string flag = (*argv)[i];
    const std::string value = flag.substr(flag.find('=') + 1);
    if (flag.starts_with("--seeds=")) siglane::fuzz::WriteSeeds(value);
    if (flag.starts_with("--cpu-seconds=")) {
      siglane::fuzz::StopAfter(std::stol(value));
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  siglane::fuzz::Run(siglane::AsChars({data, size}));
  return 0;
}
