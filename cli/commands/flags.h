// The kinds of flag that several commands have. A flag's variable must outlive
// the parsing.

#pragma once

#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "bgpsec/asn.h"
#include "client/call_options.h"

namespace siglane::cli {

// An empty value, often an unset shell variable, must not pass for an absent
// flag: verify would then trust each line's own key.
inline std::string RefuseEmpty(const std::string& value) {
  return value.empty() ? "the value is empty" : "";
}

inline CLI::Option* DeclareText(CLI::App& app, const char* flag,
                                const char* type, std::string& value,
                                const char* help) {
  return app.add_option(flag, value, help)->type_name(type)->check(RefuseEmpty);
}

// `parse` gives nothing for a text that is not what is `expected`.
CLI::Option* DeclareParsed(CLI::App& app, const char* flag, const char* type,
                           auto& value, auto parse, const char* expected,
                           const char* help) {
  const auto set = [=, &value](const std::string& text) {
    const auto parsed = parse(text);
    if (!parsed) {
      throw CLI::ValidationError(flag, absl::StrCat("expected ", expected));
    }
    // NOLINTNEXTLINE(bugprone-optional-value-conversion): if `value` is one.
    value = *parsed;
  };
  return app.add_option_function<std::string>(flag, set, help)->type_name(type);
}

CLI::Option* DeclareAs(CLI::App& app, const char* flag, auto& number,
                       const char* help) {
  const auto parse = [](const std::string& text) {
    const std::optional<uint32_t> asn = bgpsec::ParseAsn(text);
    return asn == 0U ? std::nullopt : asn;
  };
  return DeclareParsed(app, flag, "ASN", number, parse,
                       "an AS from 1 to 4294967295", help);
}

inline CLI::Option* DeclareSeconds(CLI::App& app, const char* flag,
                                   std::chrono::milliseconds& value,
                                   double least, double most,
                                   const char* help) {
  const auto set = [=, &value](double seconds) {
    if (!(seconds >= least && seconds <= most)) {
      throw CLI::ValidationError(
          flag, absl::StrCat("expected ", least, " to ", most, " seconds"));
    }
    value = std::chrono::ceil<std::chrono::milliseconds>(
        std::chrono::duration<double>(seconds));
  };
  return app.add_option_function<double>(flag, set, help)->type_name("SECONDS");
}

// Where the server is, and how to reach it.
inline void DeclareServerFlags(CLI::App& app, client::CallOptions& options) {
  const auto add = [&app](const char* flag, std::string& value,
                          const char* type, const char* help) {
    DeclareText(app, flag, type, value, help)->group("Server");
  };
  add("--server", options.address, "ADDR",
      "host:port or unix:PATH, or several with commas (default: "
      "$SIGLANE_SERVER, else your own socket)");
  add("--server-ca", options.server_ca, "FILE",
      "Use TLS, and trust these authorities (default: $SIGLANE_SERVER_CA)");
  add("--server-name", options.server_name, "NAME",
      "Use TLS, and expect this name (default: $SIGLANE_SERVER_NAME, else the "
      "host)");
  add("--client-cert", options.client_cert, "FILE",
      "Use TLS, and show this certificate (default: $SIGLANE_CLIENT_CERT)");
  add("--client-key", options.client_key, "FILE",
      "That certificate's key (default: $SIGLANE_CLIENT_KEY)");
}

inline void DeclareCallFlags(CLI::App& app, client::CallOptions& options) {
  options.wait_for_restart = "yes";
  DeclareServerFlags(app, options);
  DeclareSeconds(app, "--timeout", options.timeout, 0.001, 86400,
                 "The time for each item, with its retries (default: 30)")
      ->group("Server");
}

}  // namespace siglane::cli
