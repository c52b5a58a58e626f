// The one reader of files that may be compressed.
//
// It drives zlib, libbz2 and liblzma itself, because libarchive 3.6 fails our
// tests: it does not check gzip's CRC, and at a cut it drops up to 64 KiB that
// it has already decompressed.

#pragma once

#include <cstdint>
#include <memory>
#include <streambuf>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "base/input_file.h"

namespace siglane {

class Decompressor;

// A file's octets, decompressed if they begin as gzip, bzip2 or xz do. Joined
// streams read as one. After a fault it ends, once it has given all that came
// before. xz may take 256 MiB; the others need under 4 MiB.
class UnpackedFile : public std::streambuf {
 public:
  // "-" is standard input.
  explicit UnpackedFile(const std::string& name);
  ~UnpackedFile() override;

  // The next piece, for a reader that wants no stream. Empty at the end, and
  // valid until the next call.
  std::string_view Read();
  const absl::Status& status() const { return status_; }
  // Before decompression.
  uint64_t bytes_read() const { return bytes_read_; }
  bool ReadWouldWait() const;

 private:
  int_type underflow() override;
  std::string_view ReadPiece();

  InputFile file_;
  absl::Status status_;
  uint64_t bytes_read_ = 0;
  bool ended_ = false;
  std::string head_;                            // Enough to tell the format.
  std::string_view packed_;                     // Read, and not yet unpacked.
  std::unique_ptr<Decompressor> decompressor_;  // Null between streams.
  std::vector<char> buffer_;
};

}  // namespace siglane
