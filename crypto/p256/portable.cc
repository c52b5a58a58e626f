#include "crypto/p256/make_kernels.h"
#include "crypto/p256/words_portable.h"

namespace siglane::p256 {

constinit const Kernels kPortableKernels =
    KernelsOf<Curve<PortableResidue>>::With(x25519::kPortableKernels);

}  // namespace siglane::p256
