#pragma once

#include "crypto/p256/kernels.h"

namespace siglane::p256 {

extern const Kernels kEmulatedKernels;

}  // namespace siglane::p256
