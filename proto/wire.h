// Protobuf's wire format, read in place. Generated messages copy every string
// and build every item before they can be counted; a batch can afford neither.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace siglane::wire {

enum Type : uint32_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

constexpr uint32_t VarintTag(uint32_t number) { return number << 3 | kVarint; }
constexpr uint32_t BytesTag(uint32_t number) { return number << 3 | kBytes; }

struct Field {
  uint32_t tag = 0;
  uint64_t varint = 0;     // For kVarint.
  std::string_view bytes;  // For the other types.
};

// Takes time linear in the message, and no memory. It accepts what Protobuf's
// parser does, except groups, which proto3 cannot declare.
class Reader {
 public:
  explicit Reader(std::string_view message)
      : next_(message.data()), end_(message.data() + message.size()) {}

  // False at the end of the message, or of its well-formed part.
  [[gnu::always_inline]] bool Next(Field& field) {
    if (next_ == end_) return false;
    ok_ = ReadField(field);
    return ok_;
  }

  // Once Next has returned false: whether the whole message was read.
  bool ok() const { return ok_; }

 private:
  [[gnu::always_inline]] bool ReadField(Field& field) {
    uint64_t value = 0;
    if (!ReadVarint(5, value)) return false;
    field.tag = static_cast<uint32_t>(value);
    if (field.tag >> 3 == 0) return false;
    switch (field.tag & 7) {
      case kBytes:
        return ReadVarint(5, value) && ReadBytes(value, field.bytes);
      case kVarint:
        return ReadVarint(10, field.varint);
      case kFixed64:
        return ReadBytes(8, field.bytes);
      case kFixed32:
        return ReadBytes(4, field.bytes);
      default:
        return false;
    }
  }

  bool ReadVarint(int max_bytes, uint64_t& value) {
    value = 0;
    for (int i = 0; i < max_bytes && next_ != end_; ++i) {
      const auto byte = static_cast<uint8_t>(*next_++);
      value |= uint64_t{byte & 0x7fU} << (7 * i);
      if (byte < 0x80) [[likely]] {
        return true;
      }
    }
    return false;
  }

  bool ReadBytes(uint64_t size, std::string_view& bytes) {
    if (size > static_cast<size_t>(end_ - next_)) return false;
    bytes = {next_, static_cast<size_t>(size)};
    next_ += size;
    return true;
  }

  const char* next_;
  const char* end_;
  bool ok_ = true;
};

inline void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

// What comes before `size` bytes of a string, message or packed field.
inline std::string BytesHeader(uint32_t number, size_t size) {
  std::string header;
  AppendVarint(BytesTag(number), header);
  AppendVarint(size, header);
  return header;
}

}  // namespace siglane::wire
