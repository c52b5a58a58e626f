#pragma once

#include <openssl/evp.h>

#include <initializer_list>
#include <string>
#include <string_view>

namespace siglane {

// One PEM block, as a string or a vector. `der` may be a secret: every copy of
// it lies in a Chars.
template <class Chars = std::string>
Chars ToPem(std::string_view label, std::string_view der) {
  Chars pem;
  const auto append = [&](std::initializer_list<std::string_view> pieces) {
    for (const std::string_view piece : pieces) {
      pem.insert(pem.end(), piece.begin(), piece.end());
    }
  };
  append({"-----BEGIN ", label, "-----\n"});
  Chars line(65, '\0');
  for (size_t at = 0; at < der.size(); at += 48) {
    const std::string_view bytes = der.substr(at, 48);
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(line.data()),
                    reinterpret_cast<const unsigned char*>(bytes.data()),
                    static_cast<int>(bytes.size()));
    append({line.data(), "\n"});
  }
  append({"-----END ", label, "-----\n"});
  return pem;
}

}  // namespace siglane
