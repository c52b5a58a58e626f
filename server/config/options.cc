#include "server/config/options.h"

#include <charconv>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "precompute/signing_engine.h"

namespace siglane::server {
namespace {

using Kind = OptionSpec::Kind;

constexpr size_t kMaxKeyCacheMib = size_t{1} << 20;
constexpr size_t kMaxConnectionAge = 604800;  // A week.

template <class Value, class Part>
OptionSpec Choice(const char* name, const char* value_name,
                  Value Part::* member,
                  const std::vector<std::pair<const char*, Value>>& choices,
                  const char* help) {
  return {name, Kind::kText, value_name, help,
          [=](const std::string& value, Options& options) {
            std::string problem = Quoted(value) + " is not one of";
            for (const auto& [word, choice] : choices) {
              if (value == word) {
                options.*member = choice;
                return std::string();
              }
              absl::StrAppend(&problem, " ", word, ",");
            }
            problem.pop_back();
            return problem;
          }};
}

template <class Part>
OptionSpec Switch(const char* name, bool Part::* member, const char* help) {
  OptionSpec option = Choice<bool>(
      name, "", member,
      {{"true", true}, {"false", false}, {"1", true}, {"0", false}}, help);
  option.kind = Kind::kSwitch;
  return option;
}

template <class Value, class Part>
OptionSpec Number(const char* name, const char* value_name,
                  Value Part::* member, size_t least, size_t most,
                  const std::string& help) {
  return {name, Kind::kNumber, value_name, help,
          [=](const std::string& value, Options& options) {
            size_t number = 0;
            const char* const end = value.data() + value.size();
            const auto read = std::from_chars(value.data(), end, number);
            if (read.ec != std::errc() || read.ptr != end || number < least ||
                number > most) {
              return absl::StrCat(Quoted(value), " is not a number from ",
                                  least, " to ", most);
            }
            options.*member = number;
            return std::string();
          }};
}

// Whoever uses these values judges them.
template <class Value, class Part>
OptionSpec Text(const char* name, const char* value_name, Value Part::* member,
                const char* help, Kind kind = Kind::kText) {
  constexpr bool kList = std::is_same_v<Value, std::vector<std::string>>;
  return {name,
          kind,
          value_name,
          help,
          [=](const std::string& value, Options& options) {
            if constexpr (kList) {
              (options.*member).push_back(value);
            } else {
              options.*member = value;
            }
            return std::string();
          },
          kList};
}

template <class Part>
OptionSpec Path(const char* name, const char* value_name,
                std::filesystem::path Part::* member, const char* help) {
  return Text(name, value_name, member, help, Kind::kPath);
}

OptionSpec NeedsKeys(OptionSpec option) {
  option.needs_keys = true;
  return option;
}

OptionSpec OnlyFrom(OptionSpec::Sources sources, OptionSpec option) {
  option.only_from = sources;
  return option;
}

}  // namespace

const std::vector<OptionSpec>& AllOptions() {
  static const std::vector<OptionSpec> kOptions = {
      OnlyFrom(OptionSpec::kFlagOrVariable,
               Path("config", "FILE", &Options::config,
                    "Options in TOML, under the names of these flags")),
      OnlyFrom(OptionSpec::kFlag,
               Switch("check", &Options::check,
                      "Validate the options and their files, and exit")),
      Choice<LogFormat>(
          "log-format", "FORMAT", &Options::log_format,
          {{"text", LogFormat::kText}, {"json", LogFormat::kJson}},
          "text or json (default: text)"),

      Text("listen", "ADDR", &Options::listen,
           "host:port or unix:PATH (default: your own Unix socket, which the "
           "other commands find by themselves)",
           Kind::kAddress),
      Text("socket-mode", "MODE", &Options::socket_mode,
           "Permissions of the Unix sockets of --listen, in octal"),
      Text("socket-group", "GROUP", &Options::socket_group,
           "Group of the Unix sockets of --listen"),
      Path("tls-cert", "FILE", &Options::tls_cert,
           "Certificate chain for TLS on every TCP address; reloaded when it "
           "changes"),
      Path("tls-key", "FILE", &Options::tls_key, "Its private key"),
      Path("tls-client-ca", "FILE", &Options::tls_client_ca,
           "Demand client certificates from these authorities"),
      Number("max-connection-age", "SECONDS", &Options::max_connection_age, 0,
             kMaxConnectionAge,
             "Ask clients to reconnect after this long, so that they find new "
             "replicas (default: 0, never)"),
      Text("metrics-listen", "ADDR", &Options::metrics_listen,
           "Where /metrics, /status, /healthz and /readyz are: host:port, "
           "unix:PATH or none (default: 127.0.0.1:7444)",
           Kind::kAddress),
      Switch("insecure", &Options::insecure,
             "Allow plain TCP with keys or beyond loopback, and grants to "
             "anonymous callers"),

      Path("keys", "DIR", &Options::keys,
           "Folder of private keys; a key's id is its file name less the "
           "extension; reloaded on SIGHUP (default: none)"),
      NeedsKeys(Path("passphrase-file", "FILE", &Options::passphrase_file,
                     "File with the passphrase of encrypted keys")),
      NeedsKeys(Text("agreement-key", "KEY_ID", &Options::agreement_key,
                     "Use a key for key agreement instead of signing")),
      NeedsKeys(Text("bind-key", "KEY_ID=AS[,AS...]", &Options::bind_key,
                     "Let a key sign only paths, and only for these AS "
                     "numbers")),
      NeedsKeys(Text("allow-raw-signing", "KEY_ID", &Options::allow_raw_signing,
                     "Let a bound key sign any digest too")),
      Path("policy", "FILE", &Options::policy,
           "Who may use which keys; reloaded on SIGHUP (default: callers on a "
           "Unix socket may use all, TLS clients none)"),
      Path("audit-log", "FILE", &Options::audit_log,
           "Append a JSON line for each use of a key, denial, and change of "
           "keys or policy; - is standard output; reopened on SIGHUP"),
      Switch("audit-digests", &Options::audit_digests,
             "Also record a hash of the digests that each call signs, for "
             "`siglane audit`"),

      Choice<std::optional<NonceMode>>(
          "nonces", "MODE", &Options::nonces,
          {{"pool", NonceMode::kPool},
           {"deterministic", NonceMode::kDeterministic},
           {"hedged", NonceMode::kHedged},
           {"auto", std::nullopt}},
          "pool (made ahead of time), deterministic (RFC 6979), hedged (RFC "
          "6979 with fresh randomness) or auto (pool where a copy of the "
          "server would be noticed, else hedged) (default: pool)"),
      Number("nonce-pool-size", "N", &Options::nonce_pool_size, 0,
             SigningOptions::kMaxPoolSize,
             absl::StrCat("Nonces kept ready (default: ",
                          SigningOptions::kDefaultPoolSize,
                          ", or as many as can be locked)")),
      Switch("allow-unlocked-memory", &Options::allow_unlocked_memory,
             "Start even if secrets cannot be locked out of swap"),

      Switch("binary-curves", &Options::binary_curves,
             "Serve the deprecated binary curves too, such as sect163k1"),
      Text("curve", "NAME=FILE", &Options::curve,
           "Define a generic binary curve by its parameters, as openssl "
           "ecparam writes them",
           Kind::kNamedPath),

      Text("rtr", "HOST:PORT", &Options::rtr,
           "An RTR cache to take router keys from, the preferred one first"),
      Path("router-keys", "FILE", &Options::router_keys,
           "Router keys in the JSON of rpki-client, StayRTR or Routinator; "
           "reloaded when it changes"),
      Path("slurm", "FILE", &Options::slurm,
           "Local exceptions to the router keys (RFC 8416); reloaded when it "
           "changes"),

      Number("workers", "N", &Options::workers, 1, Options::kMaxWorkers,
             "Worker threads (default: one for each CPU that the affinity mask "
             "and the cgroup's quota allow)"),
      Text("cpus", "LIST", &Options::cpus,
           "CPUs to pin the workers to, such as 0,2,4-7, or none"),
      Text("backend", "NAME", &Options::backend,
           "auto, portable, arm64, adx, avx2, avx512 or ifma (default: auto)"),
      Number("key-cache-mib", "MIB", &Options::key_cache_mib, 0,
             kMaxKeyCacheMib,
             "Memory for the tables of often used public keys (default: 512)"),
  };
  return kOptions;
}

}  // namespace siglane::server
