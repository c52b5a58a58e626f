// The real server, on a socket of its own, holding keys that OpenSSL made.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/support/files.h"
#include "tests/support/openssl_key.h"
#include "tests/support/process.h"

namespace siglane::test {

class KeyedServer {
 public:
  // Takes effect at the next Start.
  void SetKey(const std::string& id, const OpenSslKey& key);

  // Replaces any that runs, and returns once it answers.
  void Start(std::vector<std::string> flags = {});
  void Stop() { process_.reset(); }
  Process& process() { return *process_; }

  // It listens at the default address, if this is $XDG_RUNTIME_DIR.
  std::string runtime_folder() const { return runtime_.path(); }
  std::string address() const {
    return "unix:" + runtime_folder() + "/siglane.sock";
  }

 private:
  TempFolder keys_;
  TempFolder runtime_;
  std::optional<Process> process_;
};

}  // namespace siglane::test
