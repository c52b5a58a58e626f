#include "crypto/x25519/make_kernels.h"

namespace siglane::x25519 {

constinit const Kernels kPortableKernels = kKernelsOf<ScalarWords>;

}  // namespace siglane::x25519
