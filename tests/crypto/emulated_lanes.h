#pragma once

#include "crypto/backends/kernels.h"

namespace siglane::p256 {

extern const Kernels kEmulatedKernels;

}  // namespace siglane::p256
