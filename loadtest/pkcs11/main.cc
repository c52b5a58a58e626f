// P-256 signatures a second through our PKCS#11 module and through SoftHSM, in
// alternating turns. scripts/benchmark-pkcs11 sets both up, and runs this.

#include <CLI/CLI.hpp>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <future>
#include <latch>
#include <thread>

#include "crypto/curves/p256.h"
#include "crypto/keys/public_key.h"
#include "crypto/signature.h"
#include "loadtest/measure/openssl_peer.h"
#include "loadtest/measure/race.h"
#include "loadtest/pkcs11/module.h"

namespace siglane::loadtest {
namespace {

struct Flags {
  std::string module;
  std::string softhsm;
  std::string pin;
  pid_t server = 0;
  int turns = 5;
  double seconds = 1;
};

struct TokenKey {
  const char* name;
  const Pkcs11Module& module;
  CK_OBJECT_HANDLE handle;
  Bytes spki;
};

struct Tally {
  double signatures = 0;
  double wall_seconds = 0;
  double cpu_seconds = 0;
};

Bytes SpkiOf(const Pkcs11Module& module, CK_SESSION_HANDLE session,
             CK_OBJECT_HANDLE public_key) {
  const std::string point =
      module.Read(session, public_key, CKA_EC_POINT).substr(2);
  return PublicKey::Parse(kP256, AsBytes(point)).value().Spki();
}

TokenKey ServicesKey(const Pkcs11Module& module) {
  const CK_SESSION_HANDLE session = module.OpenSession();
  const auto first = [&](CK_OBJECT_CLASS of_class) {
    return module.Find(session, {Attribute(CKA_CLASS, of_class)}).at(0);
  };
  return {"Siglane", module, first(CKO_PRIVATE_KEY),
          SpkiOf(module, session, first(CKO_PUBLIC_KEY))};
}

// Unless it is `stored`, the key is in memory and in the clear, which is
// SoftHSM's fastest case.
TokenKey GeneratedKey(const Pkcs11Module& module, CK_SESSION_HANDLE session,
                      CK_BBOOL stored) {
  constexpr std::string_view kCurve =
      "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
  CK_MECHANISM mechanism = {CKM_EC_KEY_PAIR_GEN};
  CK_ATTRIBUTE of_public[] = {Attribute(CKA_EC_PARAMS, kCurve)};
  CK_ATTRIBUTE of_private[] = {Attribute(CKA_TOKEN, stored),
                               Attribute(CKA_PRIVATE, stored),
                               Attribute(CKA_SIGN, kYes)};
  CK_OBJECT_HANDLE public_key = 0;
  CK_OBJECT_HANDLE private_key = 0;
  Pkcs11Module::Check(module->C_GenerateKeyPair(
      session, &mechanism, of_public, std::size(of_public), of_private,
      std::size(of_private), &public_key, &private_key));
  return {stored == CK_TRUE ? "SoftHSM, stored key" : "SoftHSM, session key",
          module, private_key, SpkiOf(module, session, public_key)};
}

// Of this process and the server, once that has replaced the nonces it spent.
double SettledCpuSeconds(pid_t server) {
  clockid_t clock{};
  if (clock_getcpuclockid(server, &clock) != 0)
    throw std::runtime_error("the server has gone");
  double before = 0;
  double now = ClockSeconds(clock);
  for (int i = 0; i < 100 && now - before > 0.001; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    before = std::exchange(now, ClockSeconds(clock));
  }
  return now + ClockSeconds(CLOCK_PROCESS_CPUTIME_ID);
}

// A thread's session, and its last signature.
struct Signer {
  void Check(const TokenKey& key) const {
    uint8_t der[MaxSignatureSize(kP256)];
    const size_t size =
        Signature::Parse(kP256, Encoding::kRaw, AsBytes(signature))
            .value()
            .Encode(kP256, Encoding::kDer, der);
    if (!OpenSslAccepts(key.spki, AsBytes(digest), {der, size})) {
      throw std::runtime_error(
          absl::StrCat(key.name, " made a wrong signature"));
    }
  }

  CK_SESSION_HANDLE session = 0;
  uint64_t count = 0;
  std::string digest = std::string(32, 'd');
  std::string signature;
};

void TakeTurn(const TokenKey& key, size_t threads, const Flags& flags,
              Tally& tally) {
  std::vector<Signer> signers(threads);
  for (Signer& signer : signers) signer.session = key.module.OpenSession();
  std::atomic<bool> over = false;
  std::latch start(1);
  std::vector<std::future<void>> running;
  running.reserve(threads);
  for (Signer& signer : signers) {
    running.push_back(
        std::async(std::launch::async, [&key, &signer, &start, &over] {
          start.wait();
          do {
            const uint64_t unique[] = {signer.session, ++signer.count};
            std::memcpy(signer.digest.data(), unique, sizeof(unique));
            Pkcs11Module::Check(key.module.Sign(
                signer.session, key.handle, signer.digest, signer.signature));
          } while (!over);
        }));
  }
  tally.cpu_seconds -= SettledCpuSeconds(flags.server);
  tally.wall_seconds -= ClockSeconds(CLOCK_MONOTONIC);
  start.count_down();
  std::this_thread::sleep_for(std::chrono::duration<double>(flags.seconds));
  over = true;
  for (std::future<void>& one : running) one.get();
  tally.wall_seconds += ClockSeconds(CLOCK_MONOTONIC);
  tally.cpu_seconds += SettledCpuSeconds(flags.server);
  for (const Signer& signer : signers) {
    signer.Check(key);
    tally.signatures += signer.count;
    Pkcs11Module::Check(key.module->C_CloseSession(signer.session));
  }
}

void Compare(const Flags& flags) {
  const Pkcs11Module ours(flags.module);
  const Pkcs11Module softhsm(flags.softhsm);
  const CK_SESSION_HANDLE session = softhsm.OpenSession();
  Pkcs11Module::Check(softhsm->C_Login(session, CKU_USER, AsInput(flags.pin),
                                       flags.pin.size()));
  const TokenKey keys[] = {ServicesKey(ours),
                           GeneratedKey(softhsm, session, kYes),
                           GeneratedKey(softhsm, session, kNo)};

  std::printf("%7s  %-20s  %9s  %14s  %s\n", "Threads", "Module", "A second",
              "A CPU-second", "Siglane's ratios");
  for (const size_t threads : {1, 64}) {
    Tally tallies[std::size(keys)];
    for (int turn = 0; turn < flags.turns; ++turn) {
      for (size_t i = 0; i < std::size(keys); ++i)
        TakeTurn(keys[i], threads, flags, tallies[i]);
    }
    const auto by_wall = [&](size_t i) {
      return tallies[i].signatures / tallies[i].wall_seconds;
    };
    const auto by_cpu = [&](size_t i) {
      return tallies[i].signatures / tallies[i].cpu_seconds;
    };
    for (size_t i = 0; i < std::size(keys); ++i) {
      std::printf("%7zu  %-20s  %9.0f  %14.0f", threads, keys[i].name,
                  by_wall(i), by_cpu(i));
      if (i > 0)
        std::printf("  %6.2f  %6.2f", by_wall(0) / by_wall(i),
                    by_cpu(0) / by_cpu(i));
      std::printf("\n");
    }
  }
}

}  // namespace
}  // namespace siglane::loadtest

int main(int argc, char** argv) try {
  siglane::loadtest::Flags flags;
  CLI::App app("Signatures a second through PKCS#11, beside SoftHSM");
  app.add_option("--module", flags.module, "Our module")->required();
  app.add_option("--softhsm", flags.softhsm, "SoftHSM's module")->required();
  app.add_option("--pin", flags.pin, "Of SoftHSM's token")->required();
  app.add_option("--server-pid", flags.server, "Whose CPU time counts too")
      ->required();
  app.add_option("--turns", flags.turns, "For each row (5)")
      ->check(CLI::Range(1, 100));
  app.add_option("--seconds", flags.seconds, "Of a turn (1)")
      ->check(CLI::Range(0.01, 60.0));
  CLI11_PARSE(app, argc, argv);
  siglane::loadtest::Compare(flags);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
