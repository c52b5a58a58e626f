#include "tests/crypto/backends.h"

namespace siglane::test {

std::ostream& operator<<(std::ostream& out, const Target& target) {
  return out << target.curve->name << " on " << target.backend;
}

std::vector<Target> EveryBackendOn(const Curve& curve) {
  std::vector<Target> targets;
  for (const BackendRow& row : TestedBackendRows()) {
    targets.push_back({&curve, row.name});
  }
  return targets;
}

std::vector<Target> EveryBinaryTarget() {
  std::vector<Target> targets;
  for (const Curve* curve : TestedBinaryCurves()) {
    targets.push_back({curve, std::string(Backend::Supported().back())});
  }
  if (targets[0].backend != "portable")
    targets.push_back({targets[0].curve, "portable"});
  return targets;
}

void BackendTest::SetUp() {
  if (backend_ == nullptr)
    GTEST_SKIP() << "this CPU or this build lacks the back end";
}

}  // namespace siglane::test
