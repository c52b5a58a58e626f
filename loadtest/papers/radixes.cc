// The comparison of Burkhard and others: X25519 public keys from one ladder,
// over each field.

#include <gmp.h>
#include <openssl/evp.h>

#include <algorithm>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "base/status_macros.h"
#include "crypto/backends/table.h"
#include "crypto/curves/x25519.h"
#include "crypto/huge_pages.h"
#include "crypto/key_file/openssl.h"
#include "loadtest/papers/comparisons.h"
#include "loadtest/papers/radix_fields.h"
#include "loadtest/papers/radix_vectors.h"

namespace siglane::papers {
namespace {

using Int = Integer<4>;
constexpr Int kP = {{~0UL - 18, ~0UL, ~0UL, ~0UL >> 1}};

// With GMP's functions on bare limbs, which allocate nothing, and its general
// division. Values are below p.
struct GmpLimbs {
  static GmpLimbs Of(uint64_t small) { return {{{small}}}; }

  template <size_t N>
  static GmpLimbs Remainder(const Integer<N>& whole) {
    GmpLimbs rest;
    mp_limb_t quotient[N - 3];
    mpn_tdiv_qr(quotient, rest.value.word, 0, whole.word, N, kP.word, 4);
    return rest;
  }

  GmpLimbs operator*(const GmpLimbs& b) const {
    Integer<8> whole;
    mpn_mul_n(whole.word, value.word, b.value.word, 4);
    return Remainder(whole);
  }

  GmpLimbs operator*(uint32_t small) const {
    Integer<5> whole;
    whole.word[4] = mpn_mul_1(whole.word, value.word, 4, small);
    return Remainder(whole);
  }

  GmpLimbs operator+(const GmpLimbs& b) const {
    GmpLimbs sum;
    mpn_add_n(sum.value.word, value.word, b.value.word, 4);
    return sum - GmpLimbs{kP};
  }

  GmpLimbs operator-(const GmpLimbs& b) const {
    GmpLimbs difference;
    mp_limb_t* words = difference.value.word;
    mpn_cnd_add_n(mpn_sub_n(words, value.word, b.value.word, 4), words, words,
                  kP.word, 4);
    return difference;
  }

  void SwapIf(uint64_t mask, GmpLimbs& other) {
    mpn_cnd_swap(mask, value.word, other.value.word, 4);
  }

  Int Value() const { return value; }

  Int value;
};

GmpLimbs Square(const GmpLimbs& a) {
  Integer<8> whole;
  mpn_sqr(whole.word, a.value.word, 4);
  return GmpLimbs::Remainder(whole);
}

// Clamped secrets, and their public keys according to OpenSSL.
struct KeyPairs {
  static constexpr size_t kCount = 64;

  KeyPairs() {
    std::mt19937_64 random(25519);
    for (size_t i = 0; i < kCount; ++i) {
      secrets[i] = {{random() << 3, random(), random(),
                     random() >> 2 | uint64_t{1} << 62}};
      const key_file::Owned<EVP_PKEY, EVP_PKEY_free> key(
          EVP_PKEY_new_raw_private_key(
              EVP_PKEY_X25519, nullptr,
              reinterpret_cast<const uint8_t*>(secrets[i].word), sizeof(Int)));
      size_t size = sizeof(Int);
      EVP_PKEY_get_raw_public_key(
          key.get(), reinterpret_cast<uint8_t*>(keys[i].word), &size);
    }
  }

  Int secrets[kCount];
  Int keys[kCount] = {};
};

class OneAtATime : public loadtest::Contender {
 public:
  using Kernel = Int (*)(const Int& secret);

  OneAtATime(const KeyPairs& pairs, Kernel kernel)
      : Contender({}), pairs_(pairs), kernel_(kernel) {}

  void Step() override {
    const size_t i = steps_++ % KeyPairs::kCount;
    Expect(ReduceOnce(kernel_(pairs_.secrets[i]), kP) == pairs_.keys[i],
           "a key differs from OpenSSL's");
  }

 private:
  const KeyPairs& pairs_;
  const Kernel kernel_;
  size_t steps_ = 0;
};

}  // namespace

absl::Status CompareRadixes(const Report& report) {
  const KeyPairs pairs;
  loadtest::Race race;
  const auto add = [&](const char* name, OneAtATime::Kernel kernel) {
    race.Add(name, std::make_unique<OneAtATime>(pairs, kernel));
  };
  add("radix 2^51", PublicKeyIn<PlainLimbs<5>>);
  add("radix 2^25.5", PublicKeyIn<PlainLimbs<10>>);
  add("radix 2^17", PublicKeyIn<PlainLimbs<15>>);
  bool vectorised = false;
#if defined(__x86_64__)
  vectorised = CpuRunsAvx2();
  if (vectorised) {
    add("radix 2^51, vectorised", VectorisedPublicKey<5>);
    add("radix 2^25.5, vectorised", VectorisedPublicKey<10>);
    add("radix 2^17, vectorised", VectorisedPublicKey<15>);
  }
#endif
  if (!vectorised) Report::Skip("Vectorised radixes", "this CPU has no AVX2");
  add("GMP", PublicKeyIn<GmpLimbs>);

  // The server's ladder, whose vectors hold one limb of several keys.
  ASSIGN_OR_RETURN(const Backend* backend, Backend::Select());
  const Kernels& kernels = backend->KernelsFor(kX25519, KeyPairs::kCount);
  const HugePages memory = HugePages::Require(Backend::kMaxNonceScratch);
  std::vector<ec::PointJob> jobs(KeyPairs::kCount);
  const auto step = [&] {
    for (size_t i = 0; i < jobs.size(); ++i) {
      jobs[i] = {pairs.secrets[i].word, {{9}}};
    }
    kernels.multiply_points(absl::MakeSpan(jobs), ec::Arena(memory.bytes()));
  };
  race.Add("the server's ladder, on " + std::string(backend->name()),
           std::make_unique<CheckedWork>(jobs.size(), step, [&] {
             return std::ranges::equal(
                 pairs.keys, jobs, {}, {},
                 [](const ec::PointJob& job) { return Resize<Int>(job.x); });
           }));
  return report.Run("Burkhard and others: an X25519 public key", race);
}

}  // namespace siglane::papers
