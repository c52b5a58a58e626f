// The real `siglane serve`, in a folder of its own.

#pragma once

#include <grpcpp/channel.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/address.h"
#include "tests/support/files.h"
#include "tests/support/openssl_key.h"
#include "tests/support/process.h"

namespace siglane::test {

std::string SiglaneBinary();

struct ServerSetup {
  // By id. With none, there is no --keys.
  std::map<std::string, OpenSslKey> keys;
  // Unless these say otherwise, there are two unpinned workers, metrics are on
  // a free loopback port, and XDG_RUNTIME_DIR, where the socket is, is
  // folder().
  std::vector<std::string> flags;
  // A program and its arguments, to run the binary through.
  std::vector<std::string> launcher;
};

// A server that may be about to refuse to start. Killed with the object.
class ServerProcess {
 public:
  explicit ServerProcess(const ServerSetup& setup);

  const TempFolder& folder() const { return folder_; }
  Process& process() { return process_; }
  std::string log() const { return process_.err(); }

 private:
  TempFolder folder_;
  Process process_;
};

struct HttpReply {
  int status;
  std::string head;
  std::string body;
};

class RunningServer : public ServerProcess {
 public:
  // Returns once it is serving, or throws with its log.
  explicit RunningServer(const ServerSetup& setup = {});

  const Address& address() const { return address_; }
  const Address& metrics_address() const { return metrics_address_.value(); }
  // A new connection each time.
  std::shared_ptr<grpc::Channel> Connect() const;

  // Sends `request`, as it is, to the metrics address.
  HttpReply Http(const std::string& request) const;
  HttpReply Get(const std::string& path) const;
  // `series` is a name with its labels, as /metrics prints it. Throws if
  // absent.
  double Metric(const std::string& series) const;

 private:
  Address address_;
  std::optional<Address> metrics_address_;
};

// A connected socket, for a Unix or IPv4 address. The caller closes it.
int ConnectSocket(const Address& address);

}  // namespace siglane::test
