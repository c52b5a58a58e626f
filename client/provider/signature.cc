// ECDSA. Signing with a key of the service's goes there, and everything else to
// the built-in provider.

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/params.h>
#include <openssl/x509.h>

#include <algorithm>
#include <new>
#include <optional>

#include "base/escape.h"
#include "client/provider/dispatch.h"
#include "client/provider/key.h"

namespace siglane::provider {
namespace {

#define SIGNATURE_FUNCTION(ID, name)                                  \
  Function<OSSL_FUNC_SIGNATURE_##ID, OSSL_FUNC_signature_##name##_fn, \
           &Builtin::ecdsa>

// The hashes that OpenSSL's own ECDSA takes, and the algorithm that X.509 names
// for each, if any.
struct Hash {
  int nid;
  int algorithm;
};
constexpr Hash kHashes[] = {{NID_sha256, NID_ecdsa_with_SHA256},
                            {NID_sha384, NID_ecdsa_with_SHA384},
                            {NID_sha512, NID_ecdsa_with_SHA512},
                            {NID_sha224, NID_ecdsa_with_SHA224},
                            {NID_sha1, NID_ecdsa_with_SHA1},
                            {NID_sha512_224, NID_undef},
                            {NID_sha512_256, NID_undef},
                            {NID_sha3_224, NID_ecdsa_with_SHA3_224},
                            {NID_sha3_256, NID_ecdsa_with_SHA3_256},
                            {NID_sha3_384, NID_ecdsa_with_SHA3_384},
                            {NID_sha3_512, NID_ecdsa_with_SHA3_512}};

const Hash* Describe(const EVP_MD* hash) {
  if (hash == nullptr) return nullptr;
  const Hash* found =
      std::ranges::find(kHashes, EVP_MD_get_type(hash), &Hash::nid);
  return found == std::end(kHashes) ? nullptr : found;
}

// A DER AlgorithmIdentifier, which for ECDSA has no parameters.
int SetAlgorithm(OSSL_PARAM* param, int algorithm) {
  const X509_ALGOR identifier{.algorithm = OBJ_nid2obj(algorithm)};
  uint8_t* der = nullptr;
  const int size = i2d_X509_ALGOR(&identifier, &der);
  const int set = size > 0 && OSSL_PARAM_set_octet_string(param, der, size);
  OPENSSL_free(der);
  return set;
}

// One signing operation with a key of the service's. Hashing is done here, so
// only a digest travels. Results are OpenSSL's: 1, or 0 with an error.
class RemoteSigning {
 public:
  explicit RemoteSigning(const Key& key)
      : provider_(key.provider), key_(key.remote) {}

  RemoteSigning(const RemoteSigning& other)
      : provider_(other.provider_), key_(other.key_), hash_(other.hash_) {
    if (other.message_ == nullptr) return;
    message_.reset(EVP_MD_CTX_new());
    if (message_ == nullptr ||
        !EVP_MD_CTX_copy_ex(message_.get(), other.message_.get())) {
      throw std::bad_alloc();
    }
  }
  RemoteSigning& operator=(const RemoteSigning&) = delete;

  // Without a `signature`, this and the next only set `size` to the most it can
  // be.
  int SignDigest(uint8_t* signature, size_t* size, size_t room,
                 const uint8_t* bytes, size_t count) const {
    const std::string_view digest(reinterpret_cast<const char*>(bytes), count);
    const size_t most = key_->max_signature_bytes();
    if (signature == nullptr) {
      *size = most;
      return 1;
    }
    if (room < most) {
      return Refuse("a signature needs room for " + std::to_string(most) +
                    " bytes");
    }
    if (hash_ != nullptr &&
        std::ssize(digest) != EVP_MD_get_size(hash_.get())) {
      return Refuse(std::to_string(digest.size()) +
                    " bytes are not a digest of " +
                    EVP_MD_get0_name(hash_.get()));
    }
    const std::optional<std::string> made = key_->Sign(provider_, digest);
    if (!made) return 0;
    *size = made->copy(reinterpret_cast<char*>(signature), room);
    return 1;
  }

  int FinishMessage(uint8_t* signature, size_t* size, size_t room) {
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned digest_size = 0;
    if (signature != nullptr) {
      const auto message = std::move(message_);
      if (message == nullptr) return Refuse("no message has been started");
      if (!EVP_DigestFinal_ex(message.get(), digest, &digest_size)) return 0;
    }
    return SignDigest(signature, size, room, digest, digest_size);
  }

  // Without a `hash`, the one in use, or else SHA-256.
  int StartMessage(const char* hash) {
    message_.reset();
    if (hash == nullptr && hash_ == nullptr) hash = "SHA256";
    if (hash != nullptr && !SetHash(hash)) return 0;
    message_.reset(EVP_MD_CTX_new());
    return message_ != nullptr &&
           EVP_DigestInit_ex2(message_.get(), hash_.get(), nullptr);
  }

  int AddToMessage(const uint8_t* bytes, size_t size) {
    if (message_ == nullptr) return Refuse("no message has been started");
    return EVP_DigestUpdate(message_.get(), bytes, size);
  }

  int GetParams(OSSL_PARAM* params) const {
    const Hash* hash = Describe(hash_.get());
    for (OSSL_PARAM* param = params; param != nullptr && param->key != nullptr;
         ++param) {
      const std::string_view name = param->key;
      int set = 1;
      if (name == OSSL_SIGNATURE_PARAM_ALGORITHM_ID) {
        set = hash != nullptr && hash->algorithm != NID_undef
                  ? SetAlgorithm(param, hash->algorithm)
                  : Refuse("X.509 has no name for ECDSA with this hash");
      } else if (name == OSSL_SIGNATURE_PARAM_DIGEST) {
        set = OSSL_PARAM_set_utf8_string(
            param, hash == nullptr ? "" : EVP_MD_get0_name(hash_.get()));
      } else if (name == OSSL_SIGNATURE_PARAM_DIGEST_SIZE) {
        set = OSSL_PARAM_set_size_t(
            param, hash == nullptr ? 0 : EVP_MD_get_size(hash_.get()));
      }
      if (!set) return 0;
    }
    return 1;
  }

  int SetParams(const OSSL_PARAM* params) {
    // OpenSSL 3.2 asks for RFC 6979 in this way.
    const OSSL_PARAM* nonces = OSSL_PARAM_locate_const(params, "nonce-type");
    unsigned type = 0;
    if (nonces != nullptr &&
        (!OSSL_PARAM_get_uint(nonces, &type) || type != 0)) {
      return Refuse("the service's --nonces decides how nonces are made");
    }
    const OSSL_PARAM* hash =
        OSSL_PARAM_locate_const(params, OSSL_SIGNATURE_PARAM_DIGEST);
    if (hash == nullptr) return 1;
    char name[64];
    char* buffer = name;
    return OSSL_PARAM_get_utf8_string(hash, &buffer, sizeof(name)) &&
           SetHash(name);
  }

 private:
  int SetHash(const char* name) {
    std::shared_ptr<EVP_MD> hash(
        EVP_MD_fetch(Builtin::Get().library, name, nullptr), EVP_MD_free);
    const Hash* known = Describe(hash.get());
    if (known == nullptr) {
      return Refuse("ECDSA does not take the hash " + Quoted(name));
    }
    if (message_ != nullptr && known != Describe(hash_.get())) {
      return Refuse("the hash cannot change within a message");
    }
    hash_ = std::move(hash);
    return 1;
  }

  int Refuse(const std::string& cause) const {
    return provider_.Fail(Reason::kUnsupported, key_->Name() + ": " + cause);
  }

  const Provider& provider_;
  std::shared_ptr<const RemoteKey> key_;
  std::shared_ptr<EVP_MD> hash_;  // Null if a digest may have any length.
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> message_{nullptr,
                                                              EVP_MD_CTX_free};
};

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
