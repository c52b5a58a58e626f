// The flags of the commands that call SignatureService.

#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <optional>
#include <string>

#include "cli/items.h"
#include "client/client.h"
#include "client/connection.h"

namespace siglane::cli {

// An empty value, often an unset shell variable, must not pass for an absent
// flag: verify would then trust each line's own key.
inline std::string RefuseEmpty(const std::string& value) {
  return value.empty() ? "the value is empty" : "";
}

inline void DeclareCallFlags(CLI::App& app, client::CallOptions& options) {
  options.wait_for_restart = true;
  app.add_option("--server", options.address, client::kServerFlagHelp)
      ->type_name("ADDR")
      ->check(RefuseEmpty);
  app.add_option_function<double>(
         "--timeout",
         [&options](double seconds) {
           if (!(seconds >= 0.001 && seconds <= 86400)) {
             throw CLI::ValidationError("--timeout",
                                        "expected 0.001 to 86400 seconds");
           }
           options.timeout = std::chrono::ceil<std::chrono::milliseconds>(
               std::chrono::duration<double>(seconds));
         },
         "The time for each call, with its retries (default: 30)")
      ->type_name("SECONDS");
}

template <class Enum>
void DeclareChoice(CLI::App& app, const char* flag, const std::string& choices,
                   std::optional<Enum> (*parse)(std::string_view),
                   std::optional<Enum>& choice) {
  app.add_option_function<std::string>(
         flag,
         [=, &choice](const std::string& name) {
           choice = parse(name);
           if (!choice) throw CLI::ValidationError(flag, "expected " + choices);
         },
         choices)
      ->type_name("NAME");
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
  app.add_option("--signature", signature_file, signature_help)
      ->type_name("FILE")
      ->check(RefuseEmpty)
      ->excludes(lines);
  DeclareChoice(app, "--hash", "sha224, sha256 (default), sha384 or sha512",
                ParseHash, source.hash);
  DeclareChoice(app, "--encoding", "der (default) or raw", ParseEncoding,
                source.encoding);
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
