#include "tests/support/server_process.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>

namespace siglane::test {
namespace {

std::vector<std::string> CommandLine(const ServerSetup& setup,
                                     const TempFolder& folder) {
  std::vector<std::string> line = setup.launcher;
  line.insert(line.end(), {SiglaneBinary(), "serve"});
  line.insert(line.end(), setup.flags.begin(), setup.flags.end());
  const auto given = [&](const char* flag) {
    return std::ranges::count(setup.flags, flag) > 0;
  };
  if (!given("--workers") && !given("--cpus")) {
    line.insert(line.end(), {"--workers", "2", "--cpus", "none"});
  }
  if (!given("--metrics-listen")) {
    line.insert(line.end(), {"--metrics-listen", "127.0.0.1:0"});
  }
  if (!setup.keys.empty()) {
    std::filesystem::create_directory(folder / "keys");
    for (const auto& [id, key] : setup.keys) {
      const std::filesystem::path file = folder / "keys" / (id + ".pem");
      WriteFile(file, key.PrivatePem());
      permissions(file, std::filesystem::perms(0600));
    }
    line.insert(line.end(), {"--keys", folder / "keys"});
  }
  return line;
}

ProcessOptions Surroundings(const ServerSetup& setup,
                            const TempFolder& folder) {
  ProcessOptions options{.environment = setup.environment};
  options.environment.push_back("XDG_RUNTIME_DIR=" + folder.path().string());
  return options;
}

// What follows each `lead`, up to the end of the line or of a JSON string.
std::vector<std::string> After(const std::string& lead,
                               const std::string& text) {
  std::vector<std::string> found;
  for (size_t at = 0; (at = text.find(lead, at)) != std::string::npos;) {
    at += lead.size();
    const size_t end = text.find_first_of("\n\"", at);
    if (end != std::string::npos) found.push_back(text.substr(at, end - at));
  }
  return found;
}

struct SocketName {
  explicit SocketName(const std::string& address) {
    if (address.starts_with("unix:")) {
      local.sun_family = AF_UNIX;
      address.copy(local.sun_path, sizeof(local.sun_path) - 1, 5);
      return;
    }
    const size_t colon = address.rfind(':');
    ip.sin_family = AF_INET;
    ip.sin_port = htons(std::stoi(address.substr(colon + 1)));
    if (inet_pton(AF_INET, address.substr(0, colon).c_str(), &ip.sin_addr) !=
        1) {
      throw std::runtime_error("not an IPv4 address: " + address);
    }
  }

  union {
    sockaddr_un local{};
    sockaddr any;
    sockaddr_in ip;
  };
};

}  // namespace

std::string SiglaneBinary() {
  const auto tests = std::filesystem::read_symlink("/proc/self/exe");
  return tests.parent_path().parent_path().parent_path() / "bin/siglane";
}

ServerSetup SmallServer(std::map<std::string, OpenSslKey> keys,
                        std::vector<std::string> flags) {
  flags.insert(flags.end(), {"--workers", "1", "--cpus", "none",
                             "--nonce-pool-size", "4096"});
  return {std::move(keys), std::move(flags)};
}

void ServerProcess::Launch(const ServerSetup& setup) {
  Stop();
  process_.emplace(CommandLine(setup, folder_), Surroundings(setup, folder_));
}

StartedServer::StartedServer(const ServerSetup& setup)
    : ServerProcess(setup), setup_(setup) {
  AwaitServing();
}

void StartedServer::Restart() {
  Launch(setup_);
  AwaitServing();
}

void StartedServer::AwaitServing() {
  const size_t listeners =
      std::max<size_t>(1, std::ranges::count(setup_.flags, "--listen"));
  Eventually([&] {
    addresses_ = After("serving on ", log());
    return addresses_.size() >= listeners || !process().running();
  });
  if (addresses_.size() < listeners) {
    throw std::runtime_error("no server started:\n" + log());
  }
  const std::vector<std::string> metrics = After("metrics on ", log());
  if (!metrics.empty()) metrics_address_ = metrics.front();
}

HttpReply HttpSend(const std::string& address, const std::string& request) {
  const int socket = ConnectSocket(address);
  send(socket, request.data(), request.size(), MSG_NOSIGNAL);
  std::string reply;
  char buffer[4096];
  for (ssize_t size = 0; (size = read(socket, buffer, sizeof(buffer))) > 0;) {
    reply.append(buffer, size);
  }
  close(socket);
  const size_t gap = reply.find("\r\n\r\n");
  if (gap == std::string::npos) throw std::runtime_error("not HTTP: " + reply);
  return {std::stoi(reply.substr(reply.find(' '))), reply.substr(0, gap),
          reply.substr(gap + 4)};
}

HttpReply HttpGet(const std::string& address, const std::string& path) {
  return HttpSend(address,
                  "GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n");
}

double StartedServer::Metric(const std::string& series) const {
  const auto values = After("\n" + series + " ", Get("/metrics").body);
  if (values.empty()) throw std::runtime_error("no metric " + series);
  return std::stod(values.front());
}

int ConnectSocket(const std::string& address, const std::string& from) {
  const SocketName target(address);
  const int made = socket(target.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const auto bound = [&] {
    const SocketName own(from);
    return bind(made, &own.any, sizeof(own.local)) == 0;
  };
  if ((from.empty() || bound()) &&
      connect(made, &target.any, sizeof(target.local)) == 0) {
    return made;
  }
  close(made);
  throw std::runtime_error("cannot connect to " + address);
}

}  // namespace siglane::test
