// The sizes that the wire contract states, for servers and clients alike.

#pragma once

#include <chrono>
#include <cstddef>

namespace siglane {

inline constexpr size_t kMaxBatchItems = 16384;
inline constexpr size_t kMaxRequestBytes = size_t{16} << 20;
inline constexpr size_t kMaxResponseBytes = size_t{4} << 20;
inline constexpr size_t kMaxStreamRequestBytes = size_t{16} << 10;
// How long a SignStream may wait for its next request.
inline constexpr std::chrono::seconds kStreamIdleTime(2);

}  // namespace siglane
