#pragma once

#include <elf.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "tests/secrets/needles.h"

namespace siglane::test {

inline std::string ProcPath(pid_t pid, const char* name) {
  return "/proc/" + std::to_string(pid) + "/" + name;
}

// Waits until the server has nothing to do, and holds it still, as a debugger
// would, while its memory and registers are read.
class FrozenServer {
 public:
  struct Mapping {
    uint64_t start = 0;
    uint64_t end = 0;
    std::string line;
    bool locked = false;  // And left out of dumps, and wiped by fork.
  };
  struct Findings {
    std::set<std::string> locked;
    std::set<std::string> elsewhere;
  };

  explicit FrozenServer(ServerProcess& server)
      : pid_(server.process().pid()),
        file_(open(ProcPath(pid_, "mem").c_str(), O_RDWR | O_CLOEXEC)) {
    if (file_ < 0) return;
    EXPECT_TRUE(Eventually([&] {
      return std::ranges::all_of(Threads(), [](pid_t thread) {
        std::string stat;
        std::getline(std::ifstream(ProcPath(thread, "stat")), stat);
        return stat.find(") S ") != std::string::npos;
      });
    }));
    for (const pid_t thread : Threads()) {
      if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0) continue;
      ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
      waitpid(thread, nullptr, __WALL);
      held_.push_back(thread);
    }
  }
  FrozenServer(const FrozenServer&) = delete;
  FrozenServer& operator=(const FrozenServer&) = delete;
  ~FrozenServer() {
    for (const pid_t thread : held_) {
      ptrace(PTRACE_DETACH, thread, nullptr, nullptr);
    }
    close(file_);
  }

  // Null if it can be searched.
  const char* Obstacle() const {
    if (held_.empty()) return "looking into the server needs CAP_SYS_PTRACE";
    for (const Mapping& mapping : Mappings()) {
      if (mapping.end - mapping.start > uint64_t{16} << 30) {
        return "a sanitizer's shadow memory is too large to search";
      }
    }
    return nullptr;
  }

  // Those that can be written to and have been touched.
  std::vector<Mapping> Mappings() const {
    std::vector<Mapping> mappings;
    std::istringstream smaps(ReadFile(ProcPath(pid_, "smaps")));
    Mapping mapping;
    size_t touched = 0;
    for (std::string line; std::getline(smaps, line);) {
      const auto has = [&](const char* flag) {
        return line.find(flag) != std::string::npos;
      };
      if (line.find('-') < line.find(' ')) {
        char dash = 0;
        std::istringstream(line) >> std::hex >> mapping.start >> dash >>
            mapping.end;
        mapping.line = line;
        touched = 0;
      } else if (line.starts_with("Rss:") || line.starts_with("Swap:")) {
        touched += std::stoul(line.substr(5));
      } else if (line.starts_with("VmFlags:") && has(" wr") && touched > 0) {
        mapping.locked = has(" lo") && has(" dd") && has(" wf");
        mappings.push_back(mapping);
      }
    }
    return mappings;
  }

  // What the locked pages hold, in order, less the zeros.
  std::vector<Number> LockedNumbers() const {
    std::vector<Number> numbers;
    for (const Mapping& mapping : Mappings()) {
      if (!mapping.locked) continue;
      const size_t size = mapping.end - mapping.start;
      using Scalar = Integer<kP256.words()>;
      std::vector<Scalar> all(size / sizeof(Scalar));
      EXPECT_GT(pread(file_, all.data(), size, mapping.start), 0);
      for (const Scalar& number : all) {
        if (MaskIfZero(number) == 0) numbers.push_back(Resize<Number>(number));
      }
    }
    return numbers;
  }

  Findings Search(const Needles& needles) const {
    constexpr size_t kPage = 4096;
    static const char kZeros[kPage] = {};
    Findings findings;
    for (const Mapping& mapping : Mappings()) {
      const auto note = [&](const std::string& name) {
        if (mapping.locked) {
          findings.locked.insert(name);
        } else {
          findings.elsewhere.insert(name + " at " + mapping.line);
        }
      };
      for (uint64_t at = mapping.start; at < mapping.end; at += kPage) {
        char page[kPage + 7];  // A needle may lie across two pages.
        const ssize_t size =
            pread(file_, page, std::min(sizeof(page), mapping.end - at), at);
        if (size > 0 && std::memcmp(page, kZeros, kPage) != 0) {
          needles.Search(page, size, note);
        }
      }
    }
    for (const pid_t thread : held_) {
      for (const long kind : {NT_PRSTATUS, NT_PRFPREG, NT_X86_XSTATE}) {
        const std::string bytes = Registers(thread, kind);
        needles.Search(bytes.data(), bytes.size(), [&](const auto& name) {
          findings.elsewhere.insert(name + " in the registers of " +
                                    ReadFile(ProcPath(thread, "comm")));
        });
      }
    }
    return findings;
  }

  void Write(uint64_t address, const std::string& bytes) const {
    EXPECT_GT(pwrite(file_, bytes.data(), bytes.size(), address), 0);
  }

  // On x86-64 it is xmm15, of the last thread.
  void WriteVectorRegister(uint64_t word) const {
    std::string bytes = Registers(held_.back(), NT_PRFPREG);
    std::memcpy(&bytes.at(400), &word, sizeof(word));
    iovec vector = {bytes.data(), bytes.size()};
    EXPECT_EQ(ptrace(PTRACE_SETREGSET, held_.back(), long{NT_PRFPREG}, &vector),
              0);
  }

 private:
  std::vector<pid_t> Threads() const {
    std::vector<pid_t> threads;
    for (const auto& task :
         std::filesystem::directory_iterator(ProcPath(pid_, "task"))) {
      threads.push_back(std::stoi(task.path().filename()));
    }
    return threads;
  }

  // Empty if the CPU has none of that kind.
  static std::string Registers(pid_t thread, long kind) {
    std::string bytes(16 << 10, 0);
    iovec vector = {bytes.data(), bytes.size()};
    if (ptrace(PTRACE_GETREGSET, thread, kind, &vector) != 0) return "";
    return bytes.substr(0, vector.iov_len);
  }

  const pid_t pid_;
  const int file_;
  std::vector<pid_t> held_;
};

}  // namespace siglane::test
