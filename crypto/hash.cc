// OpenSSL 3 deprecates these calls in favour of EVP, which allocates, keeps the
// state where we cannot lock it, and doubles the cost of a short message.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "crypto/hash.h"

#include <openssl/sha.h>

#include <algorithm>

#include "crypto/secret/secret_memory.h"

namespace siglane {
namespace {

bool IsWide(Hash hash) {
  return hash == Hash::kSha384 || hash == Hash::kSha512;
}

SHA256_CTX* Narrow(void* state) { return static_cast<SHA256_CTX*>(state); }
SHA512_CTX* Wide(void* state) { return static_cast<SHA512_CTX*>(state); }

}  // namespace

Digest Digest::OfMessage(const Curve& curve, Hash hash, ByteView message) {
  uint8_t digest[kMaxDigestSize];
  Hasher(hash).Update(message).Finish(digest);
  return Leftmost(curve, {digest, DigestSize(hash)});
}

Hasher::Hasher(Hash hash) : hash_(hash) {
  static_assert(sizeof(state_) >=
                std::max(sizeof(SHA256_CTX), sizeof(SHA512_CTX)));
  switch (hash) {
    case Hash::kSha224:
      SHA224_Init(Narrow(state_));
      break;
    case Hash::kSha256:
      SHA256_Init(Narrow(state_));
      break;
    case Hash::kSha384:
      SHA384_Init(Wide(state_));
      break;
    case Hash::kSha512:
      SHA512_Init(Wide(state_));
      break;
  }
}

Hasher::~Hasher() { Wipe(state_, sizeof(state_)); }

// Within each pair of hashes, only the initial state differs.
Hasher& Hasher::Update(ByteView bytes) {
  if (IsWide(hash_)) {
    SHA512_Update(Wide(state_), bytes.data(), bytes.size());
  } else {
    SHA256_Update(Narrow(state_), bytes.data(), bytes.size());
  }
  return *this;
}

void Hasher::Finish(uint8_t* digest) {
  if (IsWide(hash_)) {
    SHA512_Final(digest, Wide(state_));
  } else {
    SHA256_Final(digest, Narrow(state_));
  }
}

}  // namespace siglane
