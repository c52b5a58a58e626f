#include "crypto/isa/portable.h"

#include "crypto/backends/make_kernels.h"

namespace siglane::p256 {

constinit const Kernels kPortableKernels =
    KernelsOf<Curve<PortableResidue>>::With(x25519::kPortableKernels);

}  // namespace siglane::p256
