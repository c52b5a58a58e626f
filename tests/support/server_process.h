// The real `siglane serve`, in a folder of its own. Nothing here needs gRPC.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/files.h"
#include "tests/support/openssl_key.h"
#include "tests/support/process.h"

namespace siglane::test {

// Of the build that the running test belongs to, which must depend on it.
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
  std::vector<std::string> environment;  // NAME=value.
};

// With one worker and a small pool, where the server is not what is tested.
ServerSetup SmallServer(std::map<std::string, OpenSslKey> keys,
                        std::vector<std::string> flags = {});

// A server that may be about to refuse to start. Killed with the object.
class ServerProcess {
 public:
  explicit ServerProcess(const ServerSetup& setup) { Launch(setup); }

  // Its keys are in keys/ here, as ID.pem.
  const TempFolder& folder() const { return folder_; }
  // These two are for until it is stopped.
  Process& process() { return *process_; }
  std::string log() const { return process_->err(); }
  // Kills it.
  void Stop() { process_.reset(); }

 protected:
  void Launch(const ServerSetup& setup);

 private:
  TempFolder folder_;
  std::optional<Process> process_;
};

struct HttpReply {
  int status;
  std::string head;
  std::string body;
};

// Sends `request`, as it is, to `address`.
HttpReply HttpSend(const std::string& address, const std::string& request);
HttpReply HttpGet(const std::string& address, const std::string& path);

class StartedServer : public ServerProcess {
 public:
  // Returns once it is serving, or throws with its log.
  explicit StartedServer(const ServerSetup& setup = {});

  // Kills it if it runs, and starts another with setup() in the same folder,
  // and so on the same default socket.
  void Restart();
  ServerSetup& setup() { return setup_; }

  // As --server takes them, with the ports that were bound.
  const std::string& listening_on(size_t listener = 0) const {
    return addresses_.at(listener);
  }
  const std::string& metrics_on() const { return metrics_address_; }

  HttpReply Http(const std::string& request) const {
    return HttpSend(metrics_address_, request);
  }
  HttpReply Get(const std::string& path) const {
    return HttpGet(metrics_address_, path);
  }
  // `series` is a name with its labels, as /metrics prints it. Throws if
  // absent.
  double Metric(const std::string& series) const;

 private:
  void AwaitServing();

  ServerSetup setup_;
  std::vector<std::string> addresses_;
  std::string metrics_address_;
};

// A connected socket, for unix:PATH or IPV4:PORT. The caller closes it. If
// given, our own end is bound to `from`.
int ConnectSocket(const std::string& address, const std::string& from = "");

}  // namespace siglane::test
