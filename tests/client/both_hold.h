#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <functional>

namespace siglane::test {

// Runs `child` after fork and `parent` beside it, and gives the child's answer.
inline bool BothHold(const std::function<bool()>& child,
                     const std::function<void()>& parent) {
  const pid_t pid = fork();
  if (pid == 0) {
    alarm(60);
    _exit([&]() noexcept { return child(); }() ? 0 : 1);
  }
  parent();
  int status = -1;
  return waitpid(pid, &status, 0) == pid && status == 0;
}

}  // namespace siglane::test
