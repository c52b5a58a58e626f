#pragma once

#include <gtest/gtest.h>

#include <string>

#include "crypto/backend.h"

namespace siglane::test {

// One suite over every back end. One that the CPU lacks is reported as skipped.
class BackendTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  const Backend& backend() const { return *backend_; }
  // The kernels that do the bulk of a batch.
  const p256::Kernels& kernels() const { return backend_->KernelsFor(2); }

 private:
  const Backend* backend_ = nullptr;
};

#define SIGLANE_ON_EVERY_BACKEND(suite)                                        \
  INSTANTIATE_TEST_SUITE_P(                                                    \
      On, suite, testing::Values("portable", "adx", "ifma", "emulated_lanes"), \
      [](const auto& named) { return named.param; })

}  // namespace siglane::test
