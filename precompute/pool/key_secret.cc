#include "precompute/pool/key_secret.h"

#include "crypto/hash.h"

namespace siglane {

void KeySecret::Mix(absl::Span<const PrivateKey* const> keys) {
  const std::lock_guard lock(mixing_);
  Rehash(keys);
  WipeStack();
}

// Not inlined, so that WipeStack reaches its temporaries.
[[gnu::noinline]] void KeySecret::Rehash(
    absl::Span<const PrivateKey* const> keys) {
  Hasher hasher(Hash::kSha256);
  const auto add = [&](const Int256& value) {
    hasher.Update({reinterpret_cast<const uint8_t*>(&value), sizeof(value)});
  };
  Int256 secret;
  CopyTo(secret);
  hasher.Update(AsBytes("siglane key secret"));
  add(secret);
  for (const PrivateKey* key : keys) add(key->ExposeSecret());
  hasher.Finish(reinterpret_cast<uint8_t*>(&secret));
  for (size_t i = 0; i < Int256::kWords; ++i) words()[i] = secret.word[i];
}

void KeySecret::CopyTo(Int256& secret) const {
  for (size_t i = 0; i < Int256::kWords; ++i) secret.word[i] = words()[i];
}

}  // namespace siglane
