// SignStream, on which short SignBatch calls go one at a time. That spares the
// server a third of such a call's cost.

#pragma once

#include <chrono>
#include <cstdint>
#include <utility>

#include "client/lib/call.h"
#include "client/lib/item.h"
#include "client/lib/poller.h"
#include "proto/limits.h"

namespace siglane::client {

struct SignStream {
  static constexpr char kPath[] = "/siglane.v1.SignatureService/SignStream";

  static bool CanCarry(const Call& call) {
    return call.path == InfoOf(Method::kSign).path &&
           call.request.size() <= kMaxStreamRequestBytes;
  }

  // Notes a call, and says whether it follows the last so soon that the server
  // would have kept a stream open.
  bool FollowsClosely(Time now) {
    return now < std::exchange(last_call, now) + kStreamIdleTime / 2;
  }

  int32_t id = 0;  // 0 while none is open.
  bool usable = false;
  Time last_call = Time::min();
};

}  // namespace siglane::client
