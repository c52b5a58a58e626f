#pragma once

#include <gtest/gtest.h>

#include <ostream>
#include <string>
#include <vector>

#include "crypto/backend.h"
#include "tests/crypto/oracle.h"
#include "tests/crypto/tested_backends.h"

namespace siglane::test {

struct Target {
  const Curve* curve;
  std::string backend;
};
std::ostream& operator<<(std::ostream& out, const Target& target);
std::vector<Target> EveryBackendOn(const Curve& curve);
// Binary curves have only two fields: the portable one, and that of all others.
std::vector<Target> EveryBinaryTarget();

// One suite over every back end and every prime curve. One that the CPU
// lacks is reported as skipped.
class BackendTest : public testing::TestWithParam<Target>, public Oracle {
 protected:
  BackendTest() : Oracle(*GetParam().curve) {}
  void SetUp() override;

  const Backend& backend() const { return *backend_; }
  // The kernels that do the bulk of a batch.
  const Kernels& kernels() const { return backend_->KernelsFor(curve_, 64); }

 private:
  const Backend* backend_ = TestedBackend(GetParam().backend);
};

#define SIGLANE_ON_CURVE(name, suite)                              \
  INSTANTIATE_TEST_SUITE_P(                                        \
      On##name, suite, testing::ValuesIn(EveryBackendOn(k##name)), \
      [](const auto& named) { return named.param.backend; })

#define SIGLANE_ON_BINARY_CURVES(suite)                               \
  INSTANTIATE_TEST_SUITE_P(                                           \
      OnBinary, suite, testing::ValuesIn(EveryBinaryTarget()),        \
      [](const auto& named) {                                         \
        return named.param.curve->name + ("_" + named.param.backend); \
      })
#define SIGLANE_ON_ECDSA_CURVES(suite) \
  SIGLANE_ON_CURVE(P256, suite);       \
  SIGLANE_ON_CURVE(P384, suite);       \
  SIGLANE_ON_CURVE(P521, suite)
#define SIGLANE_ON_EVERY_BACKEND(suite) \
  SIGLANE_ON_ECDSA_CURVES(suite);       \
  SIGLANE_ON_CURVE(Sm2, suite)

}  // namespace siglane::test
