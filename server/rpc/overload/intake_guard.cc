#include "server/rpc/overload/intake_guard.h"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace siglane::server {

bool IntakeGuard::Judge(size_t heap, bool arriving) {
  // Refused requests take a moment to be freed. Growth that outlasts a second
  // of refusals is something else's, such as a large set of router keys.
  if ((!arriving && !alarmed()) || over_ == kSecond) floor_ = heap;
  floor_ = std::min(floor_, heap);
  over_ = heap - floor_ > kBudget ? over_ + 1 : 0;
  alarm_ = over_ > 0 ? kSecond : std::max(alarm_ - 1, 0);
  return over_ > 0;
}

HeapGauge::HeapGauge()
    : statm_(open("/proc/self/statm", O_RDONLY | O_CLOEXEC)) {}

size_t HeapGauge::Resident() const {
  char text[64] = {};
  if (pread(statm_.get(), text, sizeof(text) - 1, 0) <= 0) return 0;
  char* second = nullptr;
  std::strtoull(text, &second, 10);
  return std::strtoull(second, nullptr, 10) * sysconf(_SC_PAGESIZE);
}

std::optional<size_t> HeapGauge::Read(bool urgent) {
  constexpr size_t kGrowth = size_t{2} << 20;
  const size_t resident = Resident();
  if (!urgent && resident != 0 && resident < resident_ + kGrowth &&
      ++skipped_ < std::chrono::seconds(1) / kMemoryCheck) {
    return std::nullopt;
  }
  skipped_ = 0;
  resident_ = resident;
#ifdef __GLIBC__
  if (!urgent) {
    trimmed_ = 0;
  } else if (resident > trimmed_ + 8 * kGrowth) {
    malloc_trim(0);
    trimmed_ = resident_ = Resident();
  }
  const struct mallinfo2 counts = mallinfo2();
  return counts.uordblks + counts.hblkhd;
#else
  return 0;
#endif
}

}  // namespace siglane::server
