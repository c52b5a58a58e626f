#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "precompute/signer.h"

namespace siglane::server {

// The flags of `siglane serve`. An empty string or path is a flag not given.
struct Options {
  static constexpr size_t kMaxWorkers = 1024;

  std::filesystem::path keys;
  std::filesystem::path passphrase_file;
  std::string listen;
  std::string metrics_listen = "127.0.0.1:7444";
  bool insecure = false;

  std::vector<std::string> bind_key;
  std::vector<std::string> allow_raw_signing;
  std::vector<std::string> rtr;
  std::filesystem::path router_keys;
  std::filesystem::path slurm;

  std::optional<size_t> workers;
  std::string cpus;
  std::string backend = "auto";

  NonceMode nonces = NonceMode::kPool;
  std::optional<size_t> nonce_pool_size;
  size_t key_cache_mib = 512;
  bool allow_unlocked_memory = false;
};

}  // namespace siglane::server
