#include "crypto/isa/portable.h"

#include "crypto/backends/make_kernels.h"

namespace siglane {
SIGLANE_DEFINE_KERNELS(PortableKernels, field::Portable);
}
