// A private copy of OpenSSL's default provider. It hashes, and does all that
// concerns public keys or keys that are not the service's.

#pragma once

#include <openssl/core.h>
#include <openssl/types.h>

#include <array>

namespace siglane::provider {

struct Builtin {
  // By their ids in <openssl/core_dispatch.h>.
  using Functions = std::array<void (*)(), 64>;

  // One for the process, never freed. `provider` is null if it cannot be had.
  static const Builtin& Get();

  OSSL_LIB_CTX* library = nullptr;
  OSSL_PROVIDER* provider = nullptr;
  void* context = nullptr;
  Functions ec_keys{};
  Functions ecdsa{};
};

}  // namespace siglane::provider
