// The flags of the commands that call a server.

#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <string>

#include "cli/flags.h"
#include "cli/items/items.h"
#include "client/call_options.h"

namespace siglane::cli {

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
  options.wait_for_restart = true;
  DeclareServerFlags(app, options);
  DeclareSeconds(app, "--timeout", options.timeout, 0.001, 86400,
                 "The time for each item, with its retries (default: 30)")
      ->group("Server");
}

inline void DeclareItemFlags(CLI::App& app, ItemSource& source,
                             std::string& signature_file,
                             const char* signature_help) {
  CLI::Option* files =
      app.add_option("files", source.files, "Files; - is standard input")
          ->type_name("FILE")
          ->check([](const std::string& name) {
            return name.starts_with('[') && name.ends_with(']')
                       ? "needs ./"
                       : RefuseEmpty(name);
          });
  // Checks each name as it was typed. CLI11 would read [a,b] as two other
  // files.
  app.validate_positionals();
  CLI::Option* lines =
      app.add_option("--jsonl", source.json_lines,
                     "Read items from JSON Lines instead; - is standard input")
          ->type_name("FILE")
          ->excludes(files);
  DeclareText(app, "--signature", "FILE", signature_file, signature_help)
      ->excludes(lines);
  const char* hashes = "sha224, sha256 (default), sha384 or sha512";
  DeclareParsed(app, "--hash", "NAME", source.hash, ParseHash, hashes, hashes);
  const char* encodings = "der (default) or raw";
  DeclareParsed(app, "--encoding", "NAME", source.encoding, ParseEncoding,
                encodings, encodings);
  app.callback([&source, &signature_file] {
    if (source.files.empty() && source.json_lines.empty()) {
      throw CLI::RequiredError("A file, or --jsonl,");
    }
    if (source.files.size() > 1 && !signature_file.empty()) {
      throw CLI::ValidationError("--signature", "it goes with one file only");
    }
    if (std::ranges::count(source.files, "-") > 1) {
      throw CLI::ValidationError("files",
                                 "standard input can be read only once");
    }
  });
}

}  // namespace siglane::cli
