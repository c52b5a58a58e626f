// Passphrase files, and the encrypted keys that they open.

#pragma once

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "crypto/key_file/entry.h"

namespace siglane::key_file {

// The file's first line in UTF-8, without its mark or line end. Other readings
// follow where they differ: the bytes before the first newline, which is what
// `openssl -passout file:` uses, and the line without trailing spaces.
absl::StatusOr<std::vector<SecretBytes>> ReadPassphrases(
    const std::filesystem::path& file);

absl::StatusOr<Entry> Decrypt(const Entry& encrypted,
                              const std::filesystem::path& passphrase_file);

}  // namespace siglane::key_file
