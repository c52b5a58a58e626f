#include "crypto/backends/prelude.h"

#if defined(__x86_64__)

// AVX2 scans the secret tables.
SIGLANE_BEGIN_TARGET("adx,bmi,bmi2,avx2")
#include "crypto/backends/make_kernels.h"
#include "crypto/isa/adx.h"
SIGLANE_END_TARGET

namespace siglane {
SIGLANE_DEFINE_KERNELS(AdxKernels, field::Adx);
}

#endif
