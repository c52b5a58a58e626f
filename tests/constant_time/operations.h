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
  std::function<void(absl::Span<const Int256>)> load;
  // Once after each load. False if an item failed.
  std::function<bool()> run;
};

// They share their memory, so one is loaded and run at a time.
std::vector<Operation> OperationsOn(const Backend& backend, size_t batch);

// In [1, n - 1], and below 2^bits.
Int256 RandomSecret(std::mt19937_64& random, int bits = 256);

}  // namespace siglane::test
