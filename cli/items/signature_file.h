// The FILE.sig that `sign` writes and `verify` reads.

#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "cli/items/items.h"

namespace siglane::cli {

inline constexpr char kSignatureSuffix[] = ".sig";

struct SignatureFile {
  std::string signature;
  // Text that is neither hex nor base64, and so in no encoding.
  bool is_other_text = false;
};

// Binary, as OpenSSL writes it, or that in hex or base64. An error names the
// file.
absl::StatusOr<SignatureFile> ReadSignatureFile(const std::string& name);

// Takes out of `source.files` each that is the signature of another among them,
// as `folder/*` names both. Gives their number.
size_t PassOverSignatures(ItemSource& source);

}  // namespace siglane::cli
