// The shape of a JSON object, found before a parser builds anything from it.

#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

namespace siglane {

// Destroying a parsed document takes no stack, but copying and printing do.
inline constexpr size_t kMaxObjectDepth = 32;

struct JsonOutline {
  size_t size = 0;   // Up to its closing bracket, or else all of the text.
  size_t depth = 0;  // 1 if it holds no object or array.
  // Of its own members, as they are written, with their quotes.
  std::vector<std::string_view> names;
};

// Of the first object in `text`. It checks no syntax, and is right for as much
// of the text as is JSON.
inline JsonOutline OutlineJson(std::string_view text) {
  JsonOutline outline;
  std::string_view last_string;
  size_t depth = 0;
  size_t at = 0;
  while (at < text.size()) {
    const char c = text[at++];
    if (c == '"') {
      const size_t start = at - 1;
      while (at < text.size() && text[at] != '"') {
        at += text[at] == '\\' ? 2 : 1;
      }
      last_string = text.substr(start, ++at - start);
    } else if (c == ':' && depth == 1) {
      outline.names.push_back(last_string);
    } else if (c == '{' || c == '[') {
      outline.depth = std::max(outline.depth, ++depth);
    } else if (c == '}' || c == ']') {
      if (depth <= 1) break;
      --depth;
    }
  }
  outline.size = std::min(at, text.size());
  return outline;
}

}  // namespace siglane
