#include "crypto/prelude.h"

#if defined(__x86_64__)

SIGLANE_BEGIN_TARGET(SIGLANE_ADX_FEATURES)
#include "crypto/p256/make_kernels.h"
#include "crypto/p256/words_adx.h"

namespace siglane::p256 {

constinit const Kernels kAdxKernels =
    KernelsOf<Curve<AdxResidue>>::With(x25519::kAdxKernels);

}  // namespace siglane::p256
SIGLANE_END_TARGET

#endif
