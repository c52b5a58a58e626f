// Many gRPC clients on one thread. They speak HTTP/2 themselves, since a gRPC
// library will not stop reading, or stop halfway through a request.

#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <string>

namespace siglane::test {

enum class Habit {
  kWaits,           // For the answer, and cancels at the deadline.
  kNeverReads,      // Its socket, once the server's settings have come.
  kGrantsNoWindow,  // Reads the socket, but has no room for any response.
  kStopsSending,    // Halfway through the request.
  kVanishes,        // Closes its socket once its requests have left.
};

struct CrowdPlan {
  std::string path;
  std::string request;
  std::string response;  // The right one.
  bool gzipped = false;
  Habit habit = Habit::kWaits;
  size_t connections = 1;
  size_t calls = 1;  // In all, dealt out to the connections in turn.
  // With zero, all calls start at once. Otherwise a call is dropped if its
  // connection already has as many as the server allows.
  double calls_per_second = 0;
  std::chrono::milliseconds deadline{0};  // Of each call. Zero is none.
  // After this long, the crowd leaves whatever its calls have come to.
  std::chrono::milliseconds stay{60'000};
};

// Calls by how they ended: a gRPC status as a client would see it, such as "OK"
// or "UNAVAILABLE", or one of the following.
using Endings = std::map<std::string, size_t>;
inline constexpr char kWrongAnswer[] = "wrong answer";
inline constexpr char kLeftOpen[] = "left open";
inline constexpr char kNotSent[] = "not sent";

// `address` is unix:PATH or IPV4:PORT.
Endings RunCrowd(const std::string& address, const CrowdPlan& plan);

}  // namespace siglane::test
