// Child processes, for tests of real programs.

#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/files.h"

namespace siglane::test {

struct ProcessOptions {
  std::string input;                     // Its standard input.
  std::vector<std::string> environment;  // NAME=value, added to ours.
};

// Killed with the object, or with the test if that dies first.
class Process {
 public:
  // arguments[0] is looked up on the PATH.
  explicit Process(const std::vector<std::string>& arguments,
                   const ProcessOptions& options = {});
  ~Process();

  pid_t pid() const { return pid_; }
  void Signal(int signal);
  bool running();
  // The exit code, or 128 plus the signal. Throws after a minute.
  int Wait();

  // What it has written so far.
  std::string out() const { return ReadFile(files_ / "out"); }
  std::string err() const { return ReadFile(files_ / "err"); }

 private:
  TempFolder files_;
  pid_t pid_;
  std::optional<int> exit_code_;
};

struct Outcome {
  int exit_code;
  std::string out;
  std::string err;
};

Outcome RunProgram(const std::vector<std::string>& arguments,
                   const ProcessOptions& options = {});

// Polls until `condition` holds. False if it still does not after `patience`.
bool Eventually(const std::function<bool()>& condition,
                std::chrono::seconds patience = std::chrono::seconds(60));

}  // namespace siglane::test
