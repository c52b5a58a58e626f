#include "crypto/signature.h"

#include <algorithm>
#include <bit>

namespace siglane {
namespace {

// Sets `digits`, which stay empty if there are too many for the curve.
[[gnu::always_inline]] inline bool TakeInteger(const Curve& curve,
                                               ByteView& rest,
                                               ByteView& digits) {
  std::optional<ByteView> all = der::Take(der::kInteger, rest);
  if (!all || all->empty()) return false;
  const uint8_t first = all->front();
  const bool padded = all->size() > 1 && (first | ((*all)[1] & 0x80)) == 0;
  if (first >= 0x80 || padded) return false;
  // Half of all integers have a leading zero, so this avoids branching on it.
  all->remove_prefix(first == 0 ? 1 : 0);
  if (all->size() <= curve.scalar_bytes()) digits = *all;
  return true;
}

// With room for a sign bit.
[[gnu::always_inline]] inline size_t IntegerLength(const Curve& curve,
                                                   const Number& value) {
  size_t top = curve.words() - 1;
  while (top > 0 && value.word[top] == 0) --top;
  return 8 * top + std::bit_width(value.word[top]) / 8 + 1;
}

// Returns the end of what it wrote.
[[gnu::always_inline]] inline uint8_t* PutInteger(const Curve& curve,
                                                  const Number& value,
                                                  size_t length, uint8_t* out) {
  out = der::PutHeader(der::kInteger, length, out);
  *out = 0;
  // As in TakeInteger, with no branch on the leading zero.
  const size_t size = std::min(length, curve.scalar_bytes());
  value.ToBigEndian({out + length - size, size});
  return out + length;
}

// Whether 0 < a < n.
bool IsInRangeVartime(const Curve& curve, const Number& a) {
  uint64_t above = 0;
  size_t i = Number::kWords;
  while (i > curve.words()) above |= a.word[--i];
  // All but always, the top word tells.
  const uint64_t top = a.word[i - 1];
  return above == 0 &&
         ((top != 0 && top < curve.n.word[i - 1]) || curve.IsScalar(a.word));
}

Number Negated(const Curve& curve, const Number& s) {
  Number negated;
  SubBorrow(curve.n, s, negated);
  return negated;
}

}  // namespace

std::optional<Signature> Signature::Parse(const Curve& curve, Encoding encoding,
                                          ByteView bytes) {
  ByteView r;
  ByteView s;
  if (encoding == Encoding::kRaw) {
    if (bytes.size() != 2 * curve.scalar_bytes()) return std::nullopt;
    r = bytes.first(curve.scalar_bytes());
    s = bytes.last(curve.scalar_bytes());
  } else if (std::optional<ByteView> content = der::Take(der::kSequence, bytes);
             !content || !bytes.empty() || !TakeInteger(curve, *content, r) ||
             !TakeInteger(curve, *content, s) || !content->empty()) {
    return std::nullopt;
  }
  return Signature{Number::FromBigEndian(r), Number::FromBigEndian(s)};
}

size_t Signature::Encode(const Curve& curve, Encoding encoding,
                         uint8_t* out) const {
  if (encoding == Encoding::kRaw) {
    curve.WriteScalar(r, out);
    curve.WriteScalar(s, out + curve.scalar_bytes());
    return 2 * curve.scalar_bytes();
  }
  const size_t r_length = IntegerLength(curve, r);
  const size_t s_length = IntegerLength(curve, s);
  uint8_t* next = der::PutHeader(der::kSequence, 4 + r_length + s_length, out);
  next = PutInteger(curve, r, r_length, next);
  return PutInteger(curve, s, s_length, next) - out;
}

bool Signature::InRange(const Curve& curve) const {
  return IsInRangeVartime(curve, r) && IsInRangeVartime(curve, s) &&
         !(curve.sm2 && r == Negated(curve, s));
}

bool Signature::HasLowS(const Curve& curve) const {
  return (MaskIfLess(s, curve.n) & MaskIfLess(s, Negated(curve, s))) != 0;
}

Signature Signature::WithLowS(const Curve& curve) const {
  const Number negated = Negated(curve, s);
  return {r, Choose(MaskIfLess(s, negated), s, negated)};
}

}  // namespace siglane
