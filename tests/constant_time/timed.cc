// Times each operation on two classes of secrets, in random order, and applies
// Welch's t-test. It is a benchmark: it needs a quiet machine.
//
//   constant_time_timed [SECONDS_PER_ROW [BACKEND]]

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "crypto/secret/secret_memory.h"
#include "tests/constant_time/operations.h"

namespace siglane::test {
namespace {

using Clock = std::chrono::steady_clock;

// Among some hundreds of statistics, chance passes 4.5 too often to act on.
constexpr double kLeakAt = 10;

// What random secrets are compared with.
enum Rival { kFixed, kShort, kOne };
constexpr const char* kRivalNames[] = {"fixed", "short", "one"};

struct Sample {
  double nanoseconds;
  bool rival;
};

std::vector<Sample> Measure(const Operation& operation, size_t batch,
                            Rival rival, double seconds) {
  constexpr size_t kRound = 128;
  std::mt19937_64 random(std::random_device{}());
  const Number fixed =
      rival == kOne ? Number{{1}} : RandomSecret(kP256, random, 256);
  std::vector<Number> secrets(kRound * batch);
  std::vector<Sample> samples;
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  while (Clock::now() < end) {
    // Drawn beforehand, so that the timed loop is the same for both classes.
    const size_t first = samples.size();
    for (size_t i = 0; i < kRound; ++i) {
      samples.push_back({0, random() % 2 == 0});
      for (size_t item = 0; item < batch; ++item) {
        secrets[i * batch + item] =
            !samples.back().rival ? RandomSecret(kP256, random, 256)
            : rival == kShort     ? RandomSecret(kP256, random, 128)
                                  : fixed;
      }
    }
    for (size_t i = 0; i < kRound; ++i) {
      operation.load({&secrets[i * batch], batch});
      std::atomic_thread_fence(std::memory_order_seq_cst);
      const Clock::time_point start = Clock::now();
      const bool succeeded = operation.run();
      samples[first + i].nanoseconds =
          std::chrono::duration<double, std::nano>(Clock::now() - start)
              .count();
      if (!succeeded) std::abort();
    }
  }
  return samples;
}

struct Difference {
  double t = 0;
  double nanoseconds = 0;  // The rival's mean, less the random secrets'.
};

Difference Welch(absl::Span<const Sample> samples) {
  std::array<double, 2> count = {}, mean = {}, squares = {};
  for (const auto [time, rival] : samples) {
    const double step = time - mean[rival];
    mean[rival] += step / ++count[rival];
    squares[rival] += step * (time - mean[rival]);
  }
  const double variance = squares[0] / (count[0] - 1) / count[0] +
                          squares[1] / (count[1] - 1) / count[1];
  if (!(variance > 0)) return {};
  return {(mean[1] - mean[0]) / std::sqrt(variance), mean[1] - mean[0]};
}

// Prints a row, and says whether the classes differ.
bool Leaks(std::string_view backend, const Operation& operation, size_t batch,
           Rival rival, double seconds) {
  std::vector<Sample> samples = Measure(operation, batch, rival, seconds);
  std::ranges::sort(samples, {}, &Sample::nanoseconds);
  // Interruptions add a long tail, which hides a small difference.
  Difference worst;
  for (const size_t percent : {50, 75, 90, 99}) {
    const Difference difference =
        Welch({samples.data(), samples.size() * percent / 100});
    if (std::abs(difference.t) > std::abs(worst.t)) worst = difference;
  }
  const bool leaks = std::abs(worst.t) >= kLeakAt;
  std::printf("%-9s %-17s %5zu %-6s %9zu %10.0f %+9.1f %7.1f%s\n",
              std::string(backend).c_str(), operation.name.c_str(), batch,
              kRivalNames[rival], samples.size(),
              samples[samples.size() / 2].nanoseconds, worst.nanoseconds,
              std::abs(worst.t), leaks ? "  differs" : "");
  std::fflush(stdout);
  return leaks;
}

// The fault that this check exists to catch: a loop over the bits of a nonce
// that stops at its highest one.
Operation WithPlantedLeak(const Operation& real) {
  static Number secret;
  return {"planted leak",
          [real](absl::Span<const Number> secrets) {
            secret = secrets[0];
            real.load(secrets);
          },
          [real] {
            int bits = 256;
            while (secret.word[(bits - 1) / 64] >> (bits - 1) % 64 == 0) --bits;
            for (int i = 0; i < 4 * bits; ++i) asm volatile("");
            return real.run();
          }};
}

int Main(double seconds, const std::vector<std::string_view>& names) {
  AllowUnlockedSecrets();
  std::printf("%-9s %-17s %5s %-6s %9s %10s %9s %7s\n", "back end", "operation",
              "batch", "class", "samples", "median ns", "diff ns", "|t|");
  bool leaks = false;
  bool sensitive = true;
  for (const std::string_view name : names) {
    const absl::StatusOr<const Backend*> backend = Backend::Select(name);
    if (!backend.ok()) {
      std::fprintf(stderr, "%s\n", backend.status().ToString().c_str());
      return 2;
    }
    const size_t batch = (*backend)->lanes();
    for (const Operation& operation : OperationsOn(**backend, kP256, batch)) {
      for (const Rival rival : {kFixed, kShort, kOne}) {
        leaks |= Leaks(name, operation, batch, rival, seconds);
      }
      if (operation.name != "nonces") continue;
      sensitive &=
          Leaks(name, WithPlantedLeak(operation), batch, kShort, seconds);
    }
  }
  std::puts(leaks       ? "The time depends on the secrets."
            : sensitive ? "Only the planted leak shows."
                        : "Too noisy: not even the planted leak shows.");
  return leaks || !sensitive ? 1 : 0;
}

}  // namespace
}  // namespace siglane::test

int main(int argc, char** argv) {
  const double seconds = argc > 1 ? std::strtod(argv[1], nullptr) : 2;
  if (argc > 3 || !(seconds > 0)) {
    std::fputs("usage: constant_time_timed [SECONDS_PER_ROW [BACKEND]]\n",
               stderr);
    return 2;
  }
  return siglane::test::Main(seconds,
                             argc == 3 ? std::vector<std::string_view>{argv[2]}
                                       : siglane::Backend::Supported());
}
