#include "loadtest/bench/arithmetic.h"

#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/obj_mac.h>

#include <functional>
#include <utility>

#include "crypto/primitives.h"

namespace siglane::loadtest {
namespace {

class Operation : public Contender {
 public:
  // `run` says whether it succeeded.
  Operation(size_t items, std::function<bool()> run)
      : Contender({items}), run_(std::move(run)) {}

  void Step() override { ok_ &= run_(); }

  absl::Status Check() override {
    return ok_ ? absl::OkStatus() : absl::InternalError("the operation failed");
  }

 private:
  std::function<bool()> run_;
  bool ok_ = true;
};

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

class OpenSslCurve {
 public:
  OpenSslCurve() {
    const BIGNUM* prime = EC_GROUP_get0_field(group_.get());
    BN_MONT_CTX_set(montgomery_.get(), prime, context_.get());
    BN_rand_range(element_.get(), prime);
    BN_rand_range(scalar_.get(), EC_GROUP_get0_order(group_.get()));
    GeneratorMul();
    EC_POINT_copy(point_.get(), result_.get());
  }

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

 private:
  Owned<EC_GROUP> group_{EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1),
                         EC_GROUP_free};
  Owned<BN_CTX> context_{BN_CTX_new(), BN_CTX_free};
  Owned<BN_MONT_CTX> montgomery_{BN_MONT_CTX_new(), BN_MONT_CTX_free};
  Owned<BIGNUM> element_{BN_new(), BN_free};
  Owned<BIGNUM> scalar_{BN_new(), BN_free};
  Owned<EC_POINT> point_{EC_POINT_new(group_.get()), EC_POINT_free};
  Owned<EC_POINT> result_{EC_POINT_new(group_.get()), EC_POINT_free};
};

}  // namespace

std::unique_ptr<Contender> Arithmetic(const Backend& backend,
                                      std::string_view operation) {
  for (Primitive& primitive : Primitives(backend)) {
    if (primitive.name != operation) continue;
    return std::make_unique<Operation>(primitive.items_per_run,
                                       [run = std::move(primitive.run)] {
                                         run();
                                         return true;
                                       });
  }
  return std::make_unique<Operation>(1, [] { return false; });
}

std::unique_ptr<Contender> OpenSslArithmetic(std::string_view operation) {
  const auto method = operation == "field_mul"   ? &OpenSslCurve::FieldMul
                      : operation == "inversion" ? &OpenSslCurve::Inversion
                      : operation == "point_mul" ? &OpenSslCurve::PointMul
                                                 : &OpenSslCurve::GeneratorMul;
  return std::make_unique<Operation>(
      1, [curve = std::make_shared<OpenSslCurve>(), method] {
        return std::invoke(method, *curve);
      });
}

}  // namespace siglane::loadtest
