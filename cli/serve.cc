#include "server/serve.h"

#include <CLI/CLI.hpp>
#include <map>
#include <memory>
#include <string>

#include "cli/command.h"
#include "precompute/signing_engine.h"
#include "server/log.h"

namespace siglane::cli {
namespace {

using server::Options;

constexpr size_t kMaxKeyCacheMib = size_t{1} << 20;

ExitCode Run(const Options& options) {
  const absl::Status status = server::Serve(options);
  if (status.ok()) return kSuccess;
  server::LogError(std::string(status.message()));
  const bool ours = absl::IsUnavailable(status) || absl::IsInternal(status) ||
                    absl::IsResourceExhausted(status);
  return ours ? kFailure : kBadInput;
}

// An unset shell variable must not turn a flag off in silence.
std::string RefuseEmpty(const std::string& value) {
  return value.empty() ? "the value is empty" : "";
}

void DeclareAddresses(CLI::App& app, Options& options) {
  app.add_option("--listen", options.listen,
                 "host:port or unix:PATH (default: your own Unix socket, which "
                 "the other commands find by themselves)")
      ->type_name("ADDR")
      ->check(RefuseEmpty);
  app.add_option("--metrics-listen", options.metrics_listen,
                 "Where /metrics, /healthz and /readyz are: host:port, "
                 "unix:PATH or none")
      ->type_name("ADDR")
      ->capture_default_str();
  app.add_flag("--insecure", options.insecure,
               "Allow plain TCP with keys, or beyond loopback");
}

void DeclareSigning(CLI::App& app, Options& options) {
  CLI::Option* keys =
      app.add_option("--keys", options.keys,
                     "Folder of private keys; a key's id is its file name less "
                     "the extension (default: only verify)")
          ->type_name("DIR")
          ->check(RefuseEmpty);
  app.add_option("--passphrase-file", options.passphrase_file,
                 "File with the passphrase of encrypted keys")
      ->type_name("FILE")
      ->needs(keys);
  app.add_option("--bind-key", options.bind_key,
                 "Let a key sign only paths, and only for these AS numbers "
                 "(repeatable)")
      ->type_name("KEY_ID=AS[,AS...]")
      ->allow_extra_args(false)
      ->needs(keys);
  app.add_option("--allow-raw-signing", options.allow_raw_signing,
                 "Let a bound key sign any digest too (repeatable)")
      ->type_name("KEY_ID")
      ->allow_extra_args(false)
      ->needs(keys);
  static const std::map<std::string, NonceMode> kModes = {
      {"pool", NonceMode::kPool},
      {"deterministic", NonceMode::kDeterministic},
      {"hedged", NonceMode::kHedged}};
  app.add_option_function<std::string>(
         "--nonces",
         [&options](const std::string& name) {
           options.nonces = kModes.at(name);
         },
         "Made ahead of time, by RFC 6979, or by RFC 6979 with fresh "
         "randomness (default: pool)")
      ->type_name("MODE")
      ->check(CLI::IsMember(kModes));
  app.add_option("--nonce-pool-size", options.nonce_pool_size,
                 "Nonces kept ready (default: " +
                     std::to_string(SigningOptions::kDefaultPoolSize) +
                     ", or as many as can be locked)")
      ->type_name("N")
      ->check(CLI::Range(size_t{0}, SigningOptions::kMaxPoolSize));
  app.add_flag("--allow-unlocked-memory", options.allow_unlocked_memory,
               "Start even if secrets cannot be locked out of swap");
}

void DeclareRouterKeys(CLI::App& app, Options& options) {
  app.add_option("--rtr", options.rtr,
                 "An RTR cache to take router keys from; repeat it for "
                 "failover, the preferred one first")
      ->type_name("HOST:PORT")
      ->allow_extra_args(false)
      ->check(RefuseEmpty);
  app.add_option("--router-keys", options.router_keys,
                 "Router keys in the JSON of rpki-client, StayRTR or "
                 "Routinator; reloaded when it changes")
      ->type_name("FILE")
      ->check(RefuseEmpty);
  app.add_option("--slurm", options.slurm,
                 "Local exceptions to the router keys (RFC 8416); reloaded "
                 "when it changes")
      ->type_name("FILE")
      ->check(RefuseEmpty);
}

void DeclareResources(CLI::App& app, Options& options) {
  app.add_option("--workers", options.workers,
                 "Worker threads (default: one for each CPU that the affinity "
                 "mask and the cgroup's quota allow)")
      ->type_name("N")
      ->check(CLI::Range(size_t{1}, Options::kMaxWorkers));
  app.add_option("--cpus", options.cpus,
                 "CPUs to pin the workers to, such as 0,2,4-7, or none")
      ->type_name("LIST")
      ->check(RefuseEmpty);
  app.add_option("--backend", options.backend, "auto, portable, adx or ifma")
      ->type_name("NAME")
      ->capture_default_str();
  app.add_option("--key-cache-mib", options.key_cache_mib,
                 "Memory for the tables of often used public keys")
      ->type_name("MIB")
      ->check(CLI::Range(size_t{0}, kMaxKeyCacheMib))
      ->capture_default_str();
}

Action Declare(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  DeclareAddresses(app, *options);
  DeclareSigning(app, *options);
  DeclareRouterKeys(app, *options);
  DeclareResources(app, *options);
  return [options] { return Run(*options); };
}

const Registration kRegistration({"serve", "Run the gRPC server", Declare});

}  // namespace
}  // namespace siglane::cli
