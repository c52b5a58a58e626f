// What `siglane bgpsec` reads: files that may be compressed, and pasted hex.

#pragma once

#include <cstdint>
#include <memory>
#include <streambuf>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/input_file.h"

namespace siglane::cli {

class Decompressor;

// A file's octets, decompressed if they begin as gzip or bzip2 do. Joined
// streams read as one. After a fault it ends, once it has given all that came
// before.
class UnpackedFile : public std::streambuf {
 public:
  // "-" is standard input.
  explicit UnpackedFile(const std::string& name);
  ~UnpackedFile() override;

  const absl::Status& status() const { return status_; }
  // Before decompression.
  uint64_t bytes_read() const { return bytes_read_; }
  bool ReadWouldWait() const;

 private:
  int_type underflow() override;
  void Start();
  std::string_view ReadPiece();
  // Into buffer_. Gives the size, which is 0 only at the end.
  size_t Unpack();

  InputFile file_;
  absl::Status status_;
  uint64_t bytes_read_ = 0;
  bool started_ = false;
  bool ended_ = false;
  std::string head_;         // Enough to tell the format.
  std::string_view packed_;  // Read, and not yet unpacked.
  std::unique_ptr<Decompressor> (*make_decompressor_)() = nullptr;
  std::unique_ptr<Decompressor> decompressor_;  // Null between streams.
  std::vector<char> buffer_;
};

// INVALID_ARGUMENT, with the file's name before the message.
absl::Status InFile(const std::string& name, const absl::Status& fault);

// Skips white space, colons, commas, hyphens, 0x and \x. An error gives the
// line and column, or says that the text is a dump with offsets.
absl::StatusOr<std::string> ParsePastedHex(std::string_view text);

}  // namespace siglane::cli
