#include "crypto/backends/prelude.h"

#if defined(__x86_64__)

SIGLANE_BEGIN_TARGET(
    "bmi,bmi2,avx2,avx512f,avx512vl,avx512bw,avx512dq,avx512ifma")
#include "crypto/backends/make_kernels.h"
#include "crypto/field/lanes_52.h"
#include "crypto/isa/ifma.h"
SIGLANE_END_TARGET

namespace siglane {
SIGLANE_DEFINE_KERNELS(IfmaKernels, field::Lanes52<EightLanes<Ifma>>);
}

#endif
