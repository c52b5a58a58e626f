#include "crypto/key_file/text.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <algorithm>

#include "crypto/bytes.h"
#include "crypto/key_file/openssl.h"
#include "crypto/key_file/unicode.h"

namespace siglane::key_file {

SecretBytes ToUtf8(std::string_view content) {
  SecretBytes text;
  Utf8Converter(content).Append(content, text);
  if (View(text).starts_with(Utf8Converter::kByteOrderMark)) {
    text.erase(text.begin(),
               text.begin() + Utf8Converter::kByteOrderMark.size());
  }
  return text;
}

SecretBytes Squeeze(std::string_view text) {
  SecretBytes kept;
  bool escaped = false;
  for (const char c : text) {
    const bool layout = escaped && (c == 'n' || c == 'r' || c == 't');
    escaped = c == '\\';
    if (c > ' ' && c <= '~' && !escaped && !layout) kept.push_back(c);
  }
  return kept;
}

std::optional<SecretBytes> DecodeBase64(std::string_view text) {
  while (text.ends_with('=')) text.remove_suffix(1);
  if (text.empty() || text.size() % 4 == 1 ||
      text.find('=') != std::string_view::npos) {
    return std::nullopt;
  }
  SecretBytes standard(text.begin(), text.end());
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  standard.resize((text.size() + 3) / 4 * 4, '=');

  SecretBytes bytes(standard.size() / 4 * 3);
  if (EVP_DecodeBlock(Writable(bytes), AsBytes(View(standard)).data(),
                      static_cast<int>(standard.size())) <
      static_cast<int>(text.size() * 3 / 4)) {
    return std::nullopt;
  }
  bytes.resize(text.size() * 3 / 4);
  return bytes;
}

std::optional<SecretBytes> DecodeHex(std::string_view text) {
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  SecretBytes terminated(text.begin(), text.end());
  terminated.push_back(0);
  SecretBytes bytes(text.size());
  size_t size = 0;
  const ErrorMark mark;
  if (text.empty() ||
      OPENSSL_hexstr2buf_ex(Writable(bytes), bytes.size(), &size,
                            terminated.data(), ':') != 1) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

std::optional<SecretBytes> FitTo32Bytes(std::string_view number) {
  while (number.size() > 32 && number[0] == 0) number.remove_prefix(1);
  if (number.size() > 32) return std::nullopt;
  SecretBytes bytes(32);
  std::ranges::copy_backward(number, bytes.end());
  return bytes;
}

}  // namespace siglane::key_file
