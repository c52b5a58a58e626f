// How a message becomes the digest that one key signs.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/call_options.h"
#include "crypto/hash.h"
#include "crypto/signature.h"

namespace siglane::cli {

// What the flags, or a line, ask of a signature.
struct Format {
  std::optional<Hash> hash;
  Encoding encoding = Encoding::kDer;
  bool low_s = false;
  std::optional<std::string> sm2_id;
};

struct Hashing {
  // An error says which part of `format` the key's curve does not have.
  static absl::StatusOr<Hashing> For(const Client::Key& key,
                                     const Format& format);

  // Ready for the message.
  Hasher Start() const;
  std::string Finish(Hasher& hasher) const;

  bool operator==(const Hashing&) const = default;

  Hash hash = Hash::kSha256;
  std::string prefix;  // SM2's Z.
};

}  // namespace siglane::cli
