#include "crypto/backends/prelude.h"

#if defined(__x86_64__)

SIGLANE_BEGIN_TARGET(SIGLANE_IFMA_FEATURES)
#include "crypto/backends/make_kernels.h"
#include "crypto/field/lanes_52.h"
#include "crypto/isa/ifma.h"

namespace siglane::p256 {

template <class Modulus>
using IfmaResidue = Fe52<IfmaLanes, Modulus>;

constinit const Kernels kIfmaKernels =
    KernelsOf<Curve<IfmaResidue>>::With(x25519::kIfmaKernels);

}  // namespace siglane::p256
SIGLANE_END_TARGET

#endif
