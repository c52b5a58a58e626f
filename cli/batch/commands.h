// `siglane sign`, `verify` and `derive`, once their flags are parsed.

#pragma once

#include <string>

#include "cli/command.h"
#include "cli/items/items.h"
#include "client/call_options.h"

namespace siglane::cli {

struct BatchFlags {
  ItemSource source;
  client::CallOptions call;
  std::string signature_file;   // To sign or verify.
  std::string public_key_file;  // The signer's, or the peer's.
  std::string curve;            // Of that key.
  std::string passphrase_file;  // To verify, as are the next two.
  bool quiet = false;           // Valid items are only counted.
  bool json = false;
  std::string ephemeral_file;  // To derive.
};

absl::StatusOr<ExitCode> SignItems(BatchFlags& flags);
absl::StatusOr<ExitCode> VerifyItems(BatchFlags& flags);
absl::StatusOr<ExitCode> DeriveSecrets(const BatchFlags& flags);

}  // namespace siglane::cli
