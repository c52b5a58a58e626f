// What the commands of the `siglane` binary share.

#pragma once

#include <functional>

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

Action DeclareBgpsec(CLI::App& app);
Action DeclareDerive(CLI::App& app);
Action DeclareKeygen(CLI::App& app);
Action DeclareKeys(CLI::App& app);
Action DeclareLoad(CLI::App& app);
Action DeclareServe(CLI::App& app);
Action DeclareSign(CLI::App& app);
Action DeclareStatus(CLI::App& app);
Action DeclareVerify(CLI::App& app);

}  // namespace siglane::cli
