// Text as editors and shells save it, turned into UTF-8.

#pragma once

#include <cstdint>
#include <string_view>

namespace siglane::key_file {

// Reads UTF-8, or UTF-16 of either byte order, with or without a byte-order
// mark, in pieces cut anywhere. It keeps no buffer, unlike iconv, so the caller
// can wipe every copy. A lone surrogate becomes the invalid byte 0xFF.
class Utf8Converter {
 public:
  // `head` is the text's first two bytes or more. The mark comes out as
  // kByteOrderMark.
  explicit Utf8Converter(std::string_view head) {
    if (head.size() < 2) return;
    big_endian_ =
        head.starts_with("\xFE\xFF") || (head[0] == 0 && head[1] != 0);
    wide_ = big_endian_ || head.starts_with("\xFF\xFE") ||
            (head[0] != 0 && head[1] == 0);
  }

  static constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

  template <class Chars>
  void Append(std::string_view piece, Chars& out) {
    if (!wide_) {
      out.insert(out.end(), piece.begin(), piece.end());
      return;
    }
    for (const char c : piece) {
      const auto byte = static_cast<uint8_t>(c);
      unit_ = big_endian_ ? unit_ << 8 | byte : unit_ >> 8 | byte << 8;
      half_unit_ = !half_unit_;
      if (!half_unit_) AppendUnit(out);
    }
  }

 private:
  template <class Chars>
  void AppendUnit(Chars& out) {
    const bool high = (unit_ & 0xFC00) == 0xD800;
    const bool low = (unit_ & 0xFC00) == 0xDC00;
    const uint32_t previous = high_surrogate_;
    high_surrogate_ = high ? unit_ : 0;
    if (low != (previous != 0)) out.push_back('\xFF');
    if (high || (low && previous == 0)) return;

    const uint32_t code =
        low ? 0x10000 + ((previous & 0x3FF) << 10 | (unit_ & 0x3FF)) : unit_;
    const int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    constexpr uint8_t kLead[] = {0x00, 0xC0, 0xE0, 0xF0};
    out.push_back(static_cast<char>(kLead[following] | code >> 6 * following));
    for (int i = following - 1; i >= 0; --i) {
      out.push_back(static_cast<char>(0x80 | (code >> 6 * i & 0x3F)));
    }
  }

  bool wide_ = false;
  bool big_endian_ = false;
  bool half_unit_ = false;
  uint16_t unit_ = 0;
  uint16_t high_surrogate_ = 0;
};

}  // namespace siglane::key_file
