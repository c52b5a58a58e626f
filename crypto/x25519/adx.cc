#include "crypto/backends/prelude.h"

#if defined(__x86_64__)

// The portable field, with MULX.
SIGLANE_BEGIN_TARGET(SIGLANE_ADX_FEATURES)
#include "crypto/x25519/make_kernels.h"

namespace siglane::x25519 {

constinit const Kernels kAdxKernels = kKernelsOf<ScalarWords>;

}  // namespace siglane::x25519
SIGLANE_END_TARGET

#endif
