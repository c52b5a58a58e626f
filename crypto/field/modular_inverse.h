#pragma once

#include "crypto/field/integer.h"

namespace siglane {

// 1/a mod m in constant time, for an odd prime m and a < m. 0 gives 0.
Int256 ModularInverse(const Int256& a, const Int256& m);

}  // namespace siglane
