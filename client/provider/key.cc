// Key management. It differs from the built-in one only where a private half
// that the service holds is concerned.

#include "client/provider/key.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/params.h>
#include <openssl/x509.h>

#include "client/provider/dispatch.h"

namespace siglane::provider {
namespace {

#define KEY_FUNCTION(ID, name)                                    \
  Function<OSSL_FUNC_KEYMGMT_##ID, OSSL_FUNC_keymgmt_##name##_fn, \
           &Builtin::ec_keys>

constexpr int kPrivate = OSSL_KEYMGMT_SELECT_PRIVATE_KEY;
constexpr int kPublic = OSSL_KEYMGMT_SELECT_PUBLIC_KEY;

bool IsRemote(const void* key) {
  return key != nullptr && As<Key>(key).remote != nullptr;
}

// The public half answers for a private half that is in the service.
int Visible(const void* key, int selection) {
  if (!IsRemote(key) || (selection & kPrivate) == 0) return selection;
  return (selection & ~kPrivate) | kPublic;
}

Key* Wrap(const Provider& provider, void* inner) {
  return inner == nullptr ? nullptr : new Key(provider, inner);
}

int RefuseChange(const Key& key) {
  return key.provider.Fail(Reason::kUnsupported,
                           key.remote->Name() + " cannot be altered");
}

void* NewKey(void* provider) {
  return Wrap(As<Provider>(provider),
              KEY_FUNCTION(NEW, new)::Forward<Provider>(provider));
}

void* LoadKey(const void* reference, size_t size) {
  if (size != sizeof(KeyReference)) return nullptr;
  return As<KeyReference>(const_cast<void*>(reference)).release();
}

void* DuplicateKey(const void* original, int selection) {
  const Key& key = As<Key>(original);
  Key* copy = Wrap(key.provider, KEY_FUNCTION(DUP, dup)::CallBuiltin(
                                     key.inner, Visible(original, selection)));
  if (copy != nullptr && (selection & kPrivate) != 0) copy->remote = key.remote;
  return copy;
}

int Has(const void* key, int selection) {
  return KEY_FUNCTION(HAS, has)::Forward<Key>(key, Visible(key, selection));
}

int Validate(const void* key, int selection, int depth) {
  return KEY_FUNCTION(VALIDATE, validate)::Forward<Key>(
      key, Visible(key, selection), depth);
}

int Match(const void* one, const void* other, int selection) {
  return KEY_FUNCTION(MATCH, match)::Forward<Key, Key>(
      one, other, Visible(one, Visible(other, selection)));
}

int Import(void* key, int selection, const OSSL_PARAM* params) {
  if (IsRemote(key)) return RefuseChange(As<Key>(key));
  return KEY_FUNCTION(IMPORT, import)::Forward<Key>(key, selection, params);
}

int Export(void* data, int selection, OSSL_CALLBACK* callback, void* argument) {
  const Key& key = As<Key>(data);
  if (key.remote != nullptr && (selection & kPrivate) != 0) {
    return key.provider.Fail(
        Reason::kNotExportable,
        key.remote->Name() + " stays in the service, and can only sign");
  }
  return KEY_FUNCTION(EXPORT, export)::CallBuiltin(key.inner, selection,
                                                   callback, argument);
}

int SetKeyParams(void* key, const OSSL_PARAM* params) {
  if (IsRemote(key) &&
      OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY)) {
    return RefuseChange(As<Key>(key));
  }
  return KEY_FUNCTION(SET_PARAMS, set_params)::Forward<Key>(key, params);
}

const char* OperationName(int operation) {
  if (operation == OSSL_OP_SIGNATURE) return kSignatureName;
  return operation == OSSL_OP_KEYEXCH ? "ECDH" : nullptr;
}

// The making of an ordinary key, such as a TLS key share.
struct Generation {
  const Provider& provider;
  void* inner;
};

void* StartGeneration(void* provider, int selection, const OSSL_PARAM* params) {
  void* inner = KEY_FUNCTION(GEN_INIT, gen_init)::Forward<Provider>(
      provider, selection, params);
  return inner == nullptr ? nullptr
                          : new Generation{As<Provider>(provider), inner};
}

void* Generate(void* generation, OSSL_CALLBACK* callback, void* argument) {
  return Wrap(As<Generation>(generation).provider,
              KEY_FUNCTION(GEN, gen)::Forward<Generation>(generation, callback,
                                                          argument));
}

void EndGeneration(void* generation) {
  KEY_FUNCTION(GEN_CLEANUP, gen_cleanup)::Forward<Generation>(generation);
  Delete<Generation>(generation);
}

}  // namespace

std::unique_ptr<Key> Key::FromStub(const Provider& provider, const Stub& stub) {
  std::unique_ptr<Key> key(
      Wrap(provider, KEY_FUNCTION(NEW, new)::CallBuiltin(provider.inner)));
  if (key == nullptr) return nullptr;
  const auto* der = reinterpret_cast<const uint8_t*>(stub.spki.data());
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> parsed(
      d2i_PUBKEY_ex(nullptr, &der, stub.spki.size(), Builtin::Get().library,
                    nullptr),
      EVP_PKEY_free);
  const auto import = [](const OSSL_PARAM* params, void* into) {
    return Import(into, EVP_PKEY_PUBLIC_KEY, params);
  };
  if (parsed == nullptr || !EVP_PKEY_is_a(parsed.get(), "EC") ||
      !EVP_PKEY_export(parsed.get(), EVP_PKEY_PUBLIC_KEY, import, key.get())) {
    provider.Fail(
        Reason::kBadStub,
        "its public key is not a point of a curve that OpenSSL has for ECDSA");
    return nullptr;
  }
  key->remote = RemoteKey::Open(provider, stub, *parsed);
  if (key->remote == nullptr) return nullptr;
  return key;
}

Key::~Key() { KEY_FUNCTION(FREE, free)::CallBuiltin(inner); }

const OSSL_DISPATCH* KeyFunctions() {
  static const OSSL_DISPATCH functions[] = {
      KEY_FUNCTION(NEW, new)::Is<NewKey>(),
      KEY_FUNCTION(LOAD, load)::Is<LoadKey>(),
      KEY_FUNCTION(DUP, dup)::Is<DuplicateKey>(),
      KEY_FUNCTION(FREE, free)::Is<Delete<Key>>(),
      KEY_FUNCTION(HAS, has)::Is<Has>(),
      KEY_FUNCTION(VALIDATE, validate)::Is<Validate>(),
      KEY_FUNCTION(MATCH, match)::Is<Match>(),
      KEY_FUNCTION(IMPORT, import)::Is<Import>(),
      KEY_FUNCTION(IMPORT_TYPES, import_types)::Forwarded<>(),
      KEY_FUNCTION(EXPORT, export)::Is<Export>(),
      KEY_FUNCTION(EXPORT_TYPES, export_types)::Forwarded<>(),
      KEY_FUNCTION(GET_PARAMS, get_params)::Forwarded<Key>(),
      KEY_FUNCTION(GETTABLE_PARAMS, gettable_params)::Forwarded<Provider>(),
      KEY_FUNCTION(SET_PARAMS, set_params)::Is<SetKeyParams>(),
      KEY_FUNCTION(SETTABLE_PARAMS, settable_params)::Forwarded<Provider>(),
      KEY_FUNCTION(QUERY_OPERATION_NAME,
                   query_operation_name)::Is<OperationName>(),
      KEY_FUNCTION(GEN_INIT, gen_init)::Is<StartGeneration>(),
      KEY_FUNCTION(GEN_SET_TEMPLATE,
                   gen_set_template)::Forwarded<Generation, Key>(),
      KEY_FUNCTION(GEN_SET_PARAMS, gen_set_params)::Forwarded<Generation>(),
      KEY_FUNCTION(GEN_SETTABLE_PARAMS,
                   gen_settable_params)::Forwarded<Generation, Provider>(),
      KEY_FUNCTION(GEN, gen)::Is<Generate>(),
      KEY_FUNCTION(GEN_CLEANUP, gen_cleanup)::Is<EndGeneration>(),
      kEndOfFunctions};
  return functions;
}

}  // namespace siglane::provider
