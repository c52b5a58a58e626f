// `siglane bgpsec explain` and `validate`, once their flags are parsed.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bgpsec/path/path_validator.h"
#include "bgpsec/path/prefix.h"
#include "cli/bgpsec/judge.h"
#include "cli/command.h"

namespace siglane::cli {

// In both, `session` has what the user gave: local_as may be 0, and peer_as and
// internal both unset.

struct ExplainFlags {
  bgpsec::ValidationOptions session;
  std::vector<std::string> hex;  // If empty, `file` has it.
  std::string file = "-";
  std::optional<bgpsec::Prefix> prefix;
  bool add_path = false;
  bool json = false;
};

struct ValidateFlags {
  bgpsec::ValidationOptions session;
  std::string file;
  bool add_path = false;
  bool require_signed = false;
  bool all = false;
  bool json = false;
};

absl::StatusOr<ExitCode> ExplainRoute(const ExplainFlags& flags, Judge& judge);
absl::StatusOr<ExitCode> ValidateDump(const ValidateFlags& flags, Judge& judge);

// A peer in the local AS is an internal one.
inline void SettleInternal(bgpsec::ValidationOptions& session) {
  if (session.peer_as != session.local_as) return;
  session.peer_as.reset();
  session.internal = true;
}

}  // namespace siglane::cli
