// The results of a batch, each an entry in its response's first field.
//
// They are written by hand, because protozero checks and advances its buffer at
// every byte, which costs over 3% of signing from a full pool.

#pragma once

#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <string>

#include "crypto/bytes.h"
#include "proto/wire.h"

namespace siglane::server {

// The room for a result that has a status, and then a string of up to `size`
// bytes or a second enum.
inline size_t ResultSize(size_t size) {
  return wire::FieldSize(2 + wire::FieldSize(size));
}

// Leaves no copy in freed memory.
class ResultWriter {
 public:
  // The results, of at most `room` bytes, are `out` once this is destroyed.
  ResultWriter(std::string& out, size_t room) : out_(out) { out.resize(room); }
  ~ResultWriter() { out_.resize(used_); }

  // Takes the fields by number, from 1: enums, numbers and ByteViews. As in
  // proto3, one that is zero or empty is left out.
  void Add(auto... fields) {
    const size_t size = (SizeOf(fields) + ...);
    if (wire::FieldSize(size) > out_.size() - used_) std::abort();
    char* next = PutTagged(wire::BytesTag(1), size, &out_[used_]);
    uint32_t number = 0;
    ((next = Put(++number, fields, next)), ...);
    used_ = next - out_.data();
  }

 private:
  static size_t SizeOf(ByteView bytes) {
    return bytes.empty() ? 0 : wire::FieldSize(bytes.size());
  }
  static size_t SizeOf(auto value) {
    const auto varint = static_cast<uint32_t>(value);
    return varint == 0 ? 0 : 1 + protozero::length_of_varint(varint);
  }

  // These give the end of what they wrote.
  static char* PutTagged(uint32_t tag, uint64_t varint, char* out) {
    *out++ = static_cast<char>(tag);
    return out + protozero::add_varint_to_buffer(out, varint);
  }
  static char* Put(uint32_t number, ByteView bytes, char* out) {
    if (bytes.empty()) return out;
    out = PutTagged(wire::BytesTag(number), bytes.size(), out);
    return static_cast<char*>(mempcpy(out, bytes.data(), bytes.size()));
  }
  static char* Put(uint32_t number, auto value, char* out) {
    const auto varint = static_cast<uint32_t>(value);
    return varint == 0 ? out : PutTagged(wire::VarintTag(number), varint, out);
  }

  std::string& out_;
  size_t used_ = 0;
};

}  // namespace siglane::server
