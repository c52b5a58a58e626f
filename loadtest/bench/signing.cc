#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

#include "loadtest/bench/contenders.h"
#include "loadtest/measure/corpus.h"
#include "loadtest/measure/openssl_peer.h"
#include "precompute/signing_engine.h"

namespace siglane::loadtest {
namespace {

class Signing : public Contender {
 public:
  Signing(const Backend& backend, std::shared_ptr<SigningEngine> engine,
          const Shape& shape, const Curve& curve = kDefaultCurve)
      : Contender(shape),
        engine_(std::move(engine)),
        key_(OrExit(PrivateKey::Generate(curve, backend))),
        input_(RandomDigests(shape.items_per_step, 1)),
        digests_(input_.size()),
        signatures_(input_.size()),
        output_(input_.size()) {}

  void Step() override {
    // With the same digests, deterministic nonces would repeat as well.
    ++steps_;
    for (size_t i = 0; i < input_.size(); ++i) {
      std::memcpy(input_[i].data(), &steps_, sizeof(steps_));
      digests_[i] = ToDigest(input_[i], key_.curve());
    }
    Expect(engine_->signer(0).Sign(key_, Hash::kSha256, digests_,
                                   absl::MakeSpan(signatures_)));
    for (size_t i = 0; i < input_.size(); ++i) {
      output_[i].size = signatures_[i].Encode(key_.curve(), Encoding::kDer,
                                              output_[i].bytes.data());
    }
  }

  void Check() override {
    const size_t i = checks_++ % input_.size();
    Expect(
        OpenSslAccepts(key_.public_key().Spki(), input_[i], output_[i].view()),
        "OpenSSL rejects a signature");
  }

 protected:
  std::shared_ptr<SigningEngine> engine_;

 private:
  const PrivateKey key_;
  std::vector<Sha256Digest> input_;
  std::vector<Digest> digests_;
  std::vector<Signature> signatures_;
  std::vector<DerSignature> output_;
  uint64_t steps_ = 0;
  size_t checks_ = 0;
};

class SustainedSigning : public Signing {
 public:
  // Twenty such turns use the pool more than three times over.
  static constexpr size_t kTurn = SigningOptions::kDefaultPoolSize * 5 / 32;

  SustainedSigning(const Backend& backend, size_t batch)
      : Signing(backend, OrExit(SigningEngine::Create(backend, {})),
                {.items_per_step = batch, .min_turn = kTurn}),
        backend_(backend) {}

  // A new engine, so that no nonce was made before the clock started.
  void Begin() override {
    engine_.reset();
    background_at_begin_ = OtherThreadsSeconds();
    engine_ = OrExit(SigningEngine::Create(backend_, {}));
  }

  double BackgroundSeconds() const override {
    return OtherThreadsSeconds() - background_at_begin_;
  }

 private:
  static double OtherThreadsSeconds() {
    return ClockSeconds(CLOCK_PROCESS_CPUTIME_ID) -
           ClockSeconds(CLOCK_THREAD_CPUTIME_ID);
  }

  const Backend& backend_;
  double background_at_begin_ = 0;
};

// An engine whose filler is waited for.
class FilledPool {
 public:
  explicit FilledPool(const Backend& backend)
      : engine_(OrExit(
            SigningEngine::Create(backend, {.on_filler_start = [this](size_t) {
                                    filler_ = pthread_self();
                                  }}))) {}

  const std::shared_ptr<SigningEngine>& engine() const { return engine_; }

  // The first wait is for a full pool, and the later ones for enough.
  absl::Status WaitFor(size_t nonces) {
    const size_t full = engine_->stats().pool_capacity * 9 / 10;
    if (nonces > full) return absl::OutOfRangeError("the pool is too small");
    const size_t wanted = std::exchange(filled_, true) ? nonces : full;
    const double deadline = ClockSeconds(CLOCK_MONOTONIC) + 60;
    while (engine_->stats().pool_depth < wanted) {
      if (ClockSeconds(CLOCK_MONOTONIC) > deadline) {
        return absl::DeadlineExceededError("the pool does not fill");
      }
      // At idle priority a filler starves on a busy machine. Raising it takes
      // a privilege, without which the wait is only longer.
      if (const pthread_t filler = filler_; filler != pthread_t{}) {
        const sched_param priority = {};
        pthread_setschedparam(filler, SCHED_OTHER, &priority);
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return absl::OkStatus();
  }

 private:
  std::atomic<pthread_t> filler_{};
  std::shared_ptr<SigningEngine> engine_;
  bool filled_ = false;
};

class PooledSigning : public Signing {
 public:
  // The turns are short because their nonces take far longer to make.
  PooledSigning(const Backend& backend, FilledPool& pool, size_t batch)
      : Signing(backend, pool.engine(),
                {.items_per_step = batch, .max_turn = 2048}),
        pool_(pool) {}

  void Prepare(size_t items) override { Expect(pool_.WaitFor(items)); }

  void Check() override {
    Expect(engine_->stats().shortfall == 0, "the pool ran dry");
    Signing::Check();
  }

 private:
  FilledPool& pool_;
};

BatchMaker SignInPlace(const Setup& setup, NonceMode mode) {
  const std::shared_ptr<SigningEngine> engine = OrExit(
      SigningEngine::Create(setup.backend, {.mode = mode, .fillers = 0}));
  return [setup, engine](size_t batch) {
    return std::make_unique<Signing>(setup.backend, engine,
                                     Contender::Shape{batch}, setup.curve);
  };
}

}  // namespace

BatchMaker SignSustained(const Setup& setup) {
  return [&backend = setup.backend](size_t batch) {
    return std::make_unique<SustainedSigning>(backend, batch);
  };
}

BatchMaker SignPooled(const Setup& setup) {
  return [&backend = setup.backend,
          pool = std::make_shared<FilledPool>(setup.backend)](size_t batch) {
    return std::make_unique<PooledSigning>(backend, *pool, batch);
  };
}

BatchMaker SignRandom(const Setup& setup) {
  return SignInPlace(setup, NonceMode::kPool);
}

BatchMaker SignHedged(const Setup& setup) {
  return SignInPlace(setup, NonceMode::kHedged);
}

BatchMaker SignDeterministic(const Setup& setup) {
  return SignInPlace(setup, NonceMode::kDeterministic);
}

}  // namespace siglane::loadtest
