// Text as editors and shells save it, turned into UTF-8 by Boost.Locale.
//
// A byte-order mark tells UTF-16 and UTF-32 from UTF-8, and is dropped. Without
// one, the zeros around the first character tell. That guess is here only
// because stored keys, configurations and policies without a mark must go on
// opening; add no other.
//
// UTF-8 passes through unchecked. A wide unit that is no character, or is cut
// short, becomes the byte 0xFF, which is never UTF-8.

#pragma once

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>

namespace siglane {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

struct TextEncoding {
  // Takes the mark, if any, off the front of `bytes`.
  static TextEncoding Of(std::string_view& bytes) {
    for (const TextEncoding wide :
         {TextEncoding{4, false}, {4, true}, {2, false}, {2, true}}) {
      if (bytes.size() < wide.width) continue;
      const char32_t first = wide.Unit(bytes, 0);
      if (first == 0xFEFF) bytes.remove_prefix(wide.width);
      if (first == 0xFEFF || first <= 0xFF) return wide;
    }
    if (bytes.starts_with(kByteOrderMark))
      bytes.remove_prefix(kByteOrderMark.size());
    return {};
  }

  char32_t Unit(std::string_view bytes, size_t index) const {
    char32_t unit = 0;
    for (size_t i = 0; i < width; ++i) {
      const size_t at = index * width + (big_endian ? i : width - 1 - i);
      unit = unit << 8 | static_cast<uint8_t>(bytes[at]);
    }
    return unit;
  }

  // Appends to `out`, a string or a vector. Gives the number of bytes at the
  // end that are only the start of a character.
  template <class Chars>
  size_t Convert(std::string_view bytes, Chars& out) const {
    namespace utf = boost::locale::utf;
    if (width == 1) {
      out.insert(out.end(), bytes.begin(), bytes.end());
      return 0;
    }
    char32_t units[2] = {};
    while (true) {
      const size_t count = std::min<size_t>(bytes.size() / width, 2);
      for (size_t i = 0; i < count; ++i) units[i] = Unit(bytes, i);
      char32_t* at = units;
      const utf::code_point c =
          width == 2 ? utf::utf_traits<char16_t>::decode(at, units + count)
                     : utf::utf_traits<char32_t>::decode(at, units + count);
      if (c == utf::incomplete) break;
      if (c == utf::illegal) {
        out.push_back('\xFF');
        at = units + 1;
      } else {
        utf::utf_traits<char>::encode(c, std::back_inserter(out));
      }
      bytes.remove_prefix((at - units) * width);
    }
    explicit_bzero(units, sizeof(units));
    return bytes.size();
  }

  size_t width = 1;  // Bytes in a unit.
  bool big_endian = false;
};

// A whole text, which may be a secret: only the result holds a copy, and all
// visible ASCII is treated alike.
template <class Chars = std::string>
Chars ToUtf8(std::string_view bytes) {
  Chars text;
  text.reserve(bytes.size());
  const TextEncoding encoding = TextEncoding::Of(bytes);
  if (encoding.Convert(bytes, text) > 0) text.push_back('\xFF');
  return text;
}

// The same for a text that is no secret, in pieces cut anywhere.
class TextDecoder {
 public:
  // Appends to `out`. An empty piece ends the text.
  void Add(std::string_view piece, std::string& out) {
    std::string_view bytes = held_.append(piece);
    // A short first line from a pipe is not held back.
    const auto ascii = [](uint8_t c) { return c > 0 && c < 0x80; };
    if (!encoding_ && (piece.empty() || bytes.size() >= 4 ||
                       std::ranges::count_if(bytes.substr(0, 2), ascii) == 2)) {
      encoding_ = TextEncoding::Of(bytes);
    }
    if (!encoding_) return;
    held_.erase(0, held_.size() - encoding_->Convert(bytes, out));
    if (piece.empty() && !held_.empty()) {
      out += '\xFF';
      held_.clear();
    }
  }

 private:
  std::optional<TextEncoding> encoding_;
  std::string held_;  // At most three bytes between calls.
};

inline bool IsUtf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  for (const char *at = text.data(), *end = at + text.size(); at != end;) {
    const utf::code_point c = utf::utf_traits<char>::decode(at, end);
    if (c == utf::illegal || c == utf::incomplete) return false;
  }
  return true;
}

}  // namespace siglane
