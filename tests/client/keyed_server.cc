#include "tests/client/keyed_server.h"

#include <stdexcept>
#include <vector>

namespace siglane::test {

void KeyedServer::SetKey(const std::string& id, const OpenSslKey& key) {
  const std::filesystem::path file = keys_ / (id + ".pem");
  WriteFile(file, key.PrivatePem());
  permissions(file, std::filesystem::perms(0600));
}

void KeyedServer::Start(std::vector<std::string> flags) {
  flags.insert(flags.begin(),
               {SIGLANE_BINARY, "serve", "--keys", keys_.path(), "--listen",
                address(), "--metrics-listen", "none", "--workers", "1",
                "--cpus", "none", "--nonce-pool-size", "4096"});
  process_.emplace(flags);
  const bool settled = Eventually([this] {
    return !process_->running() ||
           RunProgram({SIGLANE_BINARY, "keys", "--server", address()})
                   .exit_code == 0;
  });
  if (!settled || !process_->running()) {
    throw std::runtime_error("the server did not start: " + process_->err());
  }
}

}  // namespace siglane::test
