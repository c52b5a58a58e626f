// The options of `siglane serve`, and the one table that describes them.

#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "precompute/signer.h"
#include "server/monitoring/log.h"
#include "server/transport/transport.h"

namespace siglane::server {

// An empty string or path is an option not given.
struct Options : TransportOptions {
  static constexpr size_t kMaxWorkers = 1024;

  std::filesystem::path config;
  bool check = false;
  LogFormat log_format = LogFormat::kText;

  std::string metrics_listen = "127.0.0.1:7444";

  std::filesystem::path keys;
  std::filesystem::path passphrase_file;
  std::vector<std::string> agreement_key;
  std::vector<std::string> bind_key;
  std::vector<std::string> allow_raw_signing;
  std::filesystem::path policy;
  std::filesystem::path audit_log;
  bool audit_digests = false;

  bool binary_curves = false;
  std::vector<std::string> curve;  // Each NAME=FILE.

  std::vector<std::string> rtr;
  std::filesystem::path router_keys;
  std::filesystem::path slurm;

  std::optional<size_t> workers;
  std::string cpus;
  std::string backend = "auto";

  std::optional<NonceMode> nonces = NonceMode::kPool;  // Nothing is auto.
  std::optional<size_t> nonce_pool_size;
  size_t key_cache_mib = 512;
  bool allow_unlocked_memory = false;

  // Where each option that was given came from, by its name: a variable, a line
  // of the file, or nothing for a flag.
  std::map<std::string, std::string> origins;
};

struct OptionSpec {
  enum class Kind { kSwitch, kNumber, kText, kPath, kNamedPath, kAddress };
  enum Sources { kAnywhere, kFlagOrVariable, kFlag };
  // Takes one value, and says what is wrong with it, if anything.
  using Setter = std::function<std::string(const std::string&, Options&)>;

  std::string name;  // The flag's, without its dashes.
  Kind kind;
  std::string value_name;
  std::string help;
  Setter set;
  bool repeatable = false;
  bool needs_keys = false;
  Sources only_from = kAnywhere;
};

const std::vector<OptionSpec>& AllOptions();

}  // namespace siglane::server
