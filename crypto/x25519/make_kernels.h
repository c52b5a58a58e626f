// Instantiates X25519 for one back end. Include it after
// crypto/backends/prelude.h, inside the back end's target region.

#pragma once

#include "crypto/x25519/base_mul.h"
#include "crypto/x25519/kernels.h"
#include "crypto/x25519/ladder.h"

namespace siglane::x25519 {
namespace {

template <class W>
constexpr Kernels kKernelsOf = {.multiply_points = MultiplyPoints<W>,
                                .multiply_base = MultiplyBase<W>};

}  // namespace
}  // namespace siglane::x25519
