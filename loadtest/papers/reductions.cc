// Adalier's comparison: a product mod P-256's p, with three reductions. They
// share the 512-bit product and the carry chains, and all take constant time.

#include <array>
#include <memory>
#include <vector>

#include "crypto/curves/p256.h"
#include "loadtest/papers/carry_chains.h"
#include "loadtest/papers/comparisons.h"
#include "loadtest/papers/gmp_numbers.h"

#if defined(SIGLANE_BEGIN_CARRY_CHAINS)
SIGLANE_BEGIN_CARRY_CHAINS
namespace siglane::papers {
namespace {

using W = CarryChains;

struct Prime {
  using Int = Integer<4>;
  static constexpr int kBits = 256;
  static constexpr Int kValue = Resize<Int>(kP256.p);
};
using Int = Prime::Int;
constexpr const Int& kP = Prime::kValue;

// Those 32-bit halves of t's words, from the top down. 0 stands for zeros.
template <int... kWhich>
[[gnu::always_inline]] inline Int Halves(const Integer<8>& t) {
  const uint32_t half[] = {static_cast<uint32_t>(
      kWhich == 0 ? 0 : t.word[kWhich / 2] >> kWhich % 2 * 32)...};
  return {{uint64_t{half[6]} << 32 | half[7], uint64_t{half[4]} << 32 | half[5],
           uint64_t{half[2]} << 32 | half[3],
           uint64_t{half[0]} << 32 | half[1]}};
}

// Solinas's sum for this prime, as in the paper's algorithm 5.
[[gnu::always_inline]] inline Int Solinas(const Integer<8>& t) {
  // 5p keeps the sum positive. Carries come as masks, which are -1.
  static constexpr Int kFiveP = Resize<Int>(HexNumber(
      "fffffffb00000005000000000000000000000004fffffffffffffffffffffffb"));
  Int sum = Halves<15, 14, 13, 12, 11, 0, 0, 0>(t);
  uint64_t top = -W::Add(sum, Halves<0, 15, 14, 13, 12, 0, 0, 0>(t));
  top = 2 * top + 4 - W::Add(sum, Int(sum));
  top -= W::Add(sum, kFiveP);
  top -= W::Add(sum, Resize<Int>(t));
  top -= W::Add(sum, Halves<15, 14, 0, 0, 0, 10, 9, 8>(t));
  top -= W::Add(sum, Halves<8, 13, 15, 14, 13, 11, 10, 9>(t));
  top += W::Subtract(sum, Halves<10, 8, 0, 0, 0, 13, 12, 11>(t));
  top += W::Subtract(sum, Halves<11, 9, 0, 0, 15, 14, 13, 12>(t));
  top += W::Subtract(sum, Halves<12, 0, 10, 9, 8, 15, 14, 13>(t));
  top += W::Subtract(sum, Halves<13, 0, 11, 10, 9, 0, 15, 14>(t));
  // 2^256 - p.
  static constexpr Int kWrap = Resize<Int>(
      HexNumber("fffffffeffffffffffffffffffffffff000000000000000000000001"));
  const uint64_t carry = W::AddProduct(sum.word, kWrap, top);
  W::ReduceOnce(sum, -carry, kP);
  return sum;
}

// The quotient is estimated from the top five words, and is at most 2 short.
[[gnu::always_inline]] inline Int Barrett(const Integer<8>& t) {
  // 2^512/p - 2^256.
  static constexpr Int kReciprocal = Resize<Int>(
      HexNumber("fffffffffffffffefffffffefffffffeffffffff0000000000000003"));
  const Int high = {{t.word[4], t.word[5], t.word[6], t.word[7]}};
  const Integer<8> scaled = field::WholeProduct<W>(high, kReciprocal);
  Int quotient = {
      {scaled.word[4], scaled.word[5], scaled.word[6], scaled.word[7]}};
  W::Add(quotient, high);
  W::Add(quotient, {{scaled.word[3] + t.word[3] < t.word[3]}});

  // Five words of the remainder are enough, and p's third word is zero.
  uint64_t taken[5];
  taken[4] = W::SetProduct(taken, quotient, kP.word[0]);
  W::AddProduct(taken + 1, quotient, kP.word[1]);
  const Uint128 last =
      (Uint128{taken[4]} << 64 | taken[3]) +
      (Uint128{quotient.word[1]} << 64 | quotient.word[0]) * kP.word[3];
  Int rest = Resize<Int>(t);
  uint64_t top = t.word[4] - static_cast<uint64_t>(last >> 64);
  top += W::Subtract(
      rest, {{taken[0], taken[1], taken[2], static_cast<uint64_t>(last)}});
  const uint64_t over = ~MaskIfZero(top);
  top += W::Subtract(rest, field::ModulusIf<Prime>(over));
  W::ReduceOnce(rest, -top, kP);
  return rest;
}

// The server's own, which also divides by 2^256.
[[gnu::always_inline]] inline Int Montgomery(const Integer<8>& t) {
  return field::MontgomeryReduce<W, Prime>(t).value;
}

// Independent, so that the CPU overlaps them as it does in a curve's formulas.
using Chains = std::array<Int, 4>;

template <auto kReduce>
void MultiplyChains(Chains& chains, const Int& factor, size_t times) {
  for (size_t i = 0; i < times * chains.size(); ++i) {
    Int& value = chains[i % chains.size()];
    const Int product = kReduce(field::WholeProduct<W>(value, factor));
    CopyWords(product, value);
  }
}

}  // namespace
}  // namespace siglane::papers
SIGLANE_END_CARRY_CHAINS

namespace siglane::papers {
namespace {

class Multiplying : public loadtest::Contender {
 public:
  using Kernel = void (*)(Chains&, const Int&, size_t);

  // Each product is divided by 2^shift.
  Multiplying(Kernel kernel, int shift)
      : Contender({kTimes * Chains().size()}),
        kernel_(kernel),
        scale_(PowerModulo(mpz_class(1) << shift, p_ - 2, p_)) {
    // Random products seldom take the last corrections, so these are checked.
    std::vector<Int> edges = {{}};
    for (size_t bit = 0; bit < 256; bit += 32) {
      Int power = {}, less;
      power.word[bit / 64] = uint64_t{1} << bit % 64;
      SubBorrow(kP, power, less);
      edges.insert(edges.end(), {power, less});
    }
    for (const Int& a : edges) {
      for (const Int& b : edges) {
        Chains product = {a};
        kernel_(product, b, 1);
        Expect(ToGmp(product[0]) == ToGmp(a) * ToGmp(b) * scale_ % p_, kWrong);
      }
    }
  }

  void Prepare(size_t items) override {
    factor_ = PowerModulo(ToGmp(kFactor) * scale_, items / chains_.size(), p_);
    before_ = chains_;
  }

  void Step() override { kernel_(chains_, kFactor, kTimes); }

  void Check() override {
    for (size_t i = 0; i < chains_.size(); ++i) {
      Expect(ToGmp(chains_[i]) == ToGmp(before_[i]) * factor_ % p_, kWrong);
    }
  }

 private:
  static constexpr size_t kTimes = 256;
  static constexpr Int kFactor = Resize<Int>(kP256.b);
  static constexpr char kWrong[] = "a product differs from GMP's";

  const Kernel kernel_;
  const mpz_class p_ = ToGmp(kP);
  const mpz_class scale_;
  Chains chains_ = {Resize<Int>(kP256.gx), Resize<Int>(kP256.gy),
                    Resize<Int>(kP256.example.x), Resize<Int>(kP256.example.y)};
  Chains before_;
  mpz_class factor_;  // Of the whole turn.
};

}  // namespace
}  // namespace siglane::papers
#endif

namespace siglane::papers {

absl::Status CompareReductions([[maybe_unused]] const Report& report) {
  constexpr char kTitle[] = "Adalier: a product mod p on P-256";
#if defined(SIGLANE_BEGIN_CARRY_CHAINS)
  if (CpuRunsCarryChains()) {
    loadtest::Race race;
    race.Add("Solinas",
             std::make_unique<Multiplying>(MultiplyChains<Solinas>, 0));
    race.Add("Barrett",
             std::make_unique<Multiplying>(MultiplyChains<Barrett>, 0));
    race.Add("Montgomery",
             std::make_unique<Multiplying>(MultiplyChains<Montgomery>, 256));
    return report.Run(kTitle, race);
  }
#endif
  Report::Skip(kTitle, kNoCarryChains);
  return absl::OkStatus();
}

}  // namespace siglane::papers
