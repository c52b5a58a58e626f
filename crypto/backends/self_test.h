#pragma once

#include "absl/status/status.h"
#include "crypto/backend.h"

namespace siglane {

// Runs each of the back end's serving paths, in every lane, on a known answer.
// INTERNAL, naming the step, if one is wrong. It locks no memory.
absl::Status SelfTest(const Backend& backend, const Curve& curve);

}  // namespace siglane
