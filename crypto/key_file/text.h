// Text encodings of key material. Every result is wiped when it is freed.

#pragma once

#include <optional>
#include <string_view>

#include "crypto/key_file/secret_bytes.h"

namespace siglane::key_file {

// Without a leading byte-order mark.
SecretBytes ToUtf8(std::string_view content);

// Keeps only visible ASCII, less the escapes \n, \r and \t. What editors, mail
// and environment variables do to the layout of PEM makes no difference then.
SecretBytes Squeeze(std::string_view text);

// Either alphabet, padded or not.
std::optional<SecretBytes> DecodeBase64(std::string_view text);

// Allows a leading 0x, and colons between the bytes.
std::optional<SecretBytes> DecodeHex(std::string_view text);

// Adds or drops leading zeros, which some writers omit and others add.
std::optional<SecretBytes> FitTo32Bytes(std::string_view number);

}  // namespace siglane::key_file
