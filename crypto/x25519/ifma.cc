#include "crypto/backends/prelude.h"

#if defined(__x86_64__)

SIGLANE_BEGIN_TARGET(SIGLANE_IFMA_FEATURES)
#include "crypto/isa/ifma.h"
#include "crypto/x25519/make_kernels.h"
#include "crypto/x25519/words_lanes.h"

namespace siglane::x25519 {

constinit const Kernels kIfmaKernels = kKernelsOf<LaneWords<IfmaLanes>>;

}  // namespace siglane::x25519
SIGLANE_END_TARGET

#endif
