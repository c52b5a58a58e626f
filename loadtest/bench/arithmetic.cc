#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/obj_mac.h>

#include <array>
#include <vector>

#include "crypto/backends/kernels.h"
#include "crypto/huge_pages.h"
#include "crypto/key_file/openssl.h"
#include "loadtest/bench/contenders.h"

namespace siglane::loadtest {
namespace {

using key_file::Owned;

class OpenSslCurve : public Contender {
 public:
  explicit OpenSslCurve(CurveOp op) : Contender({}), op_(op) {
    const BIGNUM* prime = EC_GROUP_get0_field(group_.get());
    BN_MONT_CTX_set(montgomery_.get(), prime, context_.get());
    BN_rand_range(element_.get(), prime);
    BN_rand_range(scalar_.get(), EC_GROUP_get0_order(group_.get()));
    Run(CurveOp::kGeneratorMul);
    EC_POINT_copy(point_.get(), result_.get());
  }

  void Step() override { Expect(Run(op_) == 1, "the operation failed"); }

 private:
  int Run(CurveOp op) {
    // OpenSSL does not export its P-256 multiplication; this one is generic.
    if (op == CurveOp::kFieldMul) {
      return BN_mod_mul_montgomery(element_.get(), element_.get(),
                                   scalar_.get(), montgomery_.get(),
                                   context_.get());
    }
    // Taking x of a Jacobian point is the quickest way to its P-256 inversion.
    if (op == CurveOp::kInversion) {
      return EC_POINT_get_affine_coordinates(
          group_.get(), point_.get(), element_.get(), nullptr, context_.get());
    }
    if (op == CurveOp::kGeneratorMul) {
      return EC_POINT_mul(group_.get(), result_.get(), scalar_.get(), nullptr,
                          nullptr, context_.get());
    }
    return EC_POINT_mul(group_.get(), result_.get(), nullptr, point_.get(),
                        scalar_.get(), context_.get());
  }

  const CurveOp op_;
  Owned<EC_GROUP, EC_GROUP_free> group_{
      EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1)};
  Owned<BN_CTX, BN_CTX_free> context_{BN_CTX_new()};
  Owned<BN_MONT_CTX, BN_MONT_CTX_free> montgomery_{BN_MONT_CTX_new()};
  Owned<BIGNUM, BN_free> element_{BN_new()};
  Owned<BIGNUM, BN_free> scalar_{BN_new()};
  Owned<EC_POINT, EC_POINT_free> point_{EC_POINT_new(group_.get())};
  Owned<EC_POINT, EC_POINT_free> result_{EC_POINT_new(group_.get())};
};

// Each run feeds on the last one's results.
class OurCurve : public Contender {
 public:
  OurCurve(const Backend& backend, CurveOp op)
      : Contender({ItemsOf(backend, op)}),
        kernels_(backend.KernelsFor(kP256, kScalars)),
        op_(op) {
    for (uint64_t i = 0; i < kScalars; ++i) {
      scalars_[i] = kernels_.invert({{i + 1000}});
      jobs_.push_back({scalars_[i].word, kP256.gx, kP256.gy});
    }
  }

  void Step() override {
    const ec::Arena arena(memory_.bytes());
    if (op_ == CurveOp::kFieldMul) {
      residue_ = kernels_.multiply_repeatedly(residue_, kRounds);
    } else if (op_ == CurveOp::kInversion) {
      residue_ = kernels_.invert(residue_);
    } else if (op_ == CurveOp::kGeneratorMul) {
      kernels_.multiply_generator(absl::MakeSpan(jobs_), arena);
    } else {
      kernels_.multiply_vartime({jobs_.data(), kPoints}, arena);
    }
  }

  void Check() override {
    Expect(kernels_.is_on_curve_vartime(jobs_[0].x, jobs_[0].y),
           "a product is off the curve");
  }

 private:
  static constexpr size_t kRounds = 256;
  static constexpr size_t kScalars = 256;
  static constexpr size_t kPoints = 64;

  static size_t ItemsOf(const Backend& backend, CurveOp op) {
    if (op == CurveOp::kFieldMul) return 4 * backend.lanes() * kRounds;
    if (op == CurveOp::kInversion) return 1;
    return op == CurveOp::kGeneratorMul ? kScalars : kPoints;
  }

  const Kernels& kernels_;
  const CurveOp op_;
  const HugePages memory_ = HugePages::Require(PublicArenaBytes(kP256));
  Number residue_ = kP256.gx;
  std::array<Number, kScalars> scalars_;
  std::vector<ec::PointJob> jobs_;
};

}  // namespace

std::unique_ptr<Contender> Arithmetic(const Backend& backend, CurveOp op) {
  return std::make_unique<OurCurve>(backend, op);
}

std::unique_ptr<Contender> OpenSslArithmetic(CurveOp op) {
  return std::make_unique<OpenSslCurve>(op);
}

}  // namespace siglane::loadtest
