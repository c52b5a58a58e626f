// Files and pipes, read in pieces with bounded memory.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/owned_descriptor.h"

namespace siglane {

class InputFile {
 public:
  // "-" is standard input.
  explicit InputFile(const std::string& name);

  // Empty at the end, or after an error. Valid until the next call.
  std::string_view Read();
  bool ReadWouldWait() const;
  // INVALID_ARGUMENT with the system's words, if it could not be opened or
  // read.
  const absl::Status& status() const { return status_; }

 private:
  OwnedDescriptor descriptor_;
  absl::Status status_;
  std::vector<char> buffer_;
};

// Up to `limit` bytes of an InputFile, or its status.
absl::StatusOr<std::string> ReadStart(const std::string& name, size_t limit);

}  // namespace siglane
