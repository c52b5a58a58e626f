// The certificates that lie beside keys.

#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace siglane::server {

struct KeyCertificate {
  // The first one in a file of DER, or of PEM in any layout, as a chain begins
  // with its subject. Its signature, dates and extensions are not checked.
  static absl::StatusOr<KeyCertificate> Read(const std::filesystem::path& file);

  std::string der;   // At most kMaxCertificateBytes.
  std::string spki;  // Its key, as PublicKey::Spki gives it.
};

}  // namespace siglane::server
