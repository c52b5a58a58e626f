// What the commands print, and how they end.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "cli/command.h"

namespace siglane::cli {

// "1 file", "2 files".
std::string Counted(uint64_t count, const char* noun);

// In capitals, as the RPKI's tools print it.
std::string SkiText(std::string_view ski);

// INVALID_ARGUMENT, with the file's name before the message.
absl::Status InFile(const std::string& name, const absl::Status& fault);

// One line on standard error, with control characters escaped.
void PrintError(std::string_view message);

// Prints the message, and gives the exit code for the status code.
ExitCode FailWith(const absl::Status& status);

// DATA_LOSS if anything could not be written.
absl::Status FlushOutput();

}  // namespace siglane::cli
