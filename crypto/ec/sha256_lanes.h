// SHA-256 (FIPS 180-4) and its HMAC, on a message in each lane of `V`, a vector
// of uint32_t. Messages and digests are in words. OpenSSL offers no such call.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/field/integer.h"

namespace siglane::ec {
namespace {

// The first 32 bits after the point of the square or cube roots of the first
// primes: the hash's initial state, and its round constants.
template <size_t kCount>
struct RootsOfPrimes {
  consteval explicit RootsOfPrimes(int degree) {
    uint64_t prime = 1;
    for (uint32_t& fraction : at) {
      for (bool composite = true; composite;) {
        ++prime;
        composite = false;
        for (uint64_t d = 2; d * d <= prime; ++d) composite |= prime % d == 0;
      }
      Uint128 root = 0;
      for (int bit = 36; bit >= 0; --bit) {
        const Uint128 next = root | Uint128{1} << bit;
        const Uint128 power = next * next * (degree == 3 ? next : 1);
        if (power <= Uint128{prime} << 32 * degree) root = next;
      }
      fraction = static_cast<uint32_t>(root);
    }
  }

  uint32_t at[kCount] = {};
};

template <class V>
struct Sha256Lanes {
  static Sha256Lanes Initial() {
    static constexpr RootsOfPrimes<8> kState(2);
    Sha256Lanes hash;
    for (int i = 0; i < 8; ++i) hash.word[i] = V{} + kState.at[i];
    return hash;
  }

  // Takes in a block, which it spoils.
  [[gnu::noinline]] void Compress(V* w) {
    static constexpr RootsOfPrimes<64> kRound(3);
    V v[8];
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) v[i] = word[i];
    for (int first = 0; first < 64; first += 16) {
#pragma GCC unroll 16
      for (int i = 0; i < 16; ++i) {
        // The working variables stay where they are, and their names rotate.
        const V a = v[-i & 7], b = v[(1 - i) & 7], c = v[(2 - i) & 7];
        const V e = v[(4 - i) & 7], f = v[(5 - i) & 7], g = v[(6 - i) & 7];
        const V sum = v[(7 - i) & 7] + w[i] + kRound.at[first + i] +
                      (g ^ (e & (f ^ g))) +
                      (Rotate(e, 6) ^ Rotate(e, 11) ^ Rotate(e, 25));
        v[(3 - i) & 7] += sum;
        v[(7 - i) & 7] = sum + (b ^ ((a ^ b) & (b ^ c))) +
                         (Rotate(a, 2) ^ Rotate(a, 13) ^ Rotate(a, 22));
        if (first == 48) continue;
        const V x = w[(i + 1) & 15], y = w[(i + 14) & 15];
        w[i] += w[(i + 9) & 15] + (Rotate(x, 7) ^ Rotate(x, 18) ^ x >> 3) +
                (Rotate(y, 17) ^ Rotate(y, 19) ^ y >> 10);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) word[i] += v[i];
  }

  // The digest, where the state has taken in one block, and `rest` has `bytes`
  // more. If their last word is partial, the rest of it is zeros.
  Sha256Lanes Finish(const V* rest, size_t bytes) const {
    Sha256Lanes hash = *this;
    const size_t words = (bytes + 8) / 64 * 16 + 16;
    for (size_t first = 0; first < words; first += 16) {
      V block[16];
      for (size_t i = 0; i < 16; ++i) {
        const size_t at = first + i;
        block[i] = 4 * at < bytes ? rest[at] : V{};
        if (at == bytes / 4) block[i] |= 0x80000000U >> 8 * (bytes % 4);
        if (at + 1 == words) block[i] += static_cast<uint32_t>(512 + 8 * bytes);
      }
      hash.Compress(block);
    }
    return hash;
  }

  [[gnu::always_inline]] static V Rotate(V a, int bits) {
    return a >> bits | a << (32 - bits);
  }

  alignas(sizeof(V)) V word[8];
};

template <class V>
class HmacLanes {
 public:
  using Digest = Sha256Lanes<V>;

  explicit HmacLanes(const Digest& key)
      : inner_(Keyed(key, 0x36363636)), outer_(Keyed(key, 0x5c5c5c5c)) {}

  Digest Of(const V* message, size_t bytes) const {
    return outer_.Finish(inner_.Finish(message, bytes).word, 32);
  }

 private:
  static Digest Keyed(const Digest& key, uint32_t pad) {
    V block[16];
    for (int i = 0; i < 16; ++i) block[i] = (i < 8 ? key.word[i] : V{}) ^ pad;
    Digest hash = Digest::Initial();
    hash.Compress(block);
    return hash;
  }

  Digest inner_;
  Digest outer_;
};

}  // namespace
}  // namespace siglane::ec
