// Each thing that the core does with secrets, set up to be repeated with other
// secrets and with nothing else changed, not even an address.

#pragma once

#include <cstddef>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "crypto/backend.h"

namespace siglane::test {

struct Operation {
  std::string name;
  // Takes a secret in [1, n - 1] for each item of the batch.
  std::function<void(absl::Span<const Number>)> load;
  // Once after each load. False if an item failed.
  std::function<bool()> run;
};

// Those of X25519 come with P-256's. They share their memory, so one is loaded
// and run at a time.
std::vector<Operation> OperationsOn(const Backend& backend, const Curve& curve,
                                    size_t batch);

// In [1, n - 1], and below 2^bits.
Number RandomSecret(const Curve& curve, std::mt19937_64& random, size_t bits);

}  // namespace siglane::test
