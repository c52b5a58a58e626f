// What `sign`, `verify` and `derive` work on: files or JSON Lines, hashed here
// and sent in batches.

#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "cli/items/hashing.h"

namespace siglane::cli {

// Each takes any case, and a hyphen as in SHA-256.
std::optional<Hash> ParseHash(std::string_view name);
std::optional<Encoding> ParseEncoding(std::string_view name);
const char* NameOf(Hash hash);
const char* NameOf(Encoding encoding);

// Hex if it can be read so, else base64 of either alphabet. No digest or
// signature is so short that its base64 might have only hex digits.
std::optional<std::string> DecodeHexOrBase64(std::string_view text);

// A longer signature is cut to this, and stays malformed.
inline constexpr size_t kMaxSignatureInput = 1024;

// A key's SKI, from hex with or without colons.
std::optional<std::string> ParseSki(std::string_view text);

struct Item {
  // Sets `digest`, unless the line gave it. False for a file that was not
  // hashed in this way as it was read.
  bool HashWith(const Hashing& wanted);

  std::string file;  // Empty for a line.
  size_t line = 0;
  // The opening of a line's result, with the members that it repeats.
  std::string json;
  Format format;
  // A line's is hashed once its key is known, which on SM2 is hashed with it.
  std::optional<std::string> message;
  std::vector<std::pair<Hashing, std::string>> file_digests;
  std::optional<Hashing> hashing;  // Of `digest`.
  std::string digest;
  std::string signature;
  std::string public_key;  // As the line gives it.
  std::string key_id;      // Likewise.
  std::string key_ski;
  // Why the item goes no further.
  std::string error;
};

// Counts the items that fail. Results often go to a file or a pipe, so lines
// get a summary on standard error; files have each had a message.
class Tally {
 public:
  // `failure` is empty for an item that succeeded.
  void Add(const Item& item, std::string_view failure);
  bool any_failed() const { return failed_ > 0; }
  // `outcome` is, say, "not signed".
  void PrintSummary(const char* outcome) const;

 private:
  size_t items_ = 0;
  size_t failed_ = 0;
  std::string first_;
};

struct ItemSource {
  enum class Purpose { kSign, kVerify, kDerive };

  // With what the flags ask for.
  Item NewItem() const {
    return {.format = {hash, encoding.value_or(Encoding::kDer), low_s, sm2_id},
            .key_ski = key_ski};
  }

  Purpose purpose;
  std::vector<std::string> files;
  std::string json_lines;  // A file's name, in place of `files`.
  // From flags. A line may choose what they leave open.
  std::optional<Hash> hash;
  std::optional<Encoding> encoding;
  std::optional<std::string> sm2_id;
  std::string key_id;
  std::string key_ski;
  bool low_s = false;
  bool ephemeral = false;
};

using BatchHandler = std::function<absl::Status(std::vector<Item>&)>;

// Hands over every item, in order. A batch ends early if the input pauses, so a
// program can write a line and wait for its result. Stops at the first error
// from `handle`. An input with no items is an error. A file is read
// once, and hashed in each of `hashings`.
absl::Status ForEachBatch(const ItemSource& source, const BatchHandler& handle,
                          const std::vector<Hashing>& hashings = {});

}  // namespace siglane::cli
