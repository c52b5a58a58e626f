// SHA-256 of many public messages, one in each lane of `V`.

#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/types/span.h"
#include "crypto/ec/sha256_lanes.h"
#include "crypto/hash.h"

namespace siglane::ec {
namespace {

template <const Curve& kCurve, class V>
class LaneHasher {
 public:
  // Messages of one length in blocks go together, so that no lane idles.
  static void HashEachVartime(absl::Span<const HashJob> jobs) {
    Group waiting[kMostBlocks];
    for (const HashJob& job : jobs) {
      if (Blocks(job) > kMostBlocks) {
        HashAlone(job);
      } else {
        Add(job, waiting[Blocks(job) - 1]);
      }
    }
    Group mixed;
    for (const Group& group : waiting) {
      for (size_t i = 0; i < group.size; ++i) Add(*group.job[i], mixed);
    }
    for (size_t i = 0; i < mixed.size; ++i) HashAlone(*mixed.job[i]);
  }

 private:
  static_assert(kCurve.bits >= 256 &&
                std::endian::native == std::endian::little);
  static constexpr size_t kLanes = sizeof(V) / sizeof(uint32_t);
  static constexpr size_t kMostBlocks = 16;

  struct Group {
    const HashJob* job[kLanes];  // None has fewer blocks than one before it.
    size_t size = 0;
  };

  static size_t Blocks(const HashJob& job) {
    return (job.message.size() + 8) / 64 + 1;
  }

  static void HashAlone(const HashJob& job) {
    *job.digest = Digest::OfMessage(kCurve, Hash::kSha256, job.message);
  }

  static void Add(const HashJob& job, Group& group) {
    group.job[group.size++] = &job;
    if (group.size < kLanes) return;
    HashGroup(group);
    group.size = 0;
  }

  [[gnu::noinline]] static void HashGroup(const Group& group) {
    // What follows a message's whole blocks, with the padding.
    alignas(64) uint8_t ends[kLanes][128];
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const ByteView message = group.job[lane]->message;
      const ByteView rest = message.last(message.size() % 64);
      for (size_t at = 0; at < 128; at += sizeof(V)) {
        *reinterpret_cast<V*>(ends[lane] + at) = V{};
      }
      *std::ranges::copy(rest, ends[lane]).out = 0x80;
      const uint64_t bits = __builtin_bswap64(8 * message.size());
      std::memcpy(ends[lane] + (rest.size() < 56 ? 56 : 120), &bits, 8);
    }

    auto hash = Sha256Lanes<V>::Initial();
    size_t done = 0;
    for (size_t block = 0; done < kLanes; ++block) {
      const uint8_t* from[kLanes];
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const ByteView message = group.job[lane]->message;
        const size_t whole = message.size() / 64;
        from[lane] = block < whole ? message.data() + 64 * block
                                   : ends[lane] + (block > whole ? 64 : 0);
      }
      V words[16];
      for (size_t first = 0; first < 16; first += kLanes) {
        LoadWords(from, 4 * first, words + first,
                  std::make_index_sequence<kLanes>());
      }
      hash.Compress(words);
      for (; done < kLanes && Blocks(*group.job[done]) == block + 1; ++done) {
        Number& value = group.job[done]->digest->value;
        value = {};
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; ++i) {
          value.word[3 - i] = uint64_t{hash.word[2 * i][done]} << 32 |
                              hash.word[2 * i + 1][done];
        }
      }
    }
  }

  // words[i] gets the i-th big-endian word after `offset` of each lane's block.
  // Interleaving a matrix's halves log2(kLanes) times transposes it.
  template <size_t... kI>
  [[gnu::always_inline]] static void LoadWords(const uint8_t* const* from,
                                               size_t offset, V* words,
                                               std::index_sequence<kI...>) {
    constexpr size_t kHalf = kLanes / 2;
    V rows[kLanes];
    (std::memcpy(&rows[kI], from[kI] + offset, sizeof(V)), ...);
#pragma GCC unroll 4
    for (size_t times = 1; times < kLanes; times *= 2) {
      const V before[] = {rows[kI]...};
#pragma GCC unroll 8
      for (size_t i = 0; i < kHalf; ++i) {
        const V a = before[i];
        const V b = before[i + kHalf];
        rows[2 * i] =
            __builtin_shufflevector(a, b, (kI / 2 + kI % 2 * kLanes)...);
        rows[2 * i + 1] = __builtin_shufflevector(
            a, b, (kHalf + kI / 2 + kI % 2 * kLanes)...);
      }
    }
    ((words[kI] = (Sha256Lanes<V>::Rotate(rows[kI], 8) & 0xff00ff00) |
                  (Sha256Lanes<V>::Rotate(rows[kI], 24) & 0x00ff00ff)),
     ...);
  }
};

}  // namespace
}  // namespace siglane::ec
