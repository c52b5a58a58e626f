// What the commands of the `siglane` binary share: how they are declared,
// what they print, and how they end.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace CLI {
class App;
}

namespace siglane::cli {

enum ExitCode : int {
  kSuccess = 0,
  kNotValid = 1,     // A signature, a route or a checked result was not valid.
  kBadInput = 2,     // A flag, a file or an item was wrong.
  kUnavailable = 3,  // The server could not be reached, or refused the call.
  kFailure = 4,      // Anything else.
};

// A command declares its flags on `app`, and returns what runs it once they are
// parsed. main prints an error, and takes the exit code from its code.
using Action = std::function<absl::StatusOr<ExitCode>()>;

Action DeclareAudit(CLI::App& app);
Action DeclareBgpsec(CLI::App& app);
Action DeclareDerive(CLI::App& app);
Action DeclareGateway(CLI::App& app);
Action DeclareKeygen(CLI::App& app);
Action DeclareKeys(CLI::App& app);
Action DeclareLoad(CLI::App& app);
Action DeclareRotate(CLI::App& app);
Action DeclareServe(CLI::App& app);
Action DeclareSign(CLI::App& app);
Action DeclareStatus(CLI::App& app);
Action DeclareVerify(CLI::App& app);

// "1 file", "2 files".
std::string Counted(uint64_t count, const char* noun);

// INVALID_ARGUMENT, with the file's name before the message.
absl::Status InFile(const std::string& name, const absl::Status& fault);

// One line on standard error, with control characters escaped.
void PrintError(std::string_view message);

// Prints the message, and gives the exit code for the status code.
ExitCode FailWith(const absl::Status& status);

// Of `serve` or `gateway`, whose own failures are not those of a call.
ExitCode ExitCodeOfDaemon(const absl::Status& status);

// DATA_LOSS if anything could not be written.
absl::Status FlushOutput();

}  // namespace siglane::cli
