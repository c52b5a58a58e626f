#include "tests/crypto/backends.h"

#include "tests/crypto/emulated_lanes.h"

namespace siglane::test {

void BackendTest::SetUp() {
  if (GetParam() == "emulated_lanes") {
    static const Backend kEmulated("emulated_lanes", p256::kEmulatedKernels,
                                   p256::kPortableKernels);
    backend_ = &kEmulated;
    return;
  }
  const absl::StatusOr<const Backend*> selected = Backend::Select(GetParam());
  if (absl::IsFailedPrecondition(selected.status())) {
    GTEST_SKIP() << selected.status().message();
  }
  ASSERT_TRUE(selected.ok()) << selected.status();
  backend_ = *selected;
}

}  // namespace siglane::test
