#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <thread>
#include <vector>

#include "absl/status/status.h"

namespace siglane::loadtest {

// The CPUs that this process may run on.
inline size_t UsableCpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof(cpus), &cpus) == 0
             ? CPU_COUNT(&cpus)
             : std::max(1U, std::thread::hardware_concurrency());
}

// Runs each task below `tasks` once, unless one fails. Thread 0 is the caller.
inline absl::Status RunInParallel(
    size_t threads, size_t tasks,
    const std::function<absl::Status(size_t thread, size_t task)>& run) {
  std::atomic<size_t> next = 0;
  std::vector<absl::Status> statuses(threads);
  const auto work = [&](size_t thread) {
    for (size_t task = next++; task < tasks; task = next++) {
      statuses[thread] = run(thread, task);
      if (!statuses[thread].ok()) next = tasks;
    }
  };
  {
    std::vector<std::jthread> others;
    for (size_t i = 1; i < threads; ++i) others.emplace_back(work, i);
    work(0);
  }
  absl::Status first;
  for (const absl::Status& status : statuses) first.Update(status);
  return first;
}

}  // namespace siglane::loadtest
