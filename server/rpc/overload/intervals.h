// How long the server waits for a client that holds room and makes no progress.

#pragma once

#include <chrono>

namespace siglane::server {

// Waiting is counted in ticks, which costs a call no clock and no timer. A
// server that is itself held up counts fewer of them.
inline constexpr auto kTick = std::chrono::milliseconds(250);

// Memory is looked at more often: it can fill at a gigabyte a second.
inline constexpr auto kMemoryCheck = std::chrono::milliseconds(10);
// While it stays level. Waking costs a lightly loaded server much of its time.
inline constexpr auto kSettledMemoryCheck = 4 * kMemoryCheck;

inline constexpr int kStallTicks = std::chrono::seconds(30) / kTick;
// While calls are refused for want of the room that the client holds.
inline constexpr int kStallTicksWhenFull = std::chrono::seconds(2) / kTick;

}  // namespace siglane::server
