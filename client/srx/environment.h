// The plugin's own settings, which a daemon can give only in its environment.

#pragma once

#include <chrono>
#include <cstdlib>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "base/errors.h"

namespace siglane::srx {

struct Environment {
  static absl::StatusOr<Environment> Read() {
    Environment settings;
    const std::string_view keys = Variable("SIGLANE_SRX_KEYS");
    settings.server_keys = keys == "server";
    if (!keys.empty() && keys != "list" && keys != "server") {
      return Invalid("SIGLANE_SRX_KEYS: expected list or server");
    }
    if (const char* text = Variable("SIGLANE_SRX_TIMEOUT_MS"); *text != '\0') {
      int number = 0;
      if (!absl::SimpleAtoi(text, &number) || number < 1 ||
          number > 86'400'000) {
        return Invalid(
            "SIGLANE_SRX_TIMEOUT_MS: expected a number from 1 to 86400000");
      }
      settings.timeout = std::chrono::milliseconds(number);
    }
    return settings;
  }

  static const char* Variable(const char* name) {
    const char* value = secure_getenv(name);
    return value == nullptr ? "" : value;
  }

  // Routes are judged by the server's router keys, and not the daemon's.
  bool server_keys = false;
  // How long a call waits for a server that is away.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
};

}  // namespace siglane::srx
