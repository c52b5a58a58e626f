#include "client/provider/builtin.h"

#include <openssl/core_dispatch.h>
#include <openssl/crypto.h>
#include <openssl/provider.h>

#include <string_view>

namespace siglane::provider {
namespace {

bool FindFunctions(OSSL_PROVIDER* provider, int operation,
                   std::string_view name, Builtin::Functions& functions) {
  int no_cache = 0;
  for (const OSSL_ALGORITHM* algorithm =
           OSSL_PROVIDER_query_operation(provider, operation, &no_cache);
       algorithm != nullptr && algorithm->algorithm_names != nullptr;
       ++algorithm) {
    const std::string_view names = algorithm->algorithm_names;
    if (names.substr(0, names.find(':')) != name) continue;
    for (const OSSL_DISPATCH* entry = algorithm->implementation;
         entry->function_id != 0; ++entry) {
      if (entry->function_id < std::ssize(functions)) {
        functions[entry->function_id] = entry->function;
      }
    }
    return true;
  }
  return false;
}

Builtin LoadBuiltin() {
  Builtin builtin{.library = OSSL_LIB_CTX_new()};
  if (builtin.library == nullptr) return builtin;
  OSSL_PROVIDER* provider = OSSL_PROVIDER_load(builtin.library, "default");
  if (provider != nullptr &&
      FindFunctions(provider, OSSL_OP_KEYMGMT, "EC", builtin.ec_keys) &&
      FindFunctions(provider, OSSL_OP_SIGNATURE, "ECDSA", builtin.ecdsa)) {
    builtin.provider = provider;
    builtin.context = OSSL_PROVIDER_get0_provider_ctx(provider);
  }
  return builtin;
}

}  // namespace

const Builtin& Builtin::Get() {
  static const Builtin builtin = LoadBuiltin();
  return builtin;
}

}  // namespace siglane::provider
