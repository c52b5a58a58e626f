// `siglane bgpsec explain`, `validate` and `sign`, once their flags are parsed.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bgpsec/path/path_validator.h"
#include "bgpsec/path/prefix.h"
#include "cli/bgpsec/judge.h"
#include "cli/command.h"

namespace siglane::cli {

struct BgpsecFlags {
  client::CallOptions call;
  std::string router_keys_file;
  std::string slurm_file;
  // As the user gave it: local_as may be 0, and peer_as and internal both
  // unset.
  bgpsec::ValidationOptions session;
  std::string file = "-";
  bool add_path = false;
  bool json = false;

  // To explain or sign.
  std::vector<std::string> hex;  // If empty, `file` has it.
  std::optional<bgpsec::Prefix> prefix;

  // To validate.
  bool require_signed = false;
  bool all = false;

  // To sign.
  std::string key_id;
  uint32_t target_as = 0;
  uint32_t pcount = 1;
  bool originate = false;
};

// The octets of `hex`, or else of `file`.
absl::StatusOr<std::string> ReadOctets(const BgpsecFlags& flags);

absl::StatusOr<ExitCode> SignRoute(const BgpsecFlags& flags);
absl::StatusOr<ExitCode> ExplainRoute(const BgpsecFlags& flags, Judge& judge);
absl::StatusOr<ExitCode> ValidateDump(const BgpsecFlags& flags, Judge& judge);

// A peer in the local AS is an internal one.
inline void SettleInternal(bgpsec::ValidationOptions& session) {
  if (session.peer_as != session.local_as) return;
  session.peer_as.reset();
  session.internal = true;
}

}  // namespace siglane::cli
