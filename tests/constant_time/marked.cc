// Run under Valgrind with a back end's name and a curve's. Secrets are marked
// as undefined memory, so Valgrind reports any branch or address that depends
// on one.

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <valgrind/memcheck.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "crypto/agreement.h"
#include "crypto/backends/kernels.h"
#include "crypto/key_file/text.h"
#include "precompute/signing_engine.h"
#include "tests/crypto/tested_backends.h"

// Not yet while a generic curve is defined, whose test of primality draws too.
static bool seeds_are_secret = false;

// In place of the C library's: every seed is a secret too.
extern "C" [[gnu::visibility("default")]] int getentropy(void* buffer,
                                                         size_t length) {
  const long drawn = syscall(SYS_getrandom, buffer, length, 0);
  if (seeds_are_secret) VALGRIND_MAKE_MEM_UNDEFINED(buffer, length);
  return drawn == static_cast<long>(length) ? 0 : -1;
}

// Valgrind runs one thread at a time, so on a busy machine a filler of idle
// priority would hold up the others.
extern "C" int pthread_setschedparam(pthread_t, int, const sched_param*) {
  return 0;
}

namespace siglane {

// In place of the library's, which does nothing.
void DeclassifyBytes(void* data, size_t size) {
  VALGRIND_MAKE_MEM_DEFINED(data, size);
}

namespace {

constexpr int kSkipped = 77;

void Require(bool condition, const char* complaint) {
  if (condition) return;
  std::fprintf(stderr, "%s\n", complaint);
  std::_Exit(3);
}

// The faults that this check exists to catch.
enum class Plant { kNothing, kLookup, kBranch, kLostMark };
Plant planted = Plant::kNothing;

// Valgrind would be just as quiet about a secret that had lost its mark on the
// way, so each is inspected as it enters a kernel.
void Inspect(const uint64_t* secret, const Curve& curve) {
  static volatile uint8_t table[64];
  if (planted == Plant::kLookup) table[0] = table[secret[0] % 64];
  if (planted == Plant::kBranch && secret[3] >> 56 == 0) table[0] = 1;
  if (planted == Plant::kLostMark) VALGRIND_MAKE_MEM_DEFINED(secret, 1);
  Bytes undefined(curve.order_bits / 8);
  Require(VALGRIND_GET_VBITS(secret, undefined.data(), undefined.size()) == 1 &&
              undefined == Bytes(undefined.size(), 0xff),
          "a secret has lost its mark");
}

// Kernels that inspect their secrets, and pass them on to `kernels`. A kernel
// has no state, so each set of them takes a place of its own.
template <size_t kPlace>
const Kernels* Inspecting(const Kernels& kernels) {
  static const Kernels& real = kernels;
  static constexpr auto kJobs = [](absl::Span<ec::PointJob> jobs) {
    for (const ec::PointJob& job : jobs) Inspect(job.scalar, *real.curve);
    return jobs;
  };
  static constexpr auto kNonces = [](Slots nonces) {
    for (size_t i = 0; i < nonces.size(); ++i) {
      Inspect(nonces.At(i).data(), *real.curve);
    }
    return nonces;
  };
  static Kernels inspecting = real;
  inspecting.multiply_points = [](auto jobs, ec::Arena arena) {
    return real.multiply_points(kJobs(jobs), arena);
  };
  inspecting.multiply_generator = [](auto jobs, ec::Arena arena) {
    return real.multiply_generator(kJobs(jobs), arena);
  };
  inspecting.complete_nonces = [](Slots nonces, ec::Arena arena) {
    return real.complete_nonces(kNonces(nonces), arena);
  };
  inspecting.compute_s = [](const uint64_t* key, auto digests, Slots nonces,
                            auto signatures) {
    Inspect(key, *real.curve);
    return real.compute_s(key, digests, kNonces(nonces), signatures);
  };
  return &inspecting;
}

// A key's bytes, through the loader's decoders.
PrivateKey MarkedKey(const Backend& backend, const Curve& curve) {
  const size_t size = curve.scalar_bytes();
  const bool hex = curve != kP256 && curve != kP384;
  std::string text =
      std::string(hex ? 2 * size : (4 * size + 2) / 3, 'a') + "\r\n";
  if (hex) text.replace(0, 2, "00");  // To stay below n.
  VALGRIND_MAKE_MEM_UNDEFINED(text.data(), text.size());
  Require(key_file::FindMarker(text, "-----") == std::string::npos, "a marker");
  const key_file::SecretBytes digits = key_file::Squeeze(text);
  const auto decode = hex ? key_file::DecodeHex : key_file::DecodeBase64;
  const key_file::SecretBytes number = decode(key_file::View(digits)).value();
  const auto bytes = key_file::FitToSize(key_file::View(number), size);
  return PrivateKey::FromBytes(curve, AsBytes(key_file::View(bytes.value())),
                               backend)
      .value();
}

void Sign(SigningEngine& engine, const PrivateKey& key, Hash hash,
          size_t size) {
  const std::vector<Digest> digests(size, Digest{{{size}}});
  std::vector<Signature> signatures(size);
  Require(engine.signer(0)
              .Sign(key, hash, digests, absl::MakeSpan(signatures))
              .ok(),
          "signing failed");
  // They are about to be sent.
  VALGRIND_CHECK_MEM_IS_DEFINED(signatures.data(), size * sizeof(Signature));
}

// With the stored key, and then with ephemeral ones.
void Agree(SigningEngine& engine, const PrivateKey& key, size_t size) {
  const Bytes peer = key.public_key().Point();
  const std::vector<ByteView> peers(size, peer);
  std::vector<Derivation> results(size);
  const auto check = [&](const absl::Status& status) {
    Require(status.ok() && results.back().status == Derivation::Status::kOk,
            "key agreement failed");
  };
  Agreer& agreer = *engine.agreer(0).value();
  check(agreer.Derive(key, peers, absl::MakeSpan(results)));
  check(agreer.DeriveEphemeral(key.curve(), peers, absl::MakeSpan(results)));
}

void UseEverySecret(const Backend& backend, const Curve& curve) {
  const PrivateKey key = MarkedKey(backend, curve);
  for (const NonceMode mode :
       {NonceMode::kPool, NonceMode::kDeterministic, NonceMode::kHedged}) {
    if (!curve.signs()) break;
    const auto engine =
        SigningEngine::Create(backend, {.mode = mode, .fillers = 0}, {&key})
            .value();
    // One item, a part of a group, and enough groups to share inversions.
    for (const size_t size : {1, 2, 33})
      Sign(*engine, key, Hash::kSha256, size);
    for (const Hash hash : {Hash::kSha384, Hash::kSha512, Hash::kSm3}) {
      Sign(*engine, key, hash, 1);
    }
    // What a long batch adds is the same code on every curve.
    if (mode == NonceMode::kPool && curve == kDefaultCurve)
      Sign(*engine, key, Hash::kSha256, 256);
  }

  // In use until a filler has made some, and then with those.
  const auto until_pooled = [](const auto& stats, const auto& use) {
    while (stats().pooled < 2) {
      use();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  };
  const auto engine =
      SigningEngine::Create(backend, {.pool_size = 60}, {&key}).value();
  if (curve.agrees()) {
    for (const size_t size : {1, curve.words() > 4 ? 9 : 33})
      Agree(*engine, key, size);
    until_pooled([&] { return engine->ephemeral_stats(curve); },
                 [&] { Agree(*engine, key, 2); });
  }
  if (!curve.signs()) return;
  until_pooled([&] { return engine->stats(curve); },
               [&] { Sign(*engine, key, Hash::kSha256, 2); });
}

int Main(std::string_view name, std::string_view curve_name) {
  Require(RUNNING_ON_VALGRIND != 0, "this program needs Valgrind");
  AllowUnlockedSecrets();
  if (name == "lookup") planted = Plant::kLookup;
  if (name == "branch") planted = Plant::kBranch;
  if (name == "lost_mark") planted = Plant::kLostMark;
  if (planted != Plant::kNothing) name = "portable";
  const auto row =
      std::ranges::find(test::TestedBackendRows(), name, &BackendRow::name);
  Require(row != test::TestedBackendRows().end(), "no such back end");
  bool runs = row->runs_here;
#if defined(__x86_64__)
  // Valgrind hides ADX from CPUID, but runs it wherever there is AVX2.
  runs |= name == "adx" && __builtin_cpu_supports("avx2");
#endif
  if (!runs) return kSkipped;
  if (FindCurve(curve_name) == nullptr) test::TestedBinaryCurves();
  const Curve* curve = FindCurve(curve_name);
  Require(curve != nullptr, "no such curve");
  seeds_are_secret = true;
  const Backend real(name, row->kernels);
  UseEverySecret(Backend(name, {{Inspecting<0>(real.KernelsFor(*curve, 64)),
                                 Inspecting<1>(real.KernelsFor(*curve, 1))}}),
                 *curve);
  return 0;
}

}  // namespace
}  // namespace siglane

int main(int argc, char** argv) {
  return argc == 3 ? siglane::Main(argv[1], argv[2]) : 2;
}
