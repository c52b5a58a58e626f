#include "crypto/signature.h"

#include <cstring>

#include "crypto/curves/p256.h"

namespace siglane {
namespace {

constexpr uint8_t kSequenceTag = 0x30;
constexpr uint8_t kIntegerTag = 0x02;
constexpr size_t kSize = Int256::kBytes;

// Takes one element off the front of `rest`, and returns its content.
[[gnu::always_inline]] inline std::optional<ByteView> TakeElement(
    uint8_t tag, ByteView& rest) {
  if (rest.size() < 2 || rest[0] != tag) return std::nullopt;
  size_t length = rest[1];
  size_t header = 2;
  if (length >= 0x80) {
    // The long form. No signature in range needs it, but a larger curve's does,
    // and that is invalid rather than malformed.
    header += length & 0x7f;
    if (header == 2 || header > 6 || rest.size() < header || rest[2] == 0) {
      return std::nullopt;
    }
    length = 0;
    for (size_t i = 2; i < header; ++i) length = length << 8 | rest[i];
    if (length < 0x80) return std::nullopt;
  }
  if (length > rest.size() - header) return std::nullopt;
  const ByteView content(rest.data() + header, length);
  rest.remove_prefix(header + length);
  return content;
}

[[gnu::always_inline]] inline bool TakeInteger(ByteView& rest, Int256& value) {
  const std::optional<ByteView> content = TakeElement(kIntegerTag, rest);
  if (!content || content->empty()) return false;
  const uint8_t* digits = content->data();
  size_t size = content->size();
  // Half of all integers have a leading zero, so this avoids branching on it.
  const size_t zero = digits[0] == 0 ? 1 : 0;
  const bool padded = size > 1 && (digits[0] | (digits[1] & 0x80)) == 0;
  if (digits[0] >= 0x80 || padded) return false;
  digits += zero;
  size -= zero;

  if (size == kSize) {
    value = Int256::FromBigEndian(digits);
    return true;
  }
  uint8_t bytes[kSize] = {};
  if (size < kSize) std::memcpy(bytes + kSize - size, digits, size);
  value = Int256::FromBigEndian(bytes);
  return true;
}

// Returns the end of what it wrote.
uint8_t* PutInteger(const Int256& value, uint8_t* out) {
  out[0] = kIntegerTag;
  out[2] = 0;
  if (value.word[3] >> 56 != 0) {
    const size_t sign = value.word[3] >> 63;
    out[1] = static_cast<uint8_t>(kSize + sign);
    value.ToBigEndian(out + 2 + sign);
  } else {
    uint8_t bytes[kSize];
    value.ToBigEndian(bytes);
    size_t first = 0;
    while (first + 1 < kSize && bytes[first] == 0 && bytes[first + 1] < 0x80)
      ++first;
    out[1] = static_cast<uint8_t>(kSize - first);
    std::memcpy(out + 2, bytes + first, kSize - first);
  }
  return out + 2 + out[1];
}

Int256 Negated(const Int256& s) {
  Int256 negated;
  SubBorrow(p256::Order::kValue, s, negated);
  return negated;
}

}  // namespace

std::optional<Signature> Signature::Parse(Encoding encoding, ByteView bytes) {
  if (encoding == Encoding::kRaw) {
    if (bytes.size() != 2 * kSize) return std::nullopt;
    return Signature{Int256::FromBigEndian(bytes.data()),
                     Int256::FromBigEndian(bytes.data() + kSize)};
  }
  std::optional<ByteView> content = TakeElement(kSequenceTag, bytes);
  Signature signature;
  if (!content || !bytes.empty() || !TakeInteger(*content, signature.r) ||
      !TakeInteger(*content, signature.s) || !content->empty()) {
    return std::nullopt;
  }
  return signature;
}

size_t Signature::Encode(Encoding encoding, uint8_t* out) const {
  if (encoding == Encoding::kRaw) {
    r.ToBigEndian(out);
    s.ToBigEndian(out + kSize);
    return 2 * kSize;
  }
  const size_t size = PutInteger(s, PutInteger(r, out + 2)) - out;
  out[0] = kSequenceTag;
  out[1] = static_cast<uint8_t>(size - 2);
  return size;
}

bool Signature::InRange() const {
  return (MaskIfInRange(r, p256::Order::kValue) &
          MaskIfInRange(s, p256::Order::kValue)) != 0;
}

bool Signature::HasLowS() const {
  return (MaskIfLess(s, p256::Order::kValue) & MaskIfLess(s, Negated(s))) != 0;
}

Signature Signature::WithLowS() const {
  const Int256 negated = Negated(s);
  return {r, Choose(MaskIfLess(s, negated), s, negated)};
}

}  // namespace siglane
