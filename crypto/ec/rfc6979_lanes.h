// The steps of precompute/rfc6979.cc up to the first candidate, for as many
// digests at once as `V` has lanes.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/types/span.h"
#include "crypto/ec/sha256_lanes.h"
#include "crypto/hash.h"
#include "crypto/secret/slots.h"

namespace siglane::ec {
namespace {

template <const Curve& kCurve, class V>
void FirstCandidates(const uint64_t* key, absl::Span<const Digest> digests,
                     bool hedged, Slots slots) {
  using Int = Integer<kCurve.words()>;
  using State = Sha256Lanes<V>;
  constexpr size_t kLanes = sizeof(V) / sizeof(uint32_t);
  constexpr size_t kSize = kCurve.bytes() / 4;  // Of a scalar, in such words.
  const auto big_endian_word = [](const uint64_t* number, size_t i) {
    return static_cast<uint32_t>(number[(kSize - 1 - i) / 2] >> (~i & 1) * 32);
  };
  const HmacLanes<V> unkeyed(State{});
  const size_t seed_size = (hedged ? 3 : 2) * kSize;

  for (size_t first = 0; first < digests.size(); first += kLanes) {
    const size_t count = std::min(kLanes, digests.size() - first);
    // The key, the digest and the additional data.
    alignas(sizeof(V)) uint32_t seed[3 * kSize + 1][kLanes] = {};
    for (size_t lane = 0; lane < count; ++lane) {
      const Int e = ReduceOnce(Resize<Int>(digests[first + lane].value),
                               Resize<Int>(kCurve.n));
      const ByteView extra(
          reinterpret_cast<const uint8_t*>(slots.At(first + lane).data()),
          kCurve.bytes());
      const Int as_number = Int::FromBigEndian(extra);
#pragma GCC unroll 32
      for (size_t i = 0; i < kSize; ++i) {
        seed[i][lane] = big_endian_word(key, i);
        seed[kSize + i][lane] = big_endian_word(e.word, i);
        if (hedged)
          seed[2 * kSize + i][lane] = big_endian_word(as_number.word, i);
      }
    }

    HmacLanes<V> mac = unkeyed;
    State v;
    for (V& word : v.word) word = V{} + 0x01010101;
    for (uint32_t tag = 0; tag < 2; ++tag) {
      // V, the tag's byte, and the seed.
      V message[8 + 3 * kSize + 1];
      for (size_t i = 0; i < 8; ++i) message[i] = v.word[i];
      V before = V{} + tag;
      for (size_t i = 0; i <= seed_size; ++i) {
        V word;
        std::memcpy(&word, seed[i], sizeof(word));
        message[8 + i] = before << 24 | word >> 8;
        before = word;
      }
      mac = HmacLanes<V>(mac.Of(message, 32 + 1 + 4 * seed_size));
      v = mac.Of(v.word, 32);
    }

    for (size_t i = 0; i < kSize; i += 2) {
      if (i % 8 == 0) v = mac.Of(v.word, 32);
      for (size_t lane = 0; lane < count; ++lane) {
        slots.At(first + lane, 1)[(kSize - 1 - i) / 2] =
            uint64_t{v.word[i % 8][lane]} << 32 | v.word[i % 8 + 1][lane];
      }
    }
  }
}

}  // namespace
}  // namespace siglane::ec
