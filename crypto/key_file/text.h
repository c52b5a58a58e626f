// Text encodings of key material. Every result is wiped when it is freed.
//
// No branch or address here depends on which digit of base64 or hex a character
// is. Where the digits lie, and how many there are, is not secret.

#pragma once

#include <optional>
#include <string_view>

#include "crypto/key_file/secret_bytes.h"

namespace siglane::key_file {

// As text.find, for a marker that no run of a key's digits is likely to spell.
size_t FindMarker(std::string_view text, std::string_view marker,
                  size_t from = 0);

// Keeps only visible ASCII, less the escapes \n, \r and \t. What editors, mail
// and environment variables do to the layout of PEM makes no difference then.
SecretBytes Squeeze(std::string_view text);

// Either alphabet, padded or not.
std::optional<SecretBytes> DecodeBase64(std::string_view text);

// Allows a leading 0x, and colons between the bytes.
std::optional<SecretBytes> DecodeHex(std::string_view text);

// Adds or drops leading zeros, which some writers omit and others add.
std::optional<SecretBytes> FitToSize(std::string_view number, size_t size);

}  // namespace siglane::key_file
