#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/owned_descriptor.h"
#include "server/rpc/overload/intervals.h"

namespace siglane::server {

// Bounds the memory of requests that are still arriving. gRPC tells neither
// their size nor their progress, and while data keeps coming its own quota can
// be overdrawn tenfold. So their memory is inferred: it is what the heap has
// gained since no request was arriving.
class IntakeGuard {
 public:
  static constexpr size_t kBudget = size_t{96} << 20;

  // To be asked at every kMemoryCheck, from one thread. `heap` leaves out the
  // calls that have been admitted. True if arriving requests must be refused
  // now.
  bool Judge(size_t heap, bool arriving);

  // For a second after Judge has said so.
  bool alarmed() const { return alarm_ > 0; }

 private:
  static constexpr int kSecond = std::chrono::seconds(1) / kMemoryCheck;

  size_t floor_ = SIZE_MAX;
  int over_ = 0;   // Checks in a row that found the budget spent.
  int alarm_ = 0;  // Checks left.
};

// The bytes that malloc has handed out, or zero if it cannot say.
class HeapGauge {
 public:
  HeapGauge();

  // Counting holds up the threads that allocate. So unless `urgent`, it is done
  // seldom, or when the process has grown; otherwise there is no result.
  // When `urgent`, free memory also goes back to the kernel, since what one
  // thread has freed is of no use to the others.
  std::optional<size_t> Read(bool urgent);

  // Whether the last readings have all found nothing to count.
  bool settled() const { return skipped_ > 10; }
  // The bytes of the process that are in memory.
  size_t Resident() const;

 private:
  const OwnedDescriptor statm_;
  size_t resident_ = 0;  // At the last count.
  size_t trimmed_ = 0;   // After the last trim.
  int skipped_ = 0;
};

}  // namespace siglane::server
