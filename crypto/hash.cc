// OpenSSL 3 deprecates these calls in favour of EVP, which allocates, keeps the
// state where we cannot lock it, and doubles the cost of a short message.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "crypto/hash.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "crypto/secret/secret_memory.h"

namespace siglane {
namespace {

bool IsWide(Hash hash) {
  return hash == Hash::kSha384 || hash == Hash::kSha512;
}

SHA256_CTX* Narrow(void* state) { return static_cast<SHA256_CTX*>(state); }
SHA512_CTX* Wide(void* state) { return static_cast<SHA512_CTX*>(state); }

// A wrong digest would give a wrong verdict, so no failure is let pass. Where
// OpenSSL lacks SM3, SM2's self-test fails before anything gets here.
void RequireSm3(int result) {
  if (result != 1) std::abort();
}

const EVP_MD* Sm3() {
  static const EVP_MD* const kSm3 = EVP_MD_fetch(nullptr, "SM3", nullptr);
  return kSm3;
}

}  // namespace

bool HasSm3() { return Sm3() != nullptr; }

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
    case Hash::kSm3:
      sm3_ = EVP_MD_CTX_new();
      RequireSm3(sm3_ == nullptr ? 0
                                 : EVP_DigestInit_ex2(sm3_, Sm3(), nullptr));
      break;
  }
}

Hasher& Hasher::operator=(const Hasher& other) {
  if (this == &other) return *this;
  hash_ = other.hash_;
  if (hash_ == Hash::kSm3) {
    if (sm3_ == nullptr) sm3_ = EVP_MD_CTX_new();
    RequireSm3(sm3_ == nullptr ? 0 : EVP_MD_CTX_copy_ex(sm3_, other.sm3_));
  } else {
    std::memcpy(state_, other.state_, sizeof(state_));
  }
  return *this;
}

Hasher::~Hasher() {
  if (sm3_ != nullptr) EVP_MD_CTX_free(sm3_);
  Wipe(state_, sizeof(state_));
}

// Within each pair of hashes, only the initial state differs.
Hasher& Hasher::Update(ByteView bytes) {
  if (hash_ == Hash::kSm3) {
    RequireSm3(EVP_DigestUpdate(sm3_, bytes.data(), bytes.size()));
  } else if (IsWide(hash_)) {
    SHA512_Update(Wide(state_), bytes.data(), bytes.size());
  } else {
    SHA256_Update(Narrow(state_), bytes.data(), bytes.size());
  }
  return *this;
}

void Hasher::Finish(uint8_t* digest) {
  if (hash_ == Hash::kSm3) {
    RequireSm3(EVP_DigestFinal_ex(sm3_, digest, nullptr));
  } else if (IsWide(hash_)) {
    SHA512_Final(digest, Wide(state_));
  } else {
    SHA256_Final(digest, Narrow(state_));
  }
}

}  // namespace siglane
