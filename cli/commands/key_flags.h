// The flags that the commands which make and list keys share.

#pragma once

#include <arpa/inet.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "cli/commands/flags.h"
#include "cli/items/items.h"
#include "crypto/keys/public_key.h"

namespace siglane::cli {

// For a BGPsec router certificate (RFC 8209).
struct RequestFlags {
  std::string file;  // Empty if no request is wanted.
  uint32_t asn = 0;
  std::optional<uint32_t> router_id;
};

inline CLI::Option* DeclareFile(CLI::App& app, const char* flag,
                                std::string& file, const char* help) {
  return app.add_option(flag, file, help)
      ->type_name("FILE")
      ->check([](const std::string& value) {
        return value.empty() || value == "-" ? "expected a file's name" : "";
      });
}

inline CLI::Option* DeclareSki(CLI::App& app, std::optional<Ski>& ski,
                               const char* help) {
  const auto parse = [](const std::string& text) {
    std::optional<Ski> parsed;
    if (const auto bytes = ParseSki(text)) {
      std::ranges::copy(*bytes, parsed.emplace().begin());
    }
    return parsed;
  };
  return DeclareParsed(app, "--ski", "HEX", ski, parse, "40 hex digits", help);
}

// Returns --csr.
inline CLI::Option* DeclareRequestFlags(CLI::App& app, RequestFlags& flags) {
  const auto parse_id = [](const std::string& text) {
    in_addr address{};
    return inet_pton(AF_INET, text.c_str(), &address) == 1
               ? std::optional(ntohl(address.s_addr))
               : std::nullopt;
  };
  CLI::Option* request =
      DeclareFile(app, "--csr", flags.file,
                  "Also write a BGPsec router certificate request");
  request->needs(DeclareAs(app, "--asn", flags.asn, "The request's AS number")
                     ->needs(request));
  DeclareParsed(app, "--router-id", "A.B.C.D", flags.router_id, parse_id,
                "a form like 192.0.2.1", "The request's BGP identifier")
      ->needs(request);
  return request;
}

}  // namespace siglane::cli
