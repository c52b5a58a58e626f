#include "crypto/backends/prelude.h"

#if defined(__x86_64__)

SIGLANE_BEGIN_TARGET(SIGLANE_ADX_FEATURES)
#include "crypto/backends/make_kernels.h"
#include "crypto/isa/adx.h"

namespace siglane::p256 {

constinit const Kernels kAdxKernels =
    KernelsOf<Curve<AdxResidue>>::With(x25519::kAdxKernels);

}  // namespace siglane::p256
SIGLANE_END_TARGET

#endif
