// Text as editors and shells save it, turned into UTF-8. Every reader of text
// files comes through here.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

namespace siglane {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Reads UTF-8, UTF-16 or UTF-32 in pieces cut anywhere, and drops a leading
// byte-order mark. Without a mark, the zeros around a first character in ASCII
// tell the encoding.
//
// Anything else passes through unchecked, as UTF-8. A wide unit that is no
// character, or is cut short, becomes the byte 0xFF, which is never UTF-8.
//
// Unlike iconv it keeps no buffer but in itself, so that the text can be a
// secret, and it treats all visible ASCII alike.
class TextDecoder {
 public:
  TextDecoder() = default;
  TextDecoder(const TextDecoder&) = delete;
  TextDecoder& operator=(const TextDecoder&) = delete;
  ~TextDecoder() { explicit_bzero(held_, sizeof(held_)); }

  // Appends to `out`, a string or a vector. An empty piece ends the text.
  template <class Chars>
  void Add(std::string_view piece, Chars& out) {
    const bool last = piece.empty();
    if (width_ == 0) {
      const size_t taken = piece.copy(held_ + size_, sizeof(held_) - size_);
      size_ += taken;
      piece.remove_prefix(taken);
      if (!last && !CanTell()) return;
      std::string_view head(held_, std::exchange(size_, 0));
      head.remove_prefix(Detect(head));
      Convert(head, out);
    }
    Convert(piece, out);
    if (last && (std::exchange(size_, 0) | std::exchange(high_, 0)) != 0) {
      out.push_back(kInvalid);
    }
  }

 private:
  static constexpr char kInvalid = '\xFF';

  // Two bytes mostly do, so a short first line from a pipe is not held back.
  bool CanTell() const {
    return size_ == sizeof(held_) ||
           (size_ >= 2 && held_[0] != 0 && held_[1] != 0 &&
            ((held_[0] | held_[1]) & 0x80) == 0);
  }

  // Gives the size of the mark.
  size_t Detect(std::string_view head) {
    const auto zero = [&](size_t i) { return i < head.size() && head[i] == 0; };
    const bool marked_little = head.starts_with("\xFF\xFE");
    const bool marked_big = head.starts_with("\xFE\xFF");
    big_endian_ = marked_big || zero(0);
    if (head.size() == 4 && zero(0) && zero(1)) {
      width_ = 4;
      return head.ends_with("\xFE\xFF") ? 4 : 0;
    }
    if (marked_little || (!big_endian_ && zero(1))) {
      width_ = zero(2) && zero(3) ? 4 : 2;
      return marked_little ? width_ : 0;
    }
    width_ = big_endian_ ? 2 : 1;
    if (marked_big) return 2;
    return head.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  }

  // `bytes` may lie in held_, as no byte is stored further on than it was.
  template <class Chars>
  void Convert(std::string_view bytes, Chars& out) {
    if (width_ == 1) {
      out.insert(out.end(), bytes.begin(), bytes.end());
      return;
    }
    for (const char byte : bytes) {
      held_[size_++] = byte;
      if (size_ < width_) continue;
      uint32_t unit = 0;
      for (size_t i = 0; i < width_; ++i) {
        unit = unit << 8 |
               static_cast<uint8_t>(held_[big_endian_ ? i : width_ - 1 - i]);
      }
      size_ = 0;
      AddUnit(unit, out);
    }
  }

  template <class Chars>
  void AddUnit(uint32_t code, Chars& out) {
    const uint32_t high = std::exchange(high_, 0);
    if (high != 0 && code >> 10 == 0xDC00 >> 10) {
      code = 0x10000 + ((high & 0x3FF) << 10 | (code & 0x3FF));
    } else if (high != 0) {
      out.push_back(kInvalid);
    }
    if (code >> 7 == 0) {
      out.push_back(static_cast<char>(code));
    } else if (width_ == 2 && code >> 10 == 0xD800 >> 10) {
      high_ = code;
    } else if (code >> 11 == 0xD800 >> 11 || code > 0x10FFFF) {
      out.push_back(kInvalid);
    } else {
      const int following = 1 + (code >= 0x800) + (code >= 0x10000);
      out.push_back(
          static_cast<char>(0xFF80 >> following | code >> 6 * following));
      for (int i = following - 1; i >= 0; --i) {
        out.push_back(static_cast<char>(0x80 | (code >> 6 * i & 0x3F)));
      }
    }
  }

  size_t width_ = 0;  // Bytes in a unit; 0 until that is known.
  bool big_endian_ = false;
  char held_[4] = {};  // The text's first bytes, and then a unit's.
  size_t size_ = 0;
  uint32_t high_ = 0;  // A surrogate that waits for its other half.
};

// A whole text at once.
template <class Chars = std::string>
Chars ToUtf8(std::string_view content) {
  Chars text;
  text.reserve(content.size());
  TextDecoder decoder;
  decoder.Add(content, text);
  decoder.Add({}, text);
  return text;
}

}  // namespace siglane
