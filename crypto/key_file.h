// The one reader of key files, for the server and every command.

#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "crypto/private_key.h"
#include "crypto/public_key.h"

namespace siglane {

// Errors name the file and what it holds, and show no key material. An empty
// `passphrase_file` means that there is none; nothing ever prompts.
absl::StatusOr<PrivateKey> LoadPrivateKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend);

// Takes a public key in any form, or the public half of a private key.
absl::StatusOr<PublicKey> LoadPublicKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend);

}  // namespace siglane
