#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <string>

#include "tests/crypto/oracle.h"

namespace siglane::test {

// The 32 bytes that `work` gives in a child. Empty if that fails.
inline std::string InChild(const std::function<Number()>& work) {
  int ends[2];
  if (pipe(ends) != 0) return "";
  const pid_t child = fork();
  if (child == 0) {
    const Number result = work();
    _exit(write(ends[1], &result, sizeof(result)) < 0);
  }
  close(ends[1]);
  Number result;
  const ssize_t size = read(ends[0], &result, sizeof(result));
  close(ends[0]);
  waitpid(child, nullptr, 0);
  return size == sizeof(result) ? BytesOf(result) : "";
}

}  // namespace siglane::test
