#include "crypto/prelude.h"

#if defined(__x86_64__)

SIGLANE_BEGIN_TARGET(SIGLANE_IFMA_FEATURES)
#include "crypto/lanes/ifma.h"
#include "crypto/p256/field_5x52.h"
#include "crypto/p256/make_kernels.h"

namespace siglane::p256 {

template <class Modulus>
using IfmaResidue = Fe52<IfmaLanes, Modulus>;

constinit const Kernels kIfmaKernels =
    KernelsOf<Curve<IfmaResidue>>::With(x25519::kIfmaKernels);

}  // namespace siglane::p256
SIGLANE_END_TARGET

#endif
