// A rotation under a running server, as an operator does it.

#pragma once

#include <csignal>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/support/server_process.h"

namespace siglane::test {

inline void ReloadKeys(StartedServer& server) {
  const auto reloads = [&] {
    return server.Metric(R"(siglane_reloads_total{result="ok"})");
  };
  const double before = reloads();
  server.process().Signal(SIGHUP);
  if (!Eventually([&] { return reloads() > before; }))
    throw std::runtime_error(server.log());
}

// `arguments` are those of `siglane rotate`, less the folder.
inline void RotateKey(StartedServer& server,
                      std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {SiglaneBinary(), "rotate", "--keys",
                                       server.folder() / "keys"});
  const Outcome outcome = RunProgram(arguments);
  if (outcome.exit_code != 0) throw std::runtime_error(outcome.err);
  ReloadKeys(server);
}

}  // namespace siglane::test
