// One signing operation with a key of the service's. Hashing is done here, so
// only a digest travels. Results are OpenSSL's: 1, or 0 with an error.

#pragma once

#include <openssl/core.h>
#include <openssl/evp.h>

#include <cstdint>
#include <memory>
#include <string>

#include "client/provider/key.h"

namespace siglane::provider {

class RemoteSigning {
 public:
  explicit RemoteSigning(const Key& key);
  RemoteSigning(const RemoteSigning& other);
  RemoteSigning& operator=(const RemoteSigning&) = delete;

  // Without a `signature`, these two only set `size` to the most it can be.
  int SignDigest(uint8_t* signature, size_t* size, size_t room,
                 const uint8_t* bytes, size_t count) const;
  int FinishMessage(uint8_t* signature, size_t* size, size_t room);

  // Without a `hash`, the one in use, or else SHA-256.
  int StartMessage(const char* hash);
  int AddToMessage(const uint8_t* bytes, size_t size);

  int GetParams(OSSL_PARAM* params) const;
  int SetParams(const OSSL_PARAM* params);

 private:
  int SetHash(const char* name);
  int Refuse(const std::string& cause) const;

  const Provider& provider_;
  std::shared_ptr<const RemoteKey> key_;
  std::shared_ptr<EVP_MD> hash_;  // Null if a digest may have any length.
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> message_{nullptr,
                                                              EVP_MD_CTX_free};
};

}  // namespace siglane::provider
