#pragma once

#include <string>

#include "precompute/guards/clone_guard.h"
#include "precompute/guards/platform.h"
#include "precompute/signer.h"

namespace siglane {

struct NonceChoice {
  NonceMode mode;
  std::string reason;  // Empty if the mode was asked for.
};

// The pool where `guard` covers every way of copying a process on this
// platform, and hedged nonces wherever that is in doubt.
NonceChoice ChooseNonces(const Platform& platform, const CloneGuard& guard);

}  // namespace siglane
