// What the benchmark suite times. Batches are SHA-256 digests, and each pays
// for reading or writing its DER signatures.

#pragma once

#include <array>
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

// What a batch does, whichever way it is done.
enum class Task { kSign, kVerify, kEcdh, kX25519Shared, kX25519Public };

struct Setup {
  const Backend& backend;
  Task task;
  // Cuts set-up short. The figures then only show that the suite runs.
  bool quick;
  const Curve& curve =
      kDefaultCurve;  // Only SignRandom and verifying take another.
  size_t cached_keys = 1000;
};

// From an empty pool to well past its size, with the filler's time.
BatchMaker SignSustained(const Setup& setup);
// From a pool that never runs dry, without the filler's time.
BatchMaker SignPooled(const Setup& setup);
// The same work as SignSustained, with each nonce made in place.
BatchMaker SignRandom(const Setup& setup);
BatchMaker SignHedged(const Setup& setup);
BatchMaker SignDeterministic(const Setup& setup);

// Parsed keys in random order, once their tables have stopped growing.
BatchMaker VerifyCached(const Setup& setup);
// Keys that the cache has never seen, each parsed from its DER.
BatchMaker VerifyNew(const Setup& setup);

// An item is one key's table.
std::unique_ptr<Contender> BuildTables(const Backend& backend, int width);

// A secret key and a peer, both new, and OpenSSL's answer for them.
struct AgreementSample {
  using Bytes = std::array<uint8_t, 32>;

  explicit AgreementSample(Task kind);
  absl::Status Check(const uint8_t* answer) const;

  PrivateKey key;
  PublicKey peer;
  Bytes secret;  // As PrivateKey::FromBytes takes it.
  Bytes expected = {};
};

// Each item's peer is parsed and validated.
BatchMaker Agree(const Setup& setup);
// With its context and its peer prepared beforehand.
std::unique_ptr<Contender> OpenSslAgreeing(Task kind);

// The operations beneath ECDSA, ours and OpenSSL's nearest public equivalents.
// The inversion is one, shared with nothing. kGeneratorMul is constant time,
// and kPointMul variable time with no table; both end in affine coordinates.
enum class CurveOp { kFieldMul, kInversion, kGeneratorMul, kPointMul };
std::unique_ptr<Contender> Arithmetic(const Backend& backend, CurveOp op);
std::unique_ptr<Contender> OpenSslArithmetic(CurveOp op);

// Why Intel's crypto_mb cannot run, or nothing if it can.
std::string_view CryptoMbObstacle();
// Eight lanes at a time. It is handed its nonces, parsed keys and peers, and
// raw signatures for free. On SM2 it takes only messages, and so also hashes.
std::unique_ptr<Contender> CryptoMbDoing(Task task,
                                         const Curve& curve = kDefaultCurve);

// The same for AWS-LC, which signs and verifies on all prime curves but SM2.
std::string_view AwsLcObstacle();
std::unique_ptr<Contender> AwsLcDoing(Task task, const Curve& curve);

}  // namespace siglane::loadtest
