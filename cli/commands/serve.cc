#include "server/serve.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <string>

#include "cli/command.h"
#include "server/config/configuration.h"
#include "server/monitoring/log.h"
#include "server/process/process.h"

namespace siglane::cli {
namespace {

using server::OptionSpec;

ExitCode Run(const CLI::App& app) {
  server::Flags flags;
  for (const OptionSpec& option : server::AllOptions()) {
    const CLI::Option* flag = app.get_option("--" + option.name);
    if (flag->count() > 0) flags[option.name] = flag->results();
  }
  server::Options options;
  server::ExitWhenExhausted(kFailure);
  absl::Status status = server::CheckStack();
  if (status.ok()) status = server::Configure(flags, environ, options);
  server::SetLogFormat(options.log_format);
  if (status.ok()) status = WithOrigins(server::Serve(options), options);
  if (!status.ok()) server::LogError(std::string(status.message()));
  server::PrepareToExit(ExitCodeOfDaemon(status));
  return ExitCodeOfDaemon(status);
}

}  // namespace

// The parser only collects the flags' text. Their values are judged where those
// of the environment and the file are.
Action DeclareServe(CLI::App& app) {
  for (const OptionSpec& option : server::AllOptions()) {
    const std::string flag = "--" + option.name;
    const std::string& help = option.help;
    if (option.kind == OptionSpec::Kind::kSwitch) {
      app.add_flag(flag, help);
      continue;
    }
    app.add_option(flag, CLI::callback_t([](const auto&) { return true; }),
                   option.repeatable ? help + " (repeatable)" : help)
        ->type_name(option.value_name)
        ->multi_option_policy(option.repeatable
                                  ? CLI::MultiOptionPolicy::TakeAll
                                  : CLI::MultiOptionPolicy::Throw);
  }
  app.footer(
      "A flag such as --tls-cert can also be SIGLANE_SERVE_TLS_CERT in the "
      "environment, or tls-cert in the file of --config. A flag overrides the "
      "environment, which overrides the file.");
  return [&app] { return Run(app); };
}

}  // namespace siglane::cli
