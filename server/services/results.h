// The result of an item that is signed or derived. SignResult, DeriveResult and
// a SignedPath with its path have one form: a status, and then byte strings
// that are numbered from 2.

#pragma once

#include <cstddef>

#include "crypto/bytes.h"
#include "proto/wire.h"

namespace siglane::server {

// Of its message, given the strings' sizes. One that is empty is left out.
size_t ResultSize(auto... sizes) {
  return (2 + ... + (sizes == 0 ? 0 : wire::FieldSize(sizes)));
}

// Adds one to the response's first field.
void AddResult(wire::FixedWriter& response, int status, auto... strings) {
  wire::FixedWriter result(response, 1, ResultSize(strings.size()...));
  result.add_enum(1, status);
  uint32_t number = 1;
  [[maybe_unused]] const auto add = [&](ByteView bytes) {
    ++number;
    if (!bytes.empty()) result.add_bytes(number, AsChars(bytes));
  };
  (add(strings), ...);
}

}  // namespace siglane::server
