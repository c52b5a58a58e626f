// The operations below ECDSA, ready to be timed.

#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "crypto/backend.h"

namespace siglane {

struct Primitive {
  const char* name;
  size_t items_per_run;
  std::function<void()> run;
};

// "field_mul", "inversion" (one, shared with nothing), "generator_mul"
// (constant time) and "point_mul" (variable time, no table). The last two end
// in affine coordinates.
std::vector<Primitive> Primitives(const Backend& backend);

}  // namespace siglane
