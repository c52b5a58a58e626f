// The fault that check-instructions exists to catch. Nothing links this.

#include <cstdint>

#include "crypto/backends/prelude.h"

using Wide [[gnu::vector_size(64)]] = uint64_t;

SIGLANE_BEGIN_TARGET("avx512f")
inline void SharedInlineFunction(Wide* a) { *a += *a; }
SIGLANE_END_TARGET

void (*keeps_it)(Wide*) = SharedInlineFunction;
