// Run under Valgrind with a back end's name. Secrets are marked as undefined
// memory, so Valgrind reports any branch or address that depends on one.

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
#include "tests/crypto/emulated_lanes.h"

// In place of the C library's: every seed is a secret too.
extern "C" [[gnu::visibility("default")]] int getentropy(void* buffer,
                                                         size_t length) {
  const long drawn = syscall(SYS_getrandom, buffer, length, 0);
  VALGRIND_MAKE_MEM_UNDEFINED(buffer, length);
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
void Inspect(const Int256& secret) {
  static volatile uint8_t table[64];
  if (planted == Plant::kLookup) table[0] = table[secret.word[0] % 64];
  if (planted == Plant::kBranch && secret.word[3] >> 56 == 0) table[0] = 1;
  if (planted == Plant::kLostMark) VALGRIND_MAKE_MEM_DEFINED(&secret, 1);
  uint8_t undefined[sizeof(secret)] = {};
  Require(VALGRIND_GET_VBITS(&secret, undefined, sizeof(secret)) == 1 &&
              std::ranges::count(undefined, 0xff) == sizeof(secret),
          "a secret has lost its mark");
}

// Kernels that inspect their secrets, and pass them on to `real`. There is one
// set for the wide kernels, and one for the narrow.
template <bool kWide>
const p256::Kernels& Inspecting(const p256::Kernels& kernels) {
  static const p256::Kernels& real = kernels;
  static constexpr auto kJobs = [](absl::Span<p256::PointJob> jobs) {
    for (const p256::PointJob& job : jobs) Inspect(*job.scalar);
    return jobs;
  };
  static const x25519::Kernels kX25519 = {
      .multiply_points =
          [](absl::Span<p256::PointJob> jobs, ec::Arena arena) {
            return real.x25519->multiply_points(kJobs(jobs), arena);
          },
      .multiply_base =
          [](absl::Span<p256::PointJob> jobs, ec::Arena arena) {
            return real.x25519->multiply_base(kJobs(jobs), arena);
          }};
  static p256::Kernels inspecting = real;
  inspecting.x25519 = &kX25519;
  inspecting.multiply_points = [](auto jobs, ec::Arena arena) {
    return real.multiply_points(kJobs(jobs), arena);
  };
  inspecting.multiply_generator = [](auto jobs, ec::Arena arena) {
    return real.multiply_generator(kJobs(jobs), arena);
  };
  inspecting.complete_nonces = [](auto nonces, ec::Arena arena) {
    for (const Nonce& nonce : nonces) Inspect(nonce.k);
    return real.complete_nonces(nonces, arena);
  };
  inspecting.compute_s = [](const Int256& key, auto digests, auto nonces,
                            auto signatures) {
    Inspect(key);
    for (const Nonce& nonce : nonces) Inspect(nonce.k);
    real.compute_s(key, digests, nonces, signatures);
  };
  return inspecting;
}

// A key's bytes, through the loader's decoders.
key_file::SecretBytes MarkedKey(bool hex) {
  std::string text = std::string(hex ? 64 : 43, 'a') + "\r\n";
  VALGRIND_MAKE_MEM_UNDEFINED(text.data(), text.size());
  Require(key_file::FindMarker(text, "-----") == std::string::npos, "a marker");
  const key_file::SecretBytes digits = key_file::Squeeze(text);
  const auto decode = hex ? key_file::DecodeHex : key_file::DecodeBase64;
  const key_file::SecretBytes number = decode(key_file::View(digits)).value();
  return key_file::FitTo32Bytes(key_file::View(number)).value();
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
void Agree(SigningEngine& engine, const AgreementKey& key, size_t size) {
  const std::string peer = key.public_key().Share();
  const std::vector<ByteView> peers(size, AsBytes(peer));
  std::vector<Derivation> results(size);
  const auto check = [&](const absl::Status& status) {
    Require(status.ok() && results.back().status == Derivation::Status::kOk,
            "key agreement failed");
  };
  Agreer& agreer = *engine.agreer(0).value();
  check(agreer.Derive(key, peers, absl::MakeSpan(results)));
  check(agreer.DeriveEphemeral(key.curve(), peers, absl::MakeSpan(results)));
}

void UseEverySecret(const Backend& backend) {
  const PrivateKey key =
      PrivateKey::FromBytes(AsBytes(key_file::View(MarkedKey(false))), backend)
          .value();
  for (const NonceMode mode :
       {NonceMode::kPool, NonceMode::kDeterministic, NonceMode::kHedged}) {
    const auto engine =
        SigningEngine::Create(backend, {.mode = mode, .fillers = 0}, {&key})
            .value();
    // One item, a part of a group, and enough groups to share inversions.
    for (const size_t size : {1, 2, 33})
      Sign(*engine, key, Hash::kSha256, size);
    for (const Hash hash : {Hash::kSha384, Hash::kSha512}) {
      Sign(*engine, key, hash, 1);
    }
    if (mode == NonceMode::kPool) Sign(*engine, key, Hash::kSha256, 256);
  }

  const auto await = [](const auto& stats) {
    while (stats().pool_depth == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  };
  for (const Curve curve : {Curve::kP256, Curve::kX25519}) {
    const key_file::SecretBytes bytes = MarkedKey(true);
    const AgreementKey stored =
        AgreementKey::FromBytes(curve, AsBytes(key_file::View(bytes)), backend)
            .value();
    const auto engine =
        SigningEngine::Create(backend, {.pool_size = 16}, {&key}).value();
    for (const size_t size : {1, 33}) Agree(*engine, stored, size);
    // And with what a filler has made.
    await([&] { return engine->ephemeral_stats(curve); });
    Agree(*engine, stored, 2);
    await([&] { return engine->stats(); });
    Sign(*engine, key, Hash::kSha256, 2);
  }
}

int Main(std::string_view name) {
  Require(RUNNING_ON_VALGRIND != 0, "this program needs Valgrind");
  AllowUnlockedSecrets();
  const p256::Kernels* wide = &p256::kPortableKernels;
  const p256::Kernels* narrow = wide;
  if (name == "emulated_lanes") {
    wide = &p256::kEmulatedKernels;
  } else if (name == "adx") {
#if defined(__x86_64__)
    // Valgrind hides ADX from CPUID, but runs it wherever there is AVX2.
    if (!__builtin_cpu_supports("avx2")) return kSkipped;
    wide = narrow = &p256::kAdxKernels;
#else
    return kSkipped;
#endif
  } else if (name == "lookup") {
    planted = Plant::kLookup;
  } else if (name == "branch") {
    planted = Plant::kBranch;
  } else if (name == "lost_mark") {
    planted = Plant::kLostMark;
  } else {
    Require(name == "portable", "no such back end");
  }
  UseEverySecret(
      Backend(name, Inspecting<true>(*wide), Inspecting<false>(*narrow)));
  return 0;
}

}  // namespace
}  // namespace siglane

int main(int argc, char** argv) {
  return argc == 2 ? siglane::Main(argv[1]) : 2;
}
