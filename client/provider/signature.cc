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

int Sign(void* context, uint8_t* signature, size_t* size, size_t room,
         const uint8_t* digest, size_t digest_size) {
  if (const auto& remote = As<Operation>(context).remote) {
    return remote->SignDigest(
        {reinterpret_cast<const char*>(digest), digest_size}, signature, size,
        room);
  }
  return SIGNATURE_FUNCTION(SIGN, sign)::Forward<Operation>(
      context, signature, size, room, digest, digest_size);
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

int AddToMessage(void* context, const uint8_t* bytes, size_t size) {
  if (auto& remote = As<Operation>(context).remote) {
    return remote->AddToMessage(bytes, size);
  }
  return SIGNATURE_FUNCTION(
      DIGEST_SIGN_UPDATE, digest_sign_update)::Forward<Operation>(context,
                                                                  bytes, size);
}

int FinishMessage(void* context, uint8_t* signature, size_t* size,
                  size_t room) {
  if (auto& remote = As<Operation>(context).remote) {
    return remote->FinishMessage(signature, size, room);
  }
  return SIGNATURE_FUNCTION(
      DIGEST_SIGN_FINAL,
      digest_sign_final)::Forward<Operation>(context, signature, size, room);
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

int GetOperationParams(void* context, OSSL_PARAM* params) {
  if (const auto& remote = As<Operation>(context).remote) {
    return remote->GetParams(params);
  }
  return SIGNATURE_FUNCTION(GET_CTX_PARAMS, get_ctx_params)::Forward<Operation>(
      context, params);
}

int SetOperationParams(void* context, const OSSL_PARAM* params) {
  if (auto& remote = As<Operation>(context).remote) {
    return remote->SetParams(params);
  }
  return SIGNATURE_FUNCTION(SET_CTX_PARAMS, set_ctx_params)::Forward<Operation>(
      context, params);
}

}  // namespace

const OSSL_DISPATCH* SignatureFunctions() {
  static const OSSL_DISPATCH functions[] = {
      SIGNATURE_FUNCTION(NEWCTX, newctx)::Is<NewOperation>(),
      SIGNATURE_FUNCTION(DUPCTX, dupctx)::Is<DuplicateOperation>(),
      SIGNATURE_FUNCTION(FREECTX, freectx)::Is<Delete<Operation>>(),
      SIGNATURE_FUNCTION(SIGN_INIT, sign_init)::Is<StartSigning>(),
      SIGNATURE_FUNCTION(SIGN, sign)::Is<Sign>(),
      SIGNATURE_FUNCTION(DIGEST_SIGN_INIT,
                         digest_sign_init)::Is<StartSigningMessage>(),
      SIGNATURE_FUNCTION(DIGEST_SIGN_UPDATE,
                         digest_sign_update)::Is<AddToMessage>(),
      SIGNATURE_FUNCTION(DIGEST_SIGN_FINAL,
                         digest_sign_final)::Is<FinishMessage>(),
      SIGNATURE_FUNCTION(VERIFY_INIT, verify_init)::Is<StartVerifying>(),
      SIGNATURE_FUNCTION(VERIFY, verify)::Forwarded<Operation>(),
      SIGNATURE_FUNCTION(DIGEST_VERIFY_INIT,
                         digest_verify_init)::Is<StartVerifyingMessage>(),
      SIGNATURE_FUNCTION(DIGEST_VERIFY_UPDATE,
                         digest_verify_update)::Forwarded<Operation>(),
      SIGNATURE_FUNCTION(DIGEST_VERIFY_FINAL,
                         digest_verify_final)::Forwarded<Operation>(),
      SIGNATURE_FUNCTION(GET_CTX_PARAMS,
                         get_ctx_params)::Is<GetOperationParams>(),
      SIGNATURE_FUNCTION(GETTABLE_CTX_PARAMS,
                         gettable_ctx_params)::Forwarded<Operation, Provider>(),
      SIGNATURE_FUNCTION(SET_CTX_PARAMS,
                         set_ctx_params)::Is<SetOperationParams>(),
      SIGNATURE_FUNCTION(SETTABLE_CTX_PARAMS,
                         settable_ctx_params)::Forwarded<Operation, Provider>(),
      kEndOfFunctions};
  return functions;
}

}  // namespace siglane::provider
