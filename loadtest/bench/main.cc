// The in-process benchmarks. Each row is a race between a back end and its
// peers; docs/performance.md explains the rows.

#include <benchmark/benchmark.h>
#include <openssl/crypto.h>

#include <cstdio>
#include <string>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "crypto/secret/secret_memory.h"
#include "loadtest/bench/contenders.h"
#include "loadtest/measure/openssl_peer.h"

namespace siglane::loadtest {
namespace {

constexpr size_t kBatchSizes[] = {1, 8, 64, 1024};
// The smallest, and those that spill over a vector or a slice by one item.
constexpr size_t kSweepSizes[] = {2,  3,  4,  5,  6,   7,   8,   9,
                                  16, 17, 33, 65, 129, 513, 1025};

struct Work {
  const char* name;
  BatchMaker (*set_up)(const Setup&);
  Task task;
  bool swept;
};

// Sustained signing makes its nonces in bulk, whatever the batch size.
constexpr Work kWorks[] = {
    {"sign_sustained", SignSustained, Task::kSign, false},
    {"sign_pooled", SignPooled, Task::kSign, true},
    {"sign_hedged", SignHedged, Task::kSign, true},
    {"sign_deterministic", SignDeterministic, Task::kSign, true},
    {"verify_cached", VerifyCached, Task::kVerify, true},
    {"verify_new", VerifyNew, Task::kVerify, true},
    {"ecdh", Agree, Task::kEcdh, false},
    {"x25519_shared", Agree, Task::kX25519Shared, false},
    {"x25519_public", Agree, Task::kX25519Public, false},
};

// On the other prime curves, at the largest batch size.
constexpr Work kWorksByCurve[] = {
    {"sign", SignRandom, Task::kSign},
    {"verify_cached", VerifyCached, Task::kVerify},
    {"verify_new", VerifyNew, Task::kVerify}};

constexpr std::pair<const char*, CurveOp> kCurveOps[] = {
    {"field_mul", CurveOp::kFieldMul},
    {"inversion", CurveOp::kInversion},
    {"generator_mul", CurveOp::kGeneratorMul},
    {"point_mul", CurveOp::kPointMul}};

std::unique_ptr<Contender> OpenSslDoing(Task task) {
  if (task == Task::kSign) return OpenSslSigning();
  return task == Task::kVerify ? OpenSslVerifying() : OpenSslAgreeing(task);
}

class Suite {
 public:
  Suite(int rounds, bool quick, size_t curve_keys)
      : rounds_(rounds), quick_(quick), curve_keys_(curve_keys) {
    for (const std::string_view name : Backend::Supported()) {
      const Backend& backend = *OrExit(Backend::Select(name));
      AddArithmetic(backend);
      for (const Work& work : kWorks) AddBatches(work, backend);
      for (const Work& work : kWorksByCurve) {
        for (const Curve* curve : {&kP384, &kP521, &kSm2})
          AddCurve(work, *curve, backend);
      }
    }
  }

  bool failed() const { return failed_; }

 private:
  void AddArithmetic(const Backend& backend) {
    const std::string suffix = "/" + std::string(backend.name());
    for (const auto& [name, operation] : kCurveOps) {
      AddRow(name + suffix, [&backend, op = operation](Race& race) {
        race.Add("siglane", Arithmetic(backend, op));
        race.Add("openssl", OpenSslArithmetic(op));
      });
    }
    for (int width = Backend::kMinTableWidth; width <= Backend::kMaxTableWidth;
         ++width) {
      // OpenSSL has no such tables. Its verification serves as a unit of cost.
      AddRow(absl::StrCat("table_build", suffix, "/", width),
             [&backend, width](Race& race) {
               race.Add("siglane", BuildTables(backend, width));
               race.Add("openssl", OpenSslVerifying());
             });
    }
  }

  void AddBatches(const Work& work, const Backend& backend) {
    const std::string name =
        absl::StrCat(work.name, "/", std::string(backend.name()), "/");
    for (const size_t batch : kBatchSizes) {
      AddRow(absl::StrCat(name, batch), [&, batch](Race& race) {
        race.Add("siglane", Maker(work, backend)(batch));
        race.Add("openssl", OpenSslDoing(work.task));
        if (batch >= 8 && CryptoMbObstacle().empty()) {
          race.Add("crypto_mb", CryptoMbDoing(work.task));
        }
      });
    }
    if (!work.swept) return;
    for (const size_t batch : kSweepSizes) {
      AddRow(absl::StrCat("sweep/", name, batch), [&, batch](Race& race) {
        race.Add("siglane", Maker(work, backend)(batch));
        race.Add("batch_of_one", Maker(work, backend)(1));
        race.Add("openssl", OpenSslDoing(work.task));
      });
    }
  }

  void AddCurve(const Work& work, const Curve& curve, const Backend& backend) {
    constexpr size_t kBatch = std::ranges::max(kBatchSizes);
    const std::string name =
        absl::StrCat("curves/", work.name, "/", curve.label, "/",
                     std::string(backend.name()));
    AddRow(name, [&](Race& race) {
      maker_is_for_ = {};
      maker_ = work.set_up({backend, work.task, quick_, curve, curve_keys_});
      p256_maker_ =
          work.set_up({backend, work.task, quick_, kP256, curve_keys_});
      race.Add("siglane", maker_(kBatch));
      race.Add("p256", p256_maker_(kBatch));
      race.Add("openssl", work.task == Task::kSign ? OpenSslSigning(curve)
                                                   : OpenSslVerifying(curve));
      if (!curve.sm2 && AwsLcObstacle().empty())
        race.Add("aws_lc", AwsLcDoing(work.task, curve));
      if (CryptoMbObstacle().empty())
        race.Add("crypto_mb", CryptoMbDoing(work.task, curve));
    });
  }

  // Only the latest is kept, so that no row runs beside another's filler.
  const BatchMaker& Maker(const Work& work, const Backend& backend) {
    if (const std::pair wanted(&work, &backend); maker_is_for_ != wanted) {
      maker_ = p256_maker_ = nullptr;
      maker_ = work.set_up({backend, work.task, quick_});
      maker_is_for_ = wanted;
    }
    return maker_;
  }

  // `enter` adds ours to the race, and then the peers.
  void AddRow(const std::string& name,
              const std::function<void(Race&)>& enter) {
    const auto run = [this, enter](benchmark::State& state) {
      Race race;
      enter(race);
      Run(race, state);
    };
    benchmark::RegisterBenchmark(name.c_str(), run)
        ->Iterations(rounds_)
        ->UseManualTime();
  }

  // An iteration is a round, and the time shown is ours for one item.
  void Run(Race& race, benchmark::State& state) {
    absl::Status status = race.Start();
    const Race::Entry& ours = race.entries().front();
    int round = 0;
    while (state.KeepRunning()) {
      if (status.ok()) status = race.Round();
      if (!status.ok()) {
        failed_ = true;
        state.SkipWithError(std::string(status.message()).c_str());
        return;
      }
      // A filler's time cannot be split by round, so the last reports for all.
      if (++round == rounds_) {
        state.SetIterationTime(ours.SecondsPerItem() * rounds_);
      }
    }
    for (const Race::Entry& peer : race.entries()) {
      if (&peer == &ours) continue;
      state.counters[peer.name + "_ns"] = peer.SecondsPerItem() * 1e9;
      state.counters["vs_" + peer.name] =
          peer.SecondsPerItem() / ours.SecondsPerItem();
    }
  }

  const int rounds_;
  const bool quick_;
  const size_t curve_keys_;
  bool failed_ = false;
  BatchMaker maker_;
  BatchMaker p256_maker_;  // Beside another curve's.
  std::pair<const Work*, const Backend*> maker_is_for_;
};

void PrintHelp() {
  std::puts(
      "siglane_bench [--rounds=N]  turns for each contender (default 20)\n"
      "              [--quick]     only check that the rows run\n"
      "              [--keys=N]    cached keys in the curves/ rows (default "
      "100)\n"
      "Time is our CPU time for one item; vs_PEER is how many times as fast\n"
      "we are. Google Benchmark's flags apply:");
  benchmark::PrintDefaultHelp();
}

int Main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, PrintHelp);
  int rounds = 20;
  int keys = 100;
  bool quick = false;
  for (int i = 1; i < argc; ++i) {
    absl::string_view flag = argv[i];
    if (flag == "--quick") {
      quick = true;
      rounds = 1;
      continue;
    }
    int* const number = absl::ConsumePrefix(&flag, "--rounds=") ? &rounds
                        : absl::ConsumePrefix(&flag, "--keys=") ? &keys
                                                                : nullptr;
    if (number == nullptr || !absl::SimpleAtoi(flag, number) || *number < 1) {
      std::fprintf(stderr, "bad flag: %s (see --help)\n", argv[i]);
      return 2;
    }
  }
  AllowUnlockedSecrets();
  benchmark::AddCustomContext("openssl", OpenSSL_version(OPENSSL_VERSION));
  for (const auto& [peer, obstacle] :
       {std::pair("crypto_mb", CryptoMbObstacle()),
        std::pair("aws_lc", AwsLcObstacle())}) {
    benchmark::AddCustomContext(
        peer,
        obstacle.empty() ? "measured" : "skipped: " + std::string(obstacle));
  }
  Suite suite(rounds, quick, keys);
  const size_t rows = benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return rows == 0 || suite.failed() ? 1 : 0;
}

}  // namespace
}  // namespace siglane::loadtest

int main(int argc, char** argv) { return siglane::loadtest::Main(argc, argv); }
