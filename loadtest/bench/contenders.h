// What the benchmark suite times. Batches are SHA-256 digests, and each pays
// for reading or writing its DER signatures.

#pragma once

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "crypto/backend.h"
#include "loadtest/measure/race.h"

namespace siglane::loadtest {

// For set-up, without which there is nothing to measure.
template <class T>
T OrExit(absl::StatusOr<T> result) {
  if (!result.ok()) {
    std::fprintf(stderr, "%s\n", result.status().ToString().c_str());
    std::exit(EXIT_FAILURE);
  }
  return *std::move(result);
}

// Makes a contender for any batch size. Those of one maker share what is slow
// to set up, such as a warm cache, and the maker outlives them.
using BatchMaker = std::function<std::unique_ptr<Contender>(size_t batch)>;

struct Setup {
  const Backend& backend;
  // Cuts set-up short. The figures then only show that the suite runs.
  bool quick;
};

// From an empty pool to well past its size, with the filler's time.
BatchMaker SignSustained(const Setup& setup);
// From a pool that never runs dry, without the filler's time.
BatchMaker SignPooled(const Setup& setup);
BatchMaker SignHedged(const Setup& setup);
BatchMaker SignDeterministic(const Setup& setup);

// 1,000 parsed keys in random order, once their tables have stopped growing.
BatchMaker VerifyCached(const Setup& setup);
// Keys that the cache has never seen, each parsed from its DER.
BatchMaker VerifyNew(const Setup& setup);

// An item is one key's table.
std::unique_ptr<Contender> BuildTables(const Backend& backend, int width);

// Why Intel's crypto_mb cannot run, or nothing if it can.
std::string_view CryptoMbObstacle();
// Eight lanes at a time. It is handed its nonces, parsed keys and raw
// signatures for free.
std::unique_ptr<Contender> CryptoMbSigning();
std::unique_ptr<Contender> CryptoMbVerifying();

}  // namespace siglane::loadtest
