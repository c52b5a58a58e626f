#include "crypto/backends/prelude.h"

#if defined(__x86_64__)

SIGLANE_BEGIN_TARGET("avx2")
#include "crypto/backends/make_kernels.h"
#include "crypto/field/lanes_29.h"
#include "crypto/isa/avx2.h"
SIGLANE_END_TARGET

namespace siglane {
SIGLANE_DEFINE_KERNELS(Avx2Kernels, field::Lanes29<Avx2Lanes>);
}

#endif
