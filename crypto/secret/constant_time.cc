#include "crypto/secret/constant_time.h"

namespace siglane {

// Alone in this file, so that the constant-time test can link its own in place
// of it and check the very object code that is released.
void DeclassifyBytes(void* /*data*/, size_t /*size*/) {}

}  // namespace siglane
