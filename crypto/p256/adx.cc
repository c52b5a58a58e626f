#include "crypto/p256/prelude.h"

#if defined(__x86_64__)

// AVX2 scans the signing table.
SIGLANE_BEGIN_TARGET("adx,bmi,bmi2,avx2")
#include "crypto/p256/make_kernels.h"
#include "crypto/p256/words_adx.h"

namespace siglane::p256 {

constinit const Kernels kAdxKernels = KernelsOf<Curve<AdxResidue>>::kAll;

}  // namespace siglane::p256
SIGLANE_END_TARGET

#endif
