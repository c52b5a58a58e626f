// Protobuf's wire format without generated messages, which copy every string
// and build every item before they can be counted; a batch can afford neither.
//
// Protozero does the writing. The reader is our own, because protozero's fails
// our comparison with Protobuf's parser: it cuts a length to 32 bits, takes
// tags of over five bytes, and refuses the field numbers from 19000 to 19999.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#define PROTOZERO_USE_VIEW std::string_view
#include <protozero/pbf_writer.hpp>

namespace siglane::wire {

// Appends to a string.
using Writer = protozero::pbf_writer;

// Of a field, numbered below 16, that holds `size` bytes.
inline size_t FieldSize(size_t size) {
  return 1 + protozero::length_of_varint(size) + size;
}

enum Type : uint32_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

constexpr uint32_t VarintTag(uint32_t number) { return number << 3 | kVarint; }
constexpr uint32_t BytesTag(uint32_t number) { return number << 3 | kBytes; }

struct Field {
  // Sets `target`, a number or a view, if this is that field and of that type.
  template <class T>
  bool Get(uint32_t number, T& target) const {
    if constexpr (std::is_scalar_v<T>) {
      if (tag != VarintTag(number)) return false;
      target = static_cast<T>(varint);
    } else {
      if (tag != BytesTag(number)) return false;
      target = {reinterpret_cast<T::const_pointer>(bytes.data()), bytes.size()};
    }
    return true;
  }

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

// What comes before `size` bytes of a field that are written apart from it.
inline std::string BytesHeader(uint32_t number, size_t size) {
  std::string header;
  protozero::add_varint_to_buffer(&header, BytesTag(number));
  protozero::add_varint_to_buffer(&header, size);
  return header;
}

}  // namespace siglane::wire
