// Gueron and Krasnov's comparison: the server's own one-lane code for P-256,
// compiled with and without the shortcut that their friendly prime allows.

#include <openssl/ec.h>
#include <openssl/obj_mac.h>

#include <algorithm>
#include <memory>
#include <random>
#include <vector>

#include "base/status_macros.h"
#include "crypto/curves/p256.h"
#include "crypto/huge_pages.h"
#include "crypto/key_file/openssl.h"
#include "loadtest/papers/carry_chains.h"
#include "loadtest/papers/comparisons.h"
#include "loadtest/papers/gmp_numbers.h"

#if defined(SIGLANE_BEGIN_CARRY_CHAINS)
SIGLANE_BEGIN_CARRY_CHAINS
#include "crypto/backends/make_kernels.h"
#include "loadtest/papers/powers.h"

namespace siglane::papers {
namespace {

// Word-by-word Montgomery reduction as any odd modulus needs it: a product to
// find the multiple, and four more to add it.
struct WithoutShortcut : CarryChains {
  template <class M>
  [[gnu::always_inline]] static uint64_t ClearLowestWord(uint64_t* t) {
    constexpr uint64_t kFactor = NegatedInverse(M::kValue.word[0]);
    return AddProduct(t, M::kValue, t[0] * Opaque(kFactor));
  }
};

using Jobs = absl::Span<ec::PointJob>;

template <class Words>
struct Operations {
  using C = ec::CurveOver<kP256, field::WithCarryChains<Words>>;
  using F = typename C::Field;

  static size_t TimesG(Jobs jobs, ec::Arena arena) {
    return ec::WeierstrassKernels<C>::MultiplyGenerator(jobs, arena);
  }

  static size_t TimesP(Jobs jobs, ec::Arena arena) {
    return ec::MultiplyPoints<C>(jobs, arena);
  }

  // Each job is (X, Y) and the scalar Z, in Montgomery form. As in the paper,
  // each has an inversion of its own: Z^(p - 2).
  static size_t ToAffine(Jobs jobs, ec::Arena) {
    for (ec::PointJob& job : jobs) {
      const F z = F::Broadcast(C::Int::FromWords({job.scalar, 4}));
      const F ones_30 = PowerOfOnes(z, 30);
      const F ones_32 = Square(Square(ones_30) * z) * z;
      F inverse = SquareRepeatedly(ones_32, 32) * z;
      inverse = SquareRepeatedly(inverse, 128) * ones_32;
      inverse = SquareRepeatedly(inverse, 32) * ones_32;
      inverse = SquareRepeatedly(inverse, 30) * ones_30;
      inverse = SquareRepeatedly(inverse, 2) * z;
      const auto point = ec::LoadPoint<F>([&](size_t) -> auto& { return job; });
      const F squared = Square(inverse);
      CopyWords((point.x * squared).value, job.x);
      CopyWords((point.y * squared * inverse).value, job.y);
    }
    return 0;
  }
};

}  // namespace
}  // namespace siglane::papers
SIGLANE_END_CARRY_CHAINS

namespace siglane::papers {
namespace {

using key_file::Owned;
using Kernel = size_t (*)(Jobs, ec::Arena);
using Answer = std::pair<mpz_class, mpz_class>;

constexpr size_t kBatch = 64;
// The point P, which also serves as X and Y.
constexpr const Curve::Example& kPoint = kP256.example;

Answer OpenSslMultiple(const Number& k) {
  const Owned<EC_GROUP, EC_GROUP_free> group(
      EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1));
  const Owned<EC_POINT, EC_POINT_free> point(EC_POINT_new(group.get()));
  const Owned<BIGNUM, BN_free> scalar(BN_lebin2bn(
      reinterpret_cast<const uint8_t*>(k.word), sizeof(k), nullptr));
  uint8_t bytes[65] = {};
  EC_POINT_mul(group.get(), point.get(), scalar.get(), nullptr, nullptr,
               nullptr);
  EC_POINT_point2oct(group.get(), point.get(), POINT_CONVERSION_UNCOMPRESSED,
                     bytes, sizeof(bytes), nullptr);
  return {ToGmp(kP256.Read(bytes + 1)), ToGmp(kP256.Read(bytes + 33))};
}

Answer MultipleOfPoint(const Number& k) {
  const mpz_class whole = ToGmp(k) * ToGmp(kPoint.secret) % ToGmp(kP256.n);
  Number scalar = {};
  mpz_export(scalar.word, nullptr, -1, 8, 0, 0, whole.get_mpz_t());
  return OpenSslMultiple(scalar);
}

Answer AffineByGmp(const Number& z) {
  const mpz_class p = ToGmp(kP256.p);
  const mpz_class inverse = PowerModulo(ToGmp(z), p - 2, p) << 256;
  return {ToGmp(kPoint.x) * inverse * inverse % p,
          ToGmp(kPoint.y) * inverse * inverse * inverse % p};
}

absl::Status Compare(const Report& report, const char* title, Kernel with,
                     Kernel without, Answer (*answer)(const Number&)) {
  std::mt19937_64 random(256);
  std::vector<Number> scalars(kBatch);
  std::vector<Answer> answers(kBatch);
  for (size_t i = 0; i < kBatch; ++i) {
    do {
      std::generate_n(scalars[i].word, kP256.words(), std::ref(random));
    } while (!kP256.IsScalar(scalars[i].word));
    answers[i] = answer(scalars[i]);
  }
  const HugePages memory = HugePages::Require(PublicArenaBytes(kP256));
  std::vector<ec::PointJob> jobs(kBatch);
  const auto contender = [&](Kernel kernel) {
    const auto step = [&, kernel] {
      for (size_t i = 0; i < kBatch; ++i) {
        jobs[i] = {scalars[i].word, kPoint.x, kPoint.y};
      }
      kernel(absl::MakeSpan(jobs), ec::Arena(memory.bytes()));
    };
    return std::make_unique<CheckedWork>(kBatch, step, [&] {
      return std::ranges::equal(answers, jobs, {}, {}, [](const auto& job) {
        return Answer(ToGmp(job.x), ToGmp(job.y));
      });
    });
  };
  loadtest::Race race;
  race.Add("with the shortcut", contender(with));
  race.Add("without", contender(without));
  return report.Run(title, race);
}

}  // namespace
}  // namespace siglane::papers
#endif

namespace siglane::papers {

absl::Status CompareShortcut([[maybe_unused]] const Report& report) {
#if defined(SIGLANE_BEGIN_CARRY_CHAINS)
  if (CpuRunsCarryChains()) {
    using With = Operations<CarryChains>;
    using Without = Operations<WithoutShortcut>;
    RETURN_IF_ERROR(Compare(report, "Gueron and Krasnov: k G on P-256",
                            With::TimesG, Without::TimesG, OpenSslMultiple));
    RETURN_IF_ERROR(Compare(report, "Gueron and Krasnov: k P", With::TimesP,
                            Without::TimesP, MultipleOfPoint));
    return Compare(report, "Gueron and Krasnov: a conversion to affine",
                   With::ToAffine, Without::ToAffine, AffineByGmp);
  }
#endif
  Report::Skip("Gueron and Krasnov", kNoCarryChains);
  return absl::OkStatus();
}

}  // namespace siglane::papers
