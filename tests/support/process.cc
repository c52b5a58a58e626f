#include "tests/support/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>
#include <string_view>
#include <thread>

namespace siglane::test {
namespace {

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) {
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> Environment(const std::vector<std::string>& added) {
  std::vector<std::string> all = added;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view ours = *entry;
    const std::string_view name = ours.substr(0, ours.find('=') + 1);
    if (std::ranges::none_of(added, [&](const std::string& other) {
          return other.starts_with(name);
        })) {
      all.emplace_back(ours);
    }
  }
  return all;
}

}  // namespace

Process::Process(const std::vector<std::string>& arguments,
                 const ProcessOptions& options) {
  const std::string streams[] = {files_ / "in", files_ / "out", files_ / "err"};
  for (int i = 0; i < 3; ++i)
    WriteFile(streams[i], i == 0 ? options.input : "");
  const std::vector<std::string> environment = Environment(options.environment);
  const std::vector<char*> argv = Pointers(arguments);
  const std::vector<char*> envp = Pointers(environment);

  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int i = 0; i < 3; ++i) {
    dup2(open(streams[i].c_str(), O_CLOEXEC | (i == 0 ? O_RDONLY : O_WRONLY)),
         i);
  }
  execvpe(argv[0], argv.data(), envp.data());
  _exit(127);
}

Process::~Process() {
  if (!running()) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::Signal(int signal) {
  if (running()) kill(pid_, signal);
}

bool Process::running() {
  int status = 0;
  if (!exit_code_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_code_ =
        WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !exit_code_;
}

int Process::Wait() {
  if (!Eventually([this] { return !running(); })) {
    throw std::runtime_error("the program did not end: " + err());
  }
  return *exit_code_;
}

Outcome RunProgram(const std::vector<std::string>& arguments,
                   const ProcessOptions& options) {
  Process process(arguments, options);
  const int exit_code = process.Wait();
  return {exit_code, process.out(), process.err()};
}

bool Eventually(const std::function<bool()>& condition,
                std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace siglane::test
