#if defined(__aarch64__)

#include "crypto/isa/arm64.h"

#include "crypto/backends/make_kernels.h"

namespace siglane {
SIGLANE_DEFINE_KERNELS(Arm64Kernels, field::WithCarryChains<field::Arm64Words>);
}

#endif
