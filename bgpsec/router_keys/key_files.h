// Files of router keys and of local exceptions. An error gives the line and the
// cause, and is safe to log; the caller adds the file's name.

#pragma once

#include <iosfwd>

#include "absl/status/statusor.h"
#include "bgpsec/router_keys/router_keys.h"

namespace siglane::bgpsec {

// The JSON of rpki-client, StayRTR, Routinator or FORT, of any size. Only the
// keys are kept in memory. A bad record is skipped; a broken document is an
// error.
absl::StatusOr<RouterKeyList> ReadRouterKeys(std::istream& in);

// A SLURM file (RFC 8416). Any fault of form refuses the whole file. An entry
// that is well formed but whose SKI cannot be its key's is listed in
// assertions.skipped.
absl::StatusOr<Slurm> ReadSlurm(std::istream& in);

}  // namespace siglane::bgpsec
