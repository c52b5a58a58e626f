// ECDSA. Signing with a key of the service's goes there, and everything else to
// the built-in provider.

#include <optional>

#include "client/provider/dispatch.h"
#include "client/provider/key.h"
#include "client/provider/remote_signing.h"

namespace siglane::provider {
namespace {

#define SIGNATURE_FUNCTION(ID, name)                                  \
  Function<OSSL_FUNC_SIGNATURE_##ID, OSSL_FUNC_signature_##name##_fn, \
           &Builtin::ecdsa>

// Once it has started, an operation has `remote` or else `inner`.
struct Operation {
  explicit Operation(const Provider& owner) : provider(owner) {}
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  ~Operation() {
    if (inner != nullptr) {
      SIGNATURE_FUNCTION(FREECTX, freectx)::CallBuiltin(inner);
    }
  }

  bool UseBuiltin() {
    remote.reset();
    if (inner == nullptr) {
      inner = SIGNATURE_FUNCTION(NEWCTX, newctx)::CallBuiltin(provider.inner,
                                                              nullptr);
    }
    return inner != nullptr;
  }

  // Whether signing with `key` is remote. Null means the key of last time.
  bool UseRemote(const void* key) {
    if (key == nullptr) return remote.has_value();
    if (As<Key>(key).remote == nullptr) return false;
    remote.emplace(As<Key>(key));
    return true;
  }

  const Provider& provider;
  void* inner = nullptr;
  std::optional<RemoteSigning> remote;
};

template <class Entry, auto kRemote, class... Arguments>
int CallChosenSide(void* context, Arguments... arguments) {
  auto& remote = As<Operation>(context).remote;
  return remote ? (*remote.*kRemote)(arguments...)
                : Entry::template Forward<Operation>(context, arguments...);
}

// For an operation that has started: `kRemote`, or the built-in counterpart.
template <class Entry, auto kRemote>
OSSL_DISPATCH RemoteOrBuiltin() {
  return Entry::template Is<CallChosenSide<Entry, kRemote>>();
}

void* NewOperation(void* provider, const char* /*properties*/) {
  return new Operation(As<Provider>(provider));
}

void* DuplicateOperation(void* context) {
  const Operation& original = As<Operation>(context);
  auto copy = std::make_unique<Operation>(original.provider);
  if (original.remote) {
    copy->remote.emplace(*original.remote);
  } else if (original.inner != nullptr) {
    copy->inner =
        SIGNATURE_FUNCTION(DUPCTX, dupctx)::CallBuiltin(original.inner);
    if (copy->inner == nullptr) return nullptr;
  }
  return copy.release();
}

int StartSigning(void* context, void* key, const OSSL_PARAM* params) {
  Operation& operation = As<Operation>(context);
  if (operation.UseRemote(key)) return operation.remote->SetParams(params);
  return operation.UseBuiltin() &&
         SIGNATURE_FUNCTION(SIGN_INIT, sign_init)::Forward<Operation, Key>(
             context, key, params);
}

int StartSigningMessage(void* context, const char* hash, void* key,
                        const OSSL_PARAM* params) {
  Operation& operation = As<Operation>(context);
  if (operation.UseRemote(key)) {
    return operation.remote->SetParams(params) &&
           operation.remote->StartMessage(hash);
  }
  return operation.UseBuiltin() &&
         SIGNATURE_FUNCTION(DIGEST_SIGN_INIT, digest_sign_init)::CallBuiltin(
             operation.inner, hash, Inner<Key>(key), params);
}

int StartVerifying(void* context, void* key, const OSSL_PARAM* params) {
  return As<Operation>(context).UseBuiltin() &&
         SIGNATURE_FUNCTION(VERIFY_INIT, verify_init)::Forward<Operation, Key>(
             context, key, params);
}

int StartVerifyingMessage(void* context, const char* hash, void* key,
                          const OSSL_PARAM* params) {
  Operation& operation = As<Operation>(context);
  return operation.UseBuiltin() &&
         SIGNATURE_FUNCTION(
             DIGEST_VERIFY_INIT,
             digest_verify_init)::CallBuiltin(operation.inner, hash,
                                              Inner<Key>(key), params);
}

}  // namespace

const OSSL_DISPATCH* SignatureFunctions() {
  static const OSSL_DISPATCH functions[] = {
      SIGNATURE_FUNCTION(NEWCTX, newctx)::Is<NewOperation>(),
      SIGNATURE_FUNCTION(DUPCTX, dupctx)::Is<DuplicateOperation>(),
      SIGNATURE_FUNCTION(FREECTX, freectx)::Is<Delete<Operation>>(),
      SIGNATURE_FUNCTION(SIGN_INIT, sign_init)::Is<StartSigning>(),
      RemoteOrBuiltin<SIGNATURE_FUNCTION(SIGN, sign),
                      &RemoteSigning::SignDigest>(),
      SIGNATURE_FUNCTION(DIGEST_SIGN_INIT,
                         digest_sign_init)::Is<StartSigningMessage>(),
      RemoteOrBuiltin<SIGNATURE_FUNCTION(DIGEST_SIGN_UPDATE,
                                         digest_sign_update),
                      &RemoteSigning::AddToMessage>(),
      RemoteOrBuiltin<SIGNATURE_FUNCTION(DIGEST_SIGN_FINAL, digest_sign_final),
                      &RemoteSigning::FinishMessage>(),
      SIGNATURE_FUNCTION(VERIFY_INIT, verify_init)::Is<StartVerifying>(),
      SIGNATURE_FUNCTION(VERIFY, verify)::Forwarded<Operation>(),
      SIGNATURE_FUNCTION(DIGEST_VERIFY_INIT,
                         digest_verify_init)::Is<StartVerifyingMessage>(),
      SIGNATURE_FUNCTION(DIGEST_VERIFY_UPDATE,
                         digest_verify_update)::Forwarded<Operation>(),
      SIGNATURE_FUNCTION(DIGEST_VERIFY_FINAL,
                         digest_verify_final)::Forwarded<Operation>(),
      RemoteOrBuiltin<SIGNATURE_FUNCTION(GET_CTX_PARAMS, get_ctx_params),
                      &RemoteSigning::GetParams>(),
      SIGNATURE_FUNCTION(GETTABLE_CTX_PARAMS,
                         gettable_ctx_params)::Forwarded<Operation, Provider>(),
      RemoteOrBuiltin<SIGNATURE_FUNCTION(SET_CTX_PARAMS, set_ctx_params),
                      &RemoteSigning::SetParams>(),
      SIGNATURE_FUNCTION(SETTABLE_CTX_PARAMS,
                         settable_ctx_params)::Forwarded<Operation, Provider>(),
      kEndOfFunctions};
  return functions;
}

}  // namespace siglane::provider
