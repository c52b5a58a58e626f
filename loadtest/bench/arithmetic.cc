#include "loadtest/bench/arithmetic.h"

#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/obj_mac.h>

#include <vector>

#include "crypto/backends/kernels.h"
#include "crypto/huge_pages.h"

namespace siglane::loadtest {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

class OpenSslCurve : public Contender {
 public:
  explicit OpenSslCurve(std::string_view operation)
      : Contender({}),
        method_(operation == "field_mul"   ? &OpenSslCurve::FieldMul
                : operation == "inversion" ? &OpenSslCurve::Inversion
                : operation == "point_mul" ? &OpenSslCurve::PointMul
                                           : &OpenSslCurve::GeneratorMul) {
    const BIGNUM* prime = EC_GROUP_get0_field(group_.get());
    BN_MONT_CTX_set(montgomery_.get(), prime, context_.get());
    BN_rand_range(element_.get(), prime);
    BN_rand_range(scalar_.get(), EC_GROUP_get0_order(group_.get()));
    GeneratorMul();
    EC_POINT_copy(point_.get(), result_.get());
  }

  void Step() override { ok_ &= (this->*method_)(); }

  absl::Status Check() override {
    return ok_ ? absl::OkStatus() : absl::InternalError("the operation failed");
  }

 private:
  // OpenSSL does not export its P-256 multiplication; this is the generic one.
  bool FieldMul() {
    return BN_mod_mul_montgomery(element_.get(), element_.get(), scalar_.get(),
                                 montgomery_.get(), context_.get()) == 1;
  }

  // Taking x of a Jacobian point is the quickest way to its P-256 inversion.
  bool Inversion() {
    return EC_POINT_get_affine_coordinates(group_.get(), point_.get(),
                                           element_.get(), nullptr,
                                           context_.get()) == 1;
  }

  bool GeneratorMul() {
    return EC_POINT_mul(group_.get(), result_.get(), scalar_.get(), nullptr,
                        nullptr, context_.get()) == 1;
  }

  bool PointMul() {
    return EC_POINT_mul(group_.get(), result_.get(), nullptr, point_.get(),
                        scalar_.get(), context_.get()) == 1;
  }

  bool (OpenSslCurve::* const method_)();
  bool ok_ = true;
  Owned<EC_GROUP> group_{EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1),
                         EC_GROUP_free};
  Owned<BN_CTX> context_{BN_CTX_new(), BN_CTX_free};
  Owned<BN_MONT_CTX> montgomery_{BN_MONT_CTX_new(), BN_MONT_CTX_free};
  Owned<BIGNUM> element_{BN_new(), BN_free};
  Owned<BIGNUM> scalar_{BN_new(), BN_free};
  Owned<EC_POINT> point_{EC_POINT_new(group_.get()), EC_POINT_free};
  Owned<EC_POINT> result_{EC_POINT_new(group_.get()), EC_POINT_free};
};

// Each run feeds on the last one's results.
class OurCurve : public Contender {
 public:
  OurCurve(const Backend& backend, std::string_view operation)
      : Contender({ItemsOf(backend, operation)}),
        kernels_(backend.KernelsFor(kP256, kScalars)),
        narrow_(backend.KernelsFor(kP256, 1)),
        operation_(operation),
        scalars_(kScalars) {
    for (uint64_t i = 0; i < kScalars; ++i) {
      scalars_[i] = Inverse({{i + 1000}}, /*modulo_n=*/true);
      jobs_.push_back({scalars_[i].word, kP256.gx, kP256.gy});
    }
  }

  void Step() override {
    const ec::Arena arena(memory_.bytes());
    if (operation_ == "field_mul") {
      residue_ = kernels_.multiply_repeatedly(residue_, kRounds);
    } else if (operation_ == "inversion") {
      residue_ = Inverse(residue_, /*modulo_n=*/false);
    } else if (operation_ == "generator_mul") {
      kernels_.multiply_generator(absl::MakeSpan(jobs_), arena);
    } else {
      kernels_.multiply_vartime({jobs_.data(), kPoints}, arena);
    }
  }

  absl::Status Check() override {
    return kernels_.is_on_curve_vartime(jobs_[0].x, jobs_[0].y)
               ? absl::OkStatus()
               : absl::InternalError("a product is off the curve");
  }

 private:
  static constexpr size_t kRounds = 256;
  static constexpr size_t kScalars = 256;
  static constexpr size_t kPoints = 64;

  Number Inverse(Number a, bool modulo_n) const {
    narrow_.field_op(FieldOp::kInvert, modulo_n, {&a, 1}, {&a, 1}, {&a, 1});
    return a;
  }

  static size_t ItemsOf(const Backend& backend, std::string_view operation) {
    if (operation == "field_mul") return 4 * backend.lanes() * kRounds;
    if (operation == "inversion") return 1;
    return operation == "generator_mul" ? kScalars : kPoints;
  }

  const Kernels& kernels_;
  const Kernels& narrow_;
  const std::string_view operation_;
  const HugePages memory_ = HugePages::Require(PublicArenaBytes(kP256));
  Number residue_ = kP256.gx;
  std::vector<Number> scalars_;
  std::vector<ec::PointJob> jobs_;
};

}  // namespace

std::unique_ptr<Contender> Arithmetic(const Backend& backend,
                                      std::string_view operation) {
  return std::make_unique<OurCurve>(backend, operation);
}

std::unique_ptr<Contender> OpenSslArithmetic(std::string_view operation) {
  return std::make_unique<OpenSslCurve>(operation);
}

}  // namespace siglane::loadtest
