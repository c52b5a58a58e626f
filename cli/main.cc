#include <CLI/CLI.hpp>
#include <utility>
#include <vector>

#include "cli/command.h"

namespace siglane::cli {

std::vector<Command>& Commands() {
  static std::vector<Command> commands;
  return commands;
}

namespace {

int Main(int argc, char** argv) {
  CLI::App app("Signs and verifies ECDSA P-256 in batches.", "siglane");
  app.set_version_flag("--version", "siglane " SIGLANE_VERSION);
  app.require_subcommand(1);
  app.footer(
      "Exit codes: 0 success, 1 not valid, 2 bad input, 3 server unavailable "
      "or call refused, 4 other failure.");

  std::vector<std::pair<CLI::App*, Action>> actions;
  for (const Command& command : Commands()) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.summary);
    actions.emplace_back(subcommand, command.declare(*subcommand));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kBadInput;
  }
  for (const auto& [subcommand, action] : actions) {
    if (subcommand->parsed()) return action();
  }
  return kBadInput;
}

}  // namespace
}  // namespace siglane::cli

int main(int argc, char** argv) { return siglane::cli::Main(argc, argv); }
