#include "precompute/rfc6979.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "crypto/backends/kernels.h"

namespace siglane {
namespace {

// The RFC's K and V. K is kept as HMAC's two hash states after its padded key,
// which serve every use of that key.
class HmacGenerator {
 public:
  explicit HmacGenerator(Hash hash)
      : hash_(hash), size_(DigestSize(hash)), inner_(hash), outer_(hash) {
    std::fill_n(v_, size_, 1);
    const uint8_t zeros[kMaxDigestSize] = {};
    SetKey(zeros);
  }

  // K = HMAC(K, V | tag | seed | extra); V = HMAC(K, V).
  void Mix(uint8_t tag, ByteView seed, ByteView extra) {
    uint8_t key[kMaxDigestSize];
    Mac({{v_, size_}, {&tag, 1}, seed, extra}, key);
    SetKey(key);
    Mac({{v_, size_}}, v_);
  }

  Number Next(const Curve& curve) {
    uint8_t bytes[sizeof(Number) + kMaxDigestSize];
    for (size_t have = 0; have < curve.scalar_bytes(); have += size_) {
      Mac({{v_, size_}}, v_);
      std::copy_n(v_, size_, bytes + have);
    }
    return Digest::Leftmost(curve, bytes).value;
  }

 private:
  void SetKey(const uint8_t* key) {
    const size_t block_size = size_ > 32 ? 128 : 64;
    uint8_t block[128] = {};
    std::copy_n(key, size_, block);
    for (uint8_t& byte : block) byte ^= 0x36;
    inner_ = Hasher(hash_).Update({block, block_size});
    for (uint8_t& byte : block) byte ^= 0x36 ^ 0x5c;
    outer_ = Hasher(hash_).Update({block, block_size});
  }

  void Mac(std::initializer_list<ByteView> parts, uint8_t* out) const {
    Hasher inner = inner_;
    for (const ByteView part : parts) inner.Update(part);
    inner.Finish(out);
    Hasher(outer_).Update({out, size_}).Finish(out);
  }

  const Hash hash_;
  const size_t size_;
  Hasher inner_;
  Hasher outer_;
  uint8_t v_[kMaxDigestSize];
};

}  // namespace

[[gnu::noinline]] void DeriveNonce(Hash hash, const PrivateKey& key,
                                   const Digest& digest, ByteView extra,
                                   int skip, absl::Span<uint64_t> k) {
  const Curve& curve = key.curve();
  uint8_t both[2 * sizeof(Number)];
  curve.WriteScalar(Number::FromWords(key.ExposeSecret()), both);
  curve.WriteScalar(ReduceOnce(digest.value, curve.n),
                    both + curve.scalar_bytes());
  const ByteView seed(both, 2 * curve.scalar_bytes());

  HmacGenerator generator(hash);
  generator.Mix(0, seed, extra);
  generator.Mix(1, seed, extra);
  for (;;) {
    generator.Next(curve).ToWords(k);
    // A rejected candidate is not used, so rejecting it reveals nothing.
    if (Declassify(curve.IsScalar(k.data())) && skip-- == 0) return;
    generator.Mix(0, {}, {});
  }
}

[[gnu::noinline]] void DeriveNonces(const Backend& backend, Hash hash,
                                    const PrivateKey& key,
                                    absl::Span<const Digest> digests,
                                    bool hedged, int skip, Slots nonces) {
  const Curve& curve = key.curve();
  // No standard derives nonces with SM3, whose state OpenSSL would keep in
  // memory that is not locked.
  if (hash == Hash::kSm3) hash = Hash::kSha256;
  // Fewer would leave too many of a vector's lanes empty.
  constexpr size_t kLeastTogether = 6;
  const auto together =
      backend.KernelsFor(curve, nonces.size()).first_candidates;
  const bool found = together != nullptr && hash == Hash::kSha256 &&
                     skip == 0 && nonces.size() >= kLeastTogether;
  if (found) together(key.ExposeSecret().data(), digests, hedged, nonces);
  for (size_t i = 0; i < nonces.size(); ++i) {
    const absl::Span<uint64_t> k = nonces.At(i);
    if (found && Declassify(curve.IsScalar(nonces.At(i, 1).data()))) {
      std::ranges::copy(nonces.At(i, 1), k.begin());
      continue;
    }
    const ByteView extra(reinterpret_cast<const uint8_t*>(k.data()),
                         hedged ? curve.scalar_bytes() : 0);
    DeriveNonce(hash, key, digests[i], extra, skip, k);
  }
}

}  // namespace siglane
