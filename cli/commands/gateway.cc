#include "gateway/gateway.h"

#include <memory>

#include "cli/command.h"
#include "cli/commands/flags.h"
#include "server/monitoring/log.h"
#include "server/process/process.h"
#include "server/serve.h"

namespace siglane::cli {

Action DeclareGateway(CLI::App& app) {
  auto options = std::make_shared<gateway::Options>();
  DeclareText(app, "--config", "FILE", options->config,
              "The local AS, its key and the sessions, in TOML")
      ->required();
  DeclareText(
      app, "--metrics-listen", "ADDR", options->metrics_listen,
      "For /metrics and `siglane status`, or none (default: 127.0.0.1:7445)");
  app.add_flag("--check", options->check, "Check the configuration, and exit");
  DeclareServerFlags(app, options->call);
  DeclareSeconds(app, "--timeout", options->call.timeout, 0.1, 3600,
                 "How long routes wait for a server that is away (default: 10)")
      ->group("Server");
  return [options] {
    server::ExitWhenExhausted(kFailure);
    const absl::Status status = gateway::Run(*options);
    if (!status.ok()) server::LogError(status.message());
    const ExitCode code = ExitCodeOfDaemon(status);
    server::PrepareToExit(code);
    return code;
  };
}

}  // namespace siglane::cli
