#include "precompute/nonce_choice.h"

#include "absl/strings/str_cat.h"

namespace siglane {

NonceChoice ChooseNonces(const Platform& platform, const CloneGuard& guard) {
  // A CloneGuard does not exist without the other two.
  const GuardStatus vm = guard.Report()[CloneGuard::kVm];
  if (vm.active) return {NonceMode::kPool, "every guard is active"};
  const absl::Status bare = platform.RuleOutHypervisor();
  if (bare.ok()) {
    return {NonceMode::kPool,
            "the CPU, the kernel and the firmware show no hypervisor"};
  }
  return {NonceMode::kHedged,
          absl::StrCat(bare.message(), ", and the vm guard is not active (",
                       vm.detail, ")")};
}

}  // namespace siglane
