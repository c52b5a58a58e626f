// The URI siglane:KEY_ID. It yields a stub, so that a key is loaded in one way
// wherever it comes from.

#include <openssl/core_names.h>
#include <openssl/params.h>
#include <openssl/store.h>

#include <charconv>
#include <optional>

#include "base/escape.h"
#include "client/provider/dispatch.h"
#include "client/provider/provider.h"
#include "client/provider/service.h"

namespace siglane::provider {
namespace {

struct Store {
  Stub stub;
  int expected = 0;  // An OSSL_STORE_INFO_ type, or 0 for any.
  bool done = false;
};

std::optional<std::string> KeyIdOf(std::string_view uri) {
  std::string_view rest = uri.substr(uri.find(':') + 1);
  // '?' and '#' stay free for later use.
  if (rest.empty() || rest.find_first_of("/?#") != std::string_view::npos) {
    return std::nullopt;
  }
  std::string id;
  for (; !rest.empty(); rest.remove_prefix(1)) {
    auto byte = static_cast<uint8_t>(rest[0]);
    if (byte == '%') {
      if (rest.size() < 3 ||
          std::from_chars(&rest[1], &rest[2] + 1, byte, 16).ptr !=
              &rest[2] + 1) {
        return std::nullopt;
      }
      rest.remove_prefix(2);
    }
    id += static_cast<char>(byte);
  }
  return id;
}

void* OpenStore(void* context, const char* uri) {
  const Provider& provider = As<Provider>(context);
  const std::optional<std::string> id = KeyIdOf(uri);
  if (!id) {
    provider.Fail(Reason::kBadUri,
                  Quoted(uri) +
                      " is not siglane:KEY_ID, with %, ? and # in the id "
                      "written as %25, %3F and %23");
    return nullptr;
  }
  std::optional<Stub> stub = FindKey(provider, *id);
  return stub ? new Store{*std::move(stub)} : nullptr;
}

const OSSL_PARAM* SettableStoreParams(void* /*provider*/) {
  static const OSSL_PARAM params[] = {
      OSSL_PARAM_int(OSSL_STORE_PARAM_EXPECT, nullptr), OSSL_PARAM_END};
  return params;
}

int SetStoreParams(void* store, const OSSL_PARAM* params) {
  const OSSL_PARAM* expected =
      OSSL_PARAM_locate_const(params, OSSL_STORE_PARAM_EXPECT);
  return expected == nullptr ||
         OSSL_PARAM_get_int(expected, &As<Store>(store).expected);
}

int LoadFromStore(void* context, OSSL_CALLBACK* callback, void* argument,
                  OSSL_PASSPHRASE_CALLBACK*, void*) {
  Store& store = As<Store>(context);
  store.done = true;
  const bool is_public = store.expected == OSSL_STORE_INFO_PUBKEY;
  const std::string der = is_public ? store.stub.spki : store.stub.Der();
  return Deliver(is_public ? "SubjectPublicKeyInfo" : kStubStructure,
                 OSSL_OBJECT_PARAM_DATA, der.data(), der.size(), callback,
                 argument);
}

int AtEnd(void* context) {
  const Store& store = As<Store>(context);
  return store.done ||
         (store.expected != 0 && store.expected != OSSL_STORE_INFO_PKEY &&
          store.expected != OSSL_STORE_INFO_PUBKEY);
}

int CloseStore(void* store) {
  Delete<Store>(store);
  return 1;
}

}  // namespace

const OSSL_DISPATCH* StoreFunctions() {
  static const OSSL_DISPATCH functions[] = {
      Function<OSSL_FUNC_STORE_OPEN, OSSL_FUNC_store_open_fn>::Is<OpenStore>(),
      Function<
          OSSL_FUNC_STORE_SETTABLE_CTX_PARAMS,
          OSSL_FUNC_store_settable_ctx_params_fn>::Is<SettableStoreParams>(),
      Function<OSSL_FUNC_STORE_SET_CTX_PARAMS,
               OSSL_FUNC_store_set_ctx_params_fn>::Is<SetStoreParams>(),
      Function<OSSL_FUNC_STORE_LOAD,
               OSSL_FUNC_store_load_fn>::Is<LoadFromStore>(),
      Function<OSSL_FUNC_STORE_EOF, OSSL_FUNC_store_eof_fn>::Is<AtEnd>(),
      Function<OSSL_FUNC_STORE_CLOSE,
               OSSL_FUNC_store_close_fn>::Is<CloseStore>(),
      kEndOfFunctions};
  return functions;
}

}  // namespace siglane::provider
