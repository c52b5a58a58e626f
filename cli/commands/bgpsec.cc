// siglane bgpsec: the flags of `explain`, `validate` and `sign`.

#include <memory>

#include "base/status_macros.h"
#include "cli/bgpsec/commands.h"
#include "cli/commands/flags.h"

namespace siglane::cli {
namespace {

void DeclarePeerFlags(CLI::App& app, bgpsec::ValidationOptions& session,
                      const char* peer_help) {
  CLI::Option* peer = DeclareAs(app, "--peer-as", session.peer_as, peer_help);
  app.add_flag("--internal", session.internal,
               "The peer is internal: skip the checks made at the AS's edge")
      ->excludes(peer);
  app.add_flag("--allow-zero-pcount", session.allow_zero_pcount,
               "The peer is a transparent route server");
  app.add_flag("--peer-in-confederation", session.peer_in_confederation,
               "The peer is a member of the local confederation");
  DeclareAs(app, "--confederation-id", session.confederation_id,
            "The local confederation's public AS");
}

void DeclareJudgeFlags(CLI::App& app, BgpsecFlags& flags) {
  const auto add_file = [&app](const char* flag, std::string& file,
                               const char* help) {
    return DeclareText(app, flag, "FILE", file, help)
        ->check([](const std::string& name) {
          return name == "-" ? "standard input is for the routes" : "";
        });
  };
  DeclareCallFlags(app, flags.call);
  CLI::Option* keys =
      add_file("--router-keys", flags.router_keys_file,
               "Use no server, but the keys in this JSON of an RPKI validator")
          ->excludes("--server");
  add_file("--slurm", flags.slurm_file, "Local exceptions to those keys")
      ->needs(keys);
}

// Returns the flag of the prefix.
CLI::Option* DeclareRoute(CLI::App& app, BgpsecFlags& flags,
                          const char* hex_help, const char* prefix_help) {
  CLI::Option* hex =
      app.add_option("hex", flags.hex, hex_help)->type_name("HEX");
  DeclareText(app, "--file", "FILE", flags.file, "Read the hex from a file")
      ->excludes(hex);
  return DeclareParsed(
      app, "--prefix", "PREFIX", flags.prefix, bgpsec::Prefix::FromText,
      "a form like 192.0.2.0/24 or 2001:db8::/32", prefix_help);
}

void DeclareSignRoute(CLI::App& app, BgpsecFlags& flags) {
  DeclareRoute(app, flags,
               "The BGPsec_PATH to pass on (default: standard input)",
               "The prefix")
      ->required();
  app.add_flag("--originate", flags.originate,
               "Begin a new path for a prefix of your own")
      ->excludes("hex", "--file");
  DeclareAs(app, "--local-as", flags.session.local_as, "The AS that signs")
      ->required();
  DeclareAs(app, "--target-as", flags.target_as, "The AS that the route is for")
      ->required();
  app.add_option("--pcount", flags.pcount,
                 "How many times the local AS stands in the path (default: 1)")
      ->type_name("N")
      ->check(CLI::Range(0, 255).description(""));
  DeclareText(app, "--key", "ID", flags.key_id,
              "The key (default: the server's only one)");
  app.add_flag("--json", flags.json, "Print one JSON object");
  DeclareCallFlags(app, flags.call);
}

void DeclareExplain(CLI::App& app, BgpsecFlags& flags) {
  DeclareRoute(app, flags,
               "An UPDATE or a BGPsec_PATH (default: standard input)",
               "The prefix, if the hex is an attribute");
  app.add_flag("--add-path", flags.add_path,
               "The UPDATE's prefixes have path identifiers");
  app.add_flag("--json", flags.json, "Print one JSON object");
  DeclareAs(app, "--local-as", flags.session.local_as,
            "The AS that received the route")
      ->required();
  DeclarePeerFlags(app, flags.session,
                   "The AS that sent it (default: the newest hop's)");
  DeclareJudgeFlags(app, flags);
}

void DeclareValidate(CLI::App& app, BgpsecFlags& flags) {
  DeclareText(app, "file", "FILE", flags.file,
              "The dump: plain, gzip, bzip2 or xz; - is standard input")
      ->required();
  app.add_flag(
      "--add-path", flags.add_path,
      "Read path identifiers that a record's subtype does not declare");
  app.add_flag("--require-signed", flags.require_signed,
               "Unsigned routes are listed, and fail too");
  app.add_flag("--all", flags.all, "List every route");
  app.add_flag("--json", flags.json, "Print JSON Lines");
  DeclareAs(app, "--local-as", flags.session.local_as,
            "The AS that received the routes (default: each record's)");
  DeclarePeerFlags(app, flags.session,
                   "The AS that sent them (default: each record's)");
  DeclareJudgeFlags(app, flags);
}

}  // namespace

Action DeclareBgpsec(CLI::App& app) {
  auto flags = std::make_shared<BgpsecFlags>();
  app.require_subcommand(1);
  CLI::App* explain =
      app.add_subcommand("explain", "Show a route's verdict, hop by hop");
  DeclareExplain(*explain, *flags);
  CLI::App* validate =
      app.add_subcommand("validate", "Validate an MRT update dump");
  DeclareValidate(*validate, *flags);
  CLI::App* sign =
      app.add_subcommand("sign", "Originate a route, or pass one on");
  DeclareSignRoute(*sign, *flags);

  return [flags, explain, sign]() -> absl::StatusOr<ExitCode> {
    if (sign->parsed()) return SignRoute(*flags);
    ASSIGN_OR_RETURN(
        const std::unique_ptr<Judge> judge,
        flags->router_keys_file.empty()
            ? MakeServerJudge(flags->call)
            : MakeLocalJudge(flags->router_keys_file, flags->slurm_file));
    return (explain->parsed() ? ExplainRoute : ValidateDump)(*flags, *judge);
  };
}

}  // namespace siglane::cli
