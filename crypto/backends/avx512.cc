#include "crypto/backends/prelude.h"

#if defined(__x86_64__)

SIGLANE_BEGIN_TARGET("bmi,bmi2,avx2,avx512f,avx512vl,avx512bw,avx512dq")
#include "crypto/backends/make_kernels.h"
#include "crypto/field/lanes_29.h"
#include "crypto/isa/avx512.h"
SIGLANE_END_TARGET

namespace siglane {
SIGLANE_DEFINE_KERNELS(Avx512Kernels, field::Lanes29<EightLanes<Avx512>>);
}

#endif
