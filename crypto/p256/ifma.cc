#include "crypto/p256/prelude.h"

#if defined(__x86_64__)

SIGLANE_BEGIN_TARGET(
    "bmi,bmi2,avx2,avx512f,avx512vl,avx512bw,avx512dq,avx512ifma")
#include "crypto/p256/lanes_ifma.h"
#include "crypto/p256/make_kernels.h"

namespace siglane::p256 {

constinit const Kernels kIfmaKernels = KernelsOf<Curve<IfmaResidue>>::kAll;

}  // namespace siglane::p256
SIGLANE_END_TARGET

#endif
