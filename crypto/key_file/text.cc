#include "crypto/key_file/text.h"

#include <algorithm>
#include <cstdint>

#include "crypto/secret/constant_time.h"

namespace siglane::key_file {
namespace {

uint64_t MaskIfBetween(uint8_t c, uint8_t first, uint8_t last) {
  const uint64_t outside = (uint64_t{c} - first) | (uint64_t{last} - c);
  return ~MaskFromBit(outside >> 63);
}

uint64_t MaskIfIs(uint8_t c, uint8_t other) { return MaskIfZero(c ^ other); }

// A run of characters whose values count up from `value`.
struct Digits {
  uint8_t first;
  uint8_t last;
  uint8_t value;
};

constexpr Digits kHex[] = {{'0', '9', 0}, {'a', 'f', 10}, {'A', 'F', 10}};
constexpr Digits kBase64[] = {{'A', 'Z', 0},  {'a', 'z', 26}, {'0', '9', 52},
                              {'+', '+', 62}, {'-', '-', 62}, {'/', '/', 63},
                              {'_', '_', 63}};

// Each digit gives kBits bits, and those that fill no last byte are dropped.
template <int kBits, size_t kRuns>
std::optional<SecretBytes> Decode(std::string_view text,
                                  const Digits (&alphabet)[kRuns]) {
  if (text.empty() || text.size() * kBits % 8 >= kBits) {
    return std::nullopt;
  }
  SecretBytes bytes(text.size() * kBits / 8);
  uint64_t all_known = ~uint64_t{0};
  uint64_t bits = 0;
  size_t count = 0;
  for (const uint8_t c : text) {
    uint64_t known = 0;
    uint64_t value = 0;
    for (const Digits& run : alphabet) {
      const uint64_t mask = MaskIfBetween(c, run.first, run.last);
      known |= mask;
      value |= mask & (uint64_t{c} - run.first + run.value);
    }
    all_known &= known;
    bits = bits << kBits | (value & ((1 << kBits) - 1));
    count += kBits;
    if (count % 8 < kBits) {
      bytes[count / 8 - 1] = static_cast<char>(bits >> count % 8);
    }
  }
  if (Declassify(all_known) == 0) return std::nullopt;
  return bytes;
}

bool Is(char c, char mark) { return Declassify(MaskIfIs(c, mark)) != 0; }

}  // namespace

size_t FindMarker(std::string_view text, std::string_view marker, size_t from) {
  for (size_t at = from; at + marker.size() <= text.size(); ++at) {
    uint8_t difference = 0;
    for (size_t i = 0; i < marker.size(); ++i) {
      difference |= text[at + i] ^ marker[i];
    }
    if (Declassify(MaskIfZero(difference)) != 0) return at;
  }
  return std::string_view::npos;
}

SecretBytes Squeeze(std::string_view text) {
  SecretBytes kept;
  kept.reserve(text.size());
  uint64_t escaped = 0;
  for (const char c : text) {
    const uint64_t layout =
        escaped & (MaskIfIs(c, 'n') | MaskIfIs(c, 'r') | MaskIfIs(c, 't'));
    escaped = MaskIfIs(c, '\\');
    if (Declassify(MaskIfBetween(c, '!', '~') & ~escaped & ~layout) != 0) {
      kept.push_back(c);
    }
  }
  return kept;
}

std::optional<SecretBytes> DecodeBase64(std::string_view text) {
  while (!text.empty() && Is(text.back(), '=')) text.remove_suffix(1);
  return Decode<6>(text, kBase64);
}

std::optional<SecretBytes> DecodeHex(std::string_view text) {
  if (text.size() >= 2 &&
      Declassify(MaskIfIs(text[0], '0') & MaskIfIs(text[1] | 0x20, 'x')) != 0) {
    text.remove_prefix(2);
  }
  SecretBytes digits;
  digits.reserve(text.size());
  for (const char c : text) {
    if (digits.size() % 2 != 0 || !Is(c, ':')) digits.push_back(c);
  }
  return Decode<4>(View(digits), kHex);
}

std::optional<SecretBytes> FitToSize(std::string_view number, size_t size) {
  while (number.size() > size && Is(number[0], 0)) number.remove_prefix(1);
  if (number.size() > size) return std::nullopt;
  SecretBytes bytes(size);
  std::ranges::copy_backward(number, bytes.end());
  return bytes;
}

}  // namespace siglane::key_file
