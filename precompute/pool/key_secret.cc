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
  const auto add = [&](absl::Span<const uint64_t> value) {
    hasher.Update({reinterpret_cast<const uint8_t*>(value.data()),
                   value.size() * sizeof(uint64_t)});
  };
  Value secret;
  CopyTo(secret);
  hasher.Update(AsBytes("siglane key secret"));
  add(secret.word);
  for (const PrivateKey* key : keys) add(key->ExposeSecret());
  hasher.Finish(reinterpret_cast<uint8_t*>(&secret));
  for (size_t i = 0; i < Value::kWords; ++i) words()[i] = secret.word[i];
}

void KeySecret::CopyTo(Value& secret) const {
  for (size_t i = 0; i < Value::kWords; ++i) secret.word[i] = words()[i];
}

}  // namespace siglane
