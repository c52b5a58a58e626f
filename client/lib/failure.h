// Why an item has no answer, and the clock that bounds the wait for one.

#pragma once

#include <siglane/siglane.h>

#include <chrono>
#include <string>
#include <string_view>

namespace siglane::client {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;

struct Failure {
  explicit operator bool() const { return status != SIGLANE_OK; }

  siglane_status status = SIGLANE_OK;
  std::string message;
};

Failure NoAnswerInTime(const std::string& server);
// SIGLANE_UNAVAILABLE if it may pass.
Failure Refusal(const std::string& server, int grpc_code,
                std::string_view detail);

// Doubles from 10 ms to a second. Up to half is taken off at random, so that
// clients that were turned away together do not come back together.
Clock::duration Backoff(unsigned failures);

}  // namespace siglane::client
