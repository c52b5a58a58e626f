#include "tests/end_to_end/running_server.h"

#include <arpa/inet.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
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
      permissions(file, std::filesystem::perms::owner_read);
    }
    line.insert(line.end(), {"--keys", folder / "keys"});
  }
  return line;
}

// The rest of the first whole line that holds `lead`.
std::optional<std::string> After(const std::string& lead,
                                 const std::string& text) {
  const size_t start = text.find(lead);
  const size_t end = text.find('\n', std::min(start, text.size()) + 1);
  if (start == std::string::npos || end == std::string::npos) {
    return std::nullopt;
  }
  return text.substr(start + lead.size(), end - start - lead.size());
}

}  // namespace

std::string SiglaneBinary() { return SIGLANE_BINARY; }

ServerProcess::ServerProcess(const ServerSetup& setup)
    : process_(
          CommandLine(setup, folder_),
          {.environment = {"XDG_RUNTIME_DIR=" + folder_.path().string()}}) {}

RunningServer::RunningServer(const ServerSetup& setup) : ServerProcess(setup) {
  std::optional<std::string> address;
  Eventually([&] {
    address = After("info: serving on ", log());
    return address || !process().running();
  });
  if (!address) throw std::runtime_error("no server started:\n" + log());
  address_ = Address::Parse(*address).value();
  if (const auto metrics = After("info: metrics on ", log())) {
    metrics_address_ = Address::Parse(*metrics).value();
  }
}

std::shared_ptr<grpc::Channel> RunningServer::Connect() const {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(
      address_.GrpcTarget(), grpc::InsecureChannelCredentials(), arguments);
}

HttpReply RunningServer::Http(const std::string& request) const {
  const int socket = ConnectSocket(metrics_address());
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

HttpReply RunningServer::Get(const std::string& path) const {
  return Http("GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n");
}

double RunningServer::Metric(const std::string& series) const {
  const auto value = After("\n" + series + " ", Get("/metrics").body);
  if (!value) throw std::runtime_error("no metric " + series);
  return std::stod(*value);
}

int ConnectSocket(const Address& address) {
  sockaddr_un local{.sun_family = AF_UNIX};
  address.path.copy(local.sun_path, sizeof(local.sun_path) - 1);
  sockaddr_in ip{.sin_family = AF_INET, .sin_port = htons(address.port)};
  inet_pton(AF_INET, address.host.c_str(), &ip.sin_addr);

  const int made = socket(address.is_unix() ? AF_UNIX : AF_INET,
                          SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int result =
      address.is_unix()
          ? connect(made, reinterpret_cast<sockaddr*>(&local), sizeof(local))
          : connect(made, reinterpret_cast<sockaddr*>(&ip), sizeof(ip));
  if (result == 0) return made;
  close(made);
  throw std::runtime_error("cannot connect to " + address.ToString());
}

}  // namespace siglane::test
