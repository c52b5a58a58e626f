// Pipes that are not read, and files that do not open.

#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <stdexcept>
#include <string>

#include "tests/support/server_process.h"

namespace siglane::test {

// A named pipe with both ends open, which moves only when it is told to.
class NamedPipe {
 public:
  explicit NamedPipe(const std::filesystem::path& path) {
    mkfifo(path.c_str(), 0600);
    pipe_ = open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (pipe_ < 0) throw std::runtime_error("cannot make " + path.string());
  }
  NamedPipe(const NamedPipe&) = delete;
  NamedPipe& operator=(const NamedPipe&) = delete;
  ~NamedPipe() { close(pipe_); }

  bool Write(std::string_view text) const {
    return write(pipe_, text.data(), text.size()) == std::ssize(text);
  }
  // With empty lines.
  void Fill() const {
    while (Write("\n")) {
    }
  }
  // All that it has given so far, less what Fill put in first.
  const std::string& Read() {
    char block[4096];
    for (ssize_t size = 0; (size = read(pipe_, block, sizeof(block))) > 0;) {
      text_.append(block, size);
    }
    return text_.erase(0, text_.find_first_not_of('\n'));
  }
  void Discard() {
    Read();
    text_.clear();
  }

 private:
  int pipe_;
  std::string text_;
};

// While it lives, for up to 45 seconds, opening the file hangs as it does when
// a file server is away. With O_NONBLOCK it fails instead.
class Lease {
 public:
  explicit Lease(const std::filesystem::path& path)
      : file_(open(path.c_str(), O_RDWR | O_CLOEXEC)) {
    fcntl(file_, F_SETSIG, SIGURG);  // Which is ignored.
    held_ = fcntl(file_, F_SETLEASE, F_WRLCK) == 0;
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { close(file_); }

  bool held() const { return held_; }
  bool has_a_waiter() const { return fcntl(file_, F_GETLEASE) != F_WRLCK; }

 private:
  const int file_;
  bool held_;
};

// Well short of a lease's end.
inline bool Soon(const std::function<bool()>& condition) {
  return Eventually(condition, std::chrono::seconds(20));
}

inline bool Logs(const ServerProcess& server, const std::string& text) {
  return Soon([&] { return server.log().find(text) != std::string::npos; });
}

// The exit code, or -1 if it goes on running.
inline int Terminate(ServerProcess& server) {
  Process& process = server.process();
  process.Signal(SIGTERM);
  return Soon([&] { return !process.running(); }) ? process.Wait() : -1;
}

inline ServerSetup WithKeysAAndB(std::vector<std::string> flags = {}) {
  flags.insert(flags.end(), {"--nonces", "hedged"});
  return {.keys = {{"a", OpenSslKey()}, {"b", OpenSslKey()}}, .flags = flags};
}

}  // namespace siglane::test
