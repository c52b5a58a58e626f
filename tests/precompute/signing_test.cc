#include <gtest/gtest.h>
#include <openssl/evp.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <iostream>
#include <latch>
#include <map>
#include <set>
#include <thread>
#include <vector>

#include "absl/strings/escaping.h"
#include "crypto/backends/kernels.h"
#include "crypto/binary/curves.h"
#include "precompute/pool/scalar_generator.h"
#include "precompute/rfc6979.h"
#include "precompute/signing_engine.h"
#include "tests/crypto/backends.h"
#include "tests/crypto/oracle.h"
#include "tests/crypto/public_cases.h"
#include "tests/precompute/engines.h"
#include "tests/support/openssl_key.h"
#include "tests/support/process.h"

namespace siglane::test {
namespace {

class Nonces : public BackendTest {};
SIGLANE_ON_EVERY_BACKEND(Nonces);
SIGLANE_ON_BINARY_CURVES(Nonces);
class Rfc6979Answers : public BackendTest {};
SIGLANE_ON_ECDSA_CURVES(Rfc6979Answers);
class EphemeralKeys : public BackendTest {};
SIGLANE_ON_ECDSA_CURVES(EphemeralKeys);
SIGLANE_ON_BINARY_CURVES(EphemeralKeys);

TEST_P(Rfc6979Answers, ComeFromDeterministicMode) {
  struct Answer {
    Hash hash;
    const char* message;
    const char* k;
  };
  const std::vector<Answer> on_p256 = {
      {Hash::kSha224, "sample",
       "103f90ee9dc52e5e7fb5132b7033c63066d194321491862059967c715985d473"},
      {Hash::kSha256, "sample",
       "a6e3c57dd01abe90086538398355dd4c3b17aa873382b0f24d6129493d8aad60"},
      {Hash::kSha384, "sample",
       "09f634b188cefd98e7ec88b1aa9852d734d0bc272f7d2a47decc6ebeb375aad4"},
      {Hash::kSha512, "sample",
       "5fa81c63109badb88c1f367b47da606da28cad69aa22c4fe6ad7df73a7173aa5"},
      {Hash::kSha224, "test",
       "669f4426f2688b8be0db3a6bd1989bdaefff84b649eeb84f3dd26080f667faa7"},
      {Hash::kSha256, "test",
       "d16b6ae827f17175e040871a1c7ec3500192c4c92677336ec2537acaee0008e0"},
      {Hash::kSha384, "test",
       "16aeffa357260b04b1dd199693960740066c1a8f3e8edd79070aa914d361b3b8"},
      {Hash::kSha512, "test",
       "6915d11632aca3c40d5d51c08daf9c555933819548784480e93499000d9f0b7f"},
  };
  const std::vector<Answer> on_p384 = {
      {Hash::kSha224, "sample",
       "a4e4d2f0e729eb786b31fc20ad5d849e304450e0ae8e3e34"
       "1134a5c1afa03cab8083ee4e3c45b06a5899ea56c51b5879"},
      {Hash::kSha256, "sample",
       "180ae9f9aec5438a44bc159a1fcb277c7be54fa20e7cf404"
       "b490650a8acc414e375572342863c899f9f2edf9747a9b60"},
      {Hash::kSha384, "sample",
       "94ed910d1a099dad3254e9242ae85abde4ba15168eaf0ca8"
       "7a555fd56d10fbca2907e3e83ba95368623b8c4686915cf9"},
      {Hash::kSha512, "sample",
       "92fc3c7183a883e24216d1141f1a8976c5b0dd797dfa597e"
       "3d7b32198bd35331a4e966532593a52980d0e3aaa5e10ec3"},
  };
  const std::string k_on_p521 =
      absl::BytesToHexString(BytesOf(curve_.example.k));
  const std::vector<Answer> on_p521 = {
      {Hash::kSha256, "sample", k_on_p521.c_str()}};
  const PrivateKey key = RfcKey(backend(), curve_);
  const auto engine = Engine({.mode = NonceMode::kDeterministic}, backend());
  for (const auto& [hash, message, k] : curve_ == kP256   ? on_p256
                                        : curve_ == kP384 ? on_p384
                                                          : on_p521) {
    const Digest digest = Digest::OfMessage(curve_, hash, AsBytes(message));
    const Signature want =
        SignatureOf(curve_.example.secret, HexNumber(k), digest);
    EXPECT_EQ(Sign(engine->signer(0), key, {digest}, hash)[0], want) << message;
    std::vector<Digest> batch = SameDigests(11);
    batch[9] = digest;
    EXPECT_EQ(Sign(engine->signer(0), key, batch, hash)[9], want) << message;
  }
  EXPECT_EQ(engine->stats(curve_).pool_capacity, 0U);
}

// On the binary curves many of these take a second candidate, or more.
TEST(Rfc6979, GivesThePublishedSignaturesOnTheOtherCurves) {
  const std::map<std::string, Hash> hashes = {{"SHA-224", Hash::kSha224},
                                              {"SHA-256", Hash::kSha256},
                                              {"SHA-384", Hash::kSha384},
                                              {"SHA-512", Hash::kSha512}};
  const auto engine = Engine({.mode = NonceMode::kDeterministic});
  size_t checked = 0;
  for (const Curve* curve :
       {&kP384, &kP521, &kSect163k1, &kSect163r2, &kSect233k1, &kSect233r1}) {
    const auto cases = PublicCases(*curve, "", "curves-rfc6979.json");
    if (!cases) GTEST_SKIP() << "the public test data is absent";
    for (const nlohmann::json& one : cases->at(0).at("signatures")) {
      if (!hashes.contains(one.at("hash"))) continue;
      const Hash hash = hashes.at(one.at("hash"));
      const auto bytes = [&](const char* name) {
        return absl::HexStringToBytes(one.at(name).get<std::string>());
      };
      const Digest digest =
          Digest::OfMessage(*curve, hash, AsBytes(bytes("message")));
      const Signature got =
          Sign(engine->signer(0), RfcKey(Fastest(), *curve), {digest}, hash)[0];
      EXPECT_EQ(Oracle(*curve).Encoded(got), bytes("signature"))
          << curve->name << ", " << one;
      ++checked;
    }
  }
  EXPECT_EQ(checked, 6U * 8);
}

// A few fixed bits in every nonce would give the key away.
TEST_P(Nonces, NoBitOfThemIsFixed) {
  constexpr size_t kCount = 400;
  const PrivateKey key = RfcKey(backend(), curve_);
  const Number& d = curve_.example.secret;
  for (const NonceMode mode : {NonceMode::kPool, NonceMode::kHedged}) {
    const auto engine = Engine({.mode = mode, .fillers = 0}, backend());
    std::vector<size_t> ones(curve_.order_bits);
    for (const auto& [r, s] : Sign(engine->signer(0), key, SameDigests(kCount),
                                   curve_.sm2 ? Hash::kSm3 : Hash::kSha256)) {
      const Number k = curve_.sm2
                           ? n_.Add(s, n_.Multiply(n_.Add(r, s), d))
                           : n_.Divide(n_.Add({{1}}, n_.Multiply(r, d)), s);
      for (size_t i = 0; i < ones.size(); ++i) ones[i] += BitOf(k, i);
    }
    if (curve_.form == Curve::Form::kBinary) {
      // Its n is not just below a power of two, so the top bits are uneven.
      EXPECT_GT(ones[ones.size() - 2], 0U);
      ones.resize(ones.size() - 5);
    }
    // Nine deviations from a half.
    EXPECT_GT(std::ranges::min(ones), 110U);
    EXPECT_LT(std::ranges::max(ones), kCount - 110);
  }
}

TEST(NoncePool, HoldsOnlyTheCurvesInUse) {
  const PrivateKey first = RfcKey(Fastest(), kP384);
  const auto engine =
      SigningEngine::Create(Fastest(), {.pool_size = 4096}, {&first}).value();
  for (const Curve* curve : KnownCurves()) {
    EXPECT_EQ(engine->ephemeral_stats(*curve).pool_capacity, 0U);
    if (!curve->signs()) continue;
    EXPECT_EQ(engine->stats(*curve).pool_capacity > 0, *curve == kP384);
  }
  const PrivateKey second = RfcKey(Fastest(), kSm2);
  engine->MixKeys({&first, &second});
  EXPECT_EQ(engine->stats(kSm2).pool_capacity, 2048U);
  EXPECT_TRUE(Fills(*engine, kSm2));
}

TEST_P(Nonces, EveryModeSignsForOpenSsl) {
  const PrivateKey key = PrivateKey::Generate(curve_, backend()).value();
  for (const NonceMode mode :
       {NonceMode::kPool, NonceMode::kDeterministic, NonceMode::kHedged}) {
    const auto engine = Engine({.mode = mode, .pool_size = 160}, backend());
    Sign(engine->signer(0), key, SameDigests(1));  // Opens its share.
    ASSERT_TRUE(Eventually([&] {
      return mode != NonceMode::kPool || engine->stats(curve_).pool_depth >= 10;
    }));
    std::set<std::string> rs;
    std::vector<Digest> digests;
    for (const size_t size : {0, 1, 9, 530}) {
      while (digests.size() < size) digests.push_back({{{digests.size()}}});
      const std::vector<Signature> signatures =
          Sign(engine->signer(0), key, digests);
      for (size_t i = 0; i < size; ++i) {
        rs.insert(BytesOf(signatures[i].r));
        if (i < 10 || i % 16 == 0) {
          ASSERT_TRUE(
              OpenSslAccepts({&key.public_key(), digests[i], signatures[i]}));
        }
      }
    }
    EXPECT_EQ(rs.size(), mode == NonceMode::kDeterministic ? 530U : 540U);
    EXPECT_EQ(engine->stats(curve_).pooled >= 10, mode == NonceMode::kPool);
    EXPECT_EQ(engine->stats(curve_).faults, 0U);
  }
}

TEST_P(EphemeralKeys, ComeFromThePoolOrAreMadeInPlace) {
  // The smaller pool's blocks hold one item of the default curve.
  for (const size_t pool_size : {4, 400}) {
    const auto engine = Engine({.pool_size = pool_size}, backend());
    std::set<std::string> distinct;
    size_t taken = 0;
    EXPECT_TRUE(Eventually([&] {
      for (const std::string& share : Shares(*engine, curve_, 9)) {
        distinct.insert(share);
      }
      taken += 9;
      return pool_size == 4 || engine->ephemeral_stats(curve_).pooled > 0;
    }));
    EXPECT_EQ(distinct.size(), taken);
    EXPECT_EQ(engine->ephemeral_stats(curve_).faults, 0U);
  }
}

// One at a time is checked against the RFC, above and below.
TEST_P(Nonces, ABatchDerivesWhatItsItemsWouldAlone) {
  const PrivateKey key = RfcKey(backend(), curve_);
  std::mt19937_64 random(10);
  for (const size_t size : {5, 6, 8, 9, 16, 17, 35}) {
    std::vector<Digest> digests = {
        Digest::Leftmost(curve_, Bytes(sizeof(Number), 0xff)), {curve_.n}, {}};
    std::vector<Number> extras;
    while (digests.size() < size) digests.push_back({n_.Random(random)});
    while (extras.size() < size) extras.push_back(p_.Random(random));
    for (const bool hedged : {false, true}) {
      OwnedSlots together(curve_, extras);
      DeriveNonces(backend(), Hash::kSha256, key, digests, hedged, 0,
                   together.all());
      for (size_t i = 0; i < size; ++i) {
        OwnedSlots alone(curve_, {extras[i]});
        DeriveNonces(backend(), Hash::kSha256, key, {digests[i]}, hedged, 0,
                     alone.all());
        ASSERT_EQ(together.Get(i, 0), alone.Get(0, 0)) << i << " of " << size;
      }
    }
  }
}

TEST(Rfc6979, ACandidateOutOfRangeIsDerivedAgainAlone) {
  Kernels planted = PortableKernels<kP256>();
  planted.first_candidates = [](const uint64_t*, auto, bool, Slots slots) {
    for (size_t i = 0; i < slots.size(); ++i) kP256.n.ToWords(slots.At(i, 1));
  };
  const Digest digest =
      Digest::OfMessage(kP256, Hash::kSha256, AsBytes("sample"));
  OwnedSlots nonces(kP256, std::vector<Number>(8));
  DeriveNonces(WithKernels(Fastest(), planted, planted), Hash::kSha256,
               RfcKey(), std::vector(8, digest), false, 0, nonces.all());
  EXPECT_EQ(nonces.Get(7, 0), kP256.example.k);
}

// The RFC has no example of these two, so its steps are followed here with
// OpenSSL's HMAC.
TEST(Rfc6979, TakesAdditionalDataAndSkipsCandidates) {
  const PrivateKey key = RfcKey();
  const std::string extra(32, 'x');
  const std::string seed =
      BytesOf(kP256.example.secret) + BytesOf({{5}}) + extra;
  std::string k(32, 0);
  std::string v(32, 1);
  const auto mac = [&](const std::string& text) {
    uint8_t out[32];
    EVP_Q_mac(nullptr, "HMAC", nullptr, "SHA256", nullptr, k.data(), k.size(),
              AsBytes(text).data(), text.size(), out, sizeof(out), nullptr);
    return std::string(AsChars(out));
  };
  for (const char tag : {'\0', '\1'}) {
    k = mac((v + tag).append(seed));
    v = mac(v);
  }
  for (int skip = 0; skip < 3; ++skip) {
    v = mac(v);
    Number got = {};
    // A digest above n counts as its remainder.
    DeriveNonce(Hash::kSha256, key, {kModP.Add(kModN.modulus, {{5}})},
                AsBytes(extra), skip, {got.word, kP256.words()});
    EXPECT_EQ(BytesOf(got), v) << skip;
    k = mac(v + '\0');
    v = mac(v);
  }
}

TEST(RejectionSampling, RedrawsOnlyWhatIsOutOfRange) {
  OwnedSlots nonces(kP256, {{}, kModN.Of(-1), kModN.modulus, {{1}}});
  uint8_t fill = 0xff;  // Every other draw is out of range again.
  const auto alternating = [&](absl::Span<uint8_t> bytes) {
    std::ranges::fill(bytes, fill);
    fill ^= 0xee;
    return absl::OkStatus();
  };
  for (size_t i = 0; i < 4; ++i) {
    ASSERT_TRUE(RejectOutOfRange(kP256, nonces.all().At(i), alternating).ok());
  }
  EXPECT_EQ(nonces.Get(0, 0), HexNumber(std::string(64, '1')));
  EXPECT_EQ(nonces.Get(1, 0), kModN.Of(-1));
  EXPECT_EQ(nonces.Get(2, 0), HexNumber(std::string(64, '1')));
  EXPECT_EQ(nonces.Get(3, 0), Number{{1}});

  nonces.all().Wipe();
  EXPECT_TRUE(absl::IsUnavailable(
      RejectOutOfRange(kP256, nonces.all().At(0),
                       [](absl::Span<uint8_t>) { return absl::OkStatus(); })));
}

TEST(NoncePool, FillsAtIdlePriorityAndRefills) {
  std::atomic<pid_t> filler = 0;
  const auto engine =
      Engine({.pool_size = 1024,
              .on_filler_start = [&](size_t) { filler = gettid(); }});
  ASSERT_TRUE(Fills(*engine));
  EXPECT_EQ(sched_getscheduler(filler), SCHED_IDLE);

  Sign(engine->signer(0), RfcKey(), SameDigests(1000));
  EXPECT_EQ(engine->stats().pooled, 1000U);
  EXPECT_EQ(engine->stats().shortfall, 0U);
  // The signer still holds its last block, with 24 nonces left in it.
  EXPECT_TRUE(
      Eventually([&] { return engine->stats().pool_depth == 768 + 24; }));
}

TEST(NoncePool, AStalledFillerDelaysNoSigner) {
  std::latch release(1);
  const auto engine =
      Engine({.on_filler_start = [&](size_t) { release.wait(); }});
  const PrivateKey key = RfcKey();
  const std::vector<Signature> signatures =
      Sign(engine->signer(0), key, SameDigests(300));
  release.count_down();
  EXPECT_TRUE(
      OpenSslAccepts({&key.public_key(), SameDigests(1)[0], signatures[299]}));
  EXPECT_EQ(engine->stats().shortfall, 300U);
}

TEST(NoncePool, NoNonceServesTwiceUnderContention) {
  constexpr size_t kSigners = 4;
  const auto engine =
      Engine({.signers = kSigners, .fillers = 3, .pool_size = 200});
  ASSERT_TRUE(Fills(*engine));
  const PrivateKey key = RfcKey();
  std::vector<Signature> made[kSigners];
  {
    std::vector<std::jthread> threads;
    threads.reserve(kSigners);
    for (size_t t = 0; t < kSigners; ++t) {
      threads.emplace_back([&, t] {
        std::mt19937_64 random(t);
        for (int call = 0; call < 300; ++call) {
          const auto more =
              Sign(engine->signer(t), key, SameDigests(1 + random() % 30));
          made[t].insert(made[t].end(), more.begin(), more.end());
          // Now and then the fillers get a turn.
          if (call % 4 == 0)
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
      });
    }
  }
  std::set<std::string> rs;
  size_t count = 0;
  for (const std::vector<Signature>& signatures : made) {
    count += signatures.size();
    for (const Signature& signature : signatures)
      rs.insert(BytesOf(signature.r));
  }
  EXPECT_EQ(rs.size(), count);
  EXPECT_EQ(engine->stats().pooled + engine->stats().shortfall, count);
  EXPECT_GE(engine->stats().pooled, 100U);
  // A nonce that two signers shared would have been found spent by the second.
  EXPECT_EQ(engine->stats().faults, 0U);
}

TEST(Signer, ReplacesDamagedNoncesAndGivesUpOnAFaultyMachine) {
  static int faults_left;
  Kernels faulty = PortableKernels<kP256>();
  faulty.complete_nonces = [](Slots nonces, ec::Arena arena) {
    const size_t used = PortableKernels<kP256>().complete_nonces(nonces, arena);
    if (faults_left-- > 0) nonces.At(nonces.size() - 1, 1)[0] ^= 1;
    return used;
  };
  const Backend backend = WithKernels(Fastest(), faulty, faulty);
  const PrivateKey key = RfcKey();
  const std::vector<Digest> digests = SameDigests(3);
  for (const NonceMode mode : {NonceMode::kPool, NonceMode::kDeterministic}) {
    const auto engine = Engine({.mode = mode, .fillers = 0}, backend);
    faults_left = 2;
    std::vector<Signature> signatures = Sign(engine->signer(0), key, digests);
    EXPECT_TRUE(OpenSslAccepts({&key.public_key(), digests[2], signatures[2]}));
    EXPECT_EQ(engine->stats().faults, 2U);

    faults_left = 100;
    EXPECT_TRUE(absl::IsInternal(engine->signer(0).Sign(
        key, Hash::kSha256, digests, absl::MakeSpan(signatures))));
    EXPECT_EQ(signatures, std::vector<Signature>(3));
  }
}

// Exits with 0 if it can sign within the limit, having described the pool.
[[noreturn]] void SignWithinLockLimit(rlim_t kib, const SigningOptions& options,
                                      bool waived = false) {
  const rlimit limit = {kib << 10, kib << 10};
  // Root may ignore the limit.
  if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
      (geteuid() == 0 && setuid(65534) != 0)) {
    _exit(2);
  }
  if (waived) AllowUnlockedSecrets();
  const auto engine = SigningEngine::Create(Fastest(), options);
  if (!engine.ok()) {
    std::cerr << engine.status();
    _exit(1);
  }
  const PrivateKey key = RfcKey();
  const Signature signature =
      Sign((*engine)->signer(0), key, SameDigests(100))[99];
  std::cerr << "pool " << (*engine)->stats().pool_capacity << ", scratch "
            << ((*engine)->scratch_locked() ? "locked" : "unlocked");
  _exit(OpenSslAccepts({&key.public_key(), SameDigests(1)[0], signature}) ? 0
                                                                          : 3);
}

TEST(LockLimit, TheDefaultsFitAndTheRestIsExplained) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  using testing::ExitedWithCode;
  const SigningOptions two = {.signers = 2, .fillers = 2};
  EXPECT_EXIT(SignWithinLockLimit(64, two), ExitedWithCode(0),
              "pool [1-9][0-9][0-9], scratch unlocked");
  EXPECT_EXIT(SignWithinLockLimit(0, two), ExitedWithCode(1),
              "ulimit -l.*--allow-unlocked-memory");
  EXPECT_EXIT(SignWithinLockLimit(0, two, true), ExitedWithCode(0),
              "pool 65536");
  EXPECT_EXIT(SignWithinLockLimit(64, {.pool_size = 4096}), ExitedWithCode(1),
              "cannot lock 384 KiB");

  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_max < rlim_t{1} << 20)
    GTEST_SKIP() << "the rest needs a limit of 1 MiB";
  EXPECT_EXIT(SignWithinLockLimit(1024, two), ExitedWithCode(0),
              "pool [1-9][0-9][0-9][0-9], scratch locked");
}

}  // namespace
}  // namespace siglane::test
