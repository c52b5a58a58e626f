#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "base/escape.h"
#include "cli/command.h"

namespace siglane::cli {
namespace {

struct Command {
  const char* name;
  const char* summary;
  Action (*declare)(CLI::App& app);
};

constexpr Command kCommands[] = {
    {"audit", "Find the calls that signed given digests in an audit log",
     DeclareAudit},
    {"bgpsec", "Explain, validate or sign BGPsec routes", DeclareBgpsec},
    {"derive", "Agree on a secret with a peer's key", DeclareDerive},
    {"gateway", "Speak BGPsec for a routing daemon that does not",
     DeclareGateway},
    {"keygen", "Make a key", DeclareKeygen},
    {"keys", "List the server's keys", DeclareKeys},
    {"load", "Put a server under load and measure it", DeclareLoad},
    {"rotate", "Give a key a new version, or remove old ones", DeclareRotate},
    {"serve", "Run the gRPC server", DeclareServe},
    {"sign", "Sign files or JSON Lines", DeclareSign},
    {"status", "Show how a server or a gateway is doing", DeclareStatus},
    {"verify", "Verify files or JSON Lines", DeclareVerify}};

// Nothing unless a word stands where a command must. CLI11 would say only that
// a command is required.
std::optional<std::string> UnknownCommand(const CLI::App& app,
                                          absl::Span<char* const> words) {
  const std::vector<const CLI::App*> commands = app.get_subcommands({});
  if (commands.empty() || (!words.empty() && words[0][0] == '-')) {
    return std::nullopt;
  }
  std::vector<std::string> names;
  for (const CLI::App* command : commands) {
    if (!words.empty() && command->get_name() == words[0]) {
      return UnknownCommand(*command, words.subspan(1));
    }
    names.push_back(command->get_name());
  }
  std::ranges::sort(names);
  return absl::StrCat(
      words.empty() ? "a command is required"
                    : absl::StrCat("there is no command \"", words[0], "\""),
      "; the commands of `", app.get_parent() == nullptr ? "" : "siglane ",
      app.get_name(), "` are ", absl::StrJoin(names, ", "));
}

int Main(int argc, char** argv) {
  CLI::App app("Signs and verifies ECDSA in batches.", "siglane");
  app.set_version_flag("--version", "siglane " SIGLANE_VERSION);
  app.require_subcommand(1);
  // Its messages quote the arguments.
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return EscapeControls(error.what()) +
           "\nRun with --help for more information.\n";
  });
  app.footer(
      "Exit codes: 0 success, 1 not valid, 2 bad input, 3 server unavailable "
      "or call refused, 4 other failure.");

  std::map<const CLI::App*, Action> actions;
  for (const Command& command : kCommands) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.summary);
    actions[subcommand] = command.declare(*subcommand);
  }
  const auto words = absl::MakeConstSpan(argv, argc).subspan(std::min(argc, 1));
  if (const auto mistake = UnknownCommand(app, words)) {
    PrintError(*mistake);
    return kBadInput;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kBadInput;
  }
  const absl::StatusOr<ExitCode> code = actions[app.get_subcommands()[0]]();
  return code.ok() ? *code : FailWith(code.status());
}

}  // namespace
}  // namespace siglane::cli

int main(int argc, char** argv) { return siglane::cli::Main(argc, argv); }
