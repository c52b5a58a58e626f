// The router's side of RTR version 1 (RFC 8210) for one cache, without I/O.
//
// The transport calls one of the four inputs, carries out the RtrActions that
// it gives, and sets its one timer to deadline(). The first deadline is due at
// once, and asks for the first connection.

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "bgpsec/router_keys/router_keys.h"
#include "bgpsec/rtr/rtr_pdu.h"
#include "bgpsec/rtr/rtr_records.h"
#include "crypto/bytes.h"

namespace siglane::bgpsec {

struct RtrOptions {
  // The pause after a failure doubles from the first up to the second, or up to
  // the cache's retry interval if that is less.
  std::chrono::milliseconds min_backoff = std::chrono::milliseconds(500);
  std::chrono::milliseconds max_backoff = std::chrono::seconds(30);
  // For a connection to be made, and for silence while an answer is due.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
  // From a query to the end of its answer.
  std::chrono::milliseconds transfer_timeout = std::chrono::minutes(10);
  size_t max_keys = kMaxRouterKeys;
};

// The intervals in force: the cache's, brought within the RFC's ranges.
struct RtrTimers {
  bool operator==(const RtrTimers&) const = default;

  std::chrono::seconds refresh{3600};
  std::chrono::seconds retry{600};
  std::chrono::seconds expire{7200};
};

struct RtrCounts {
  uint64_t connections = 0;
  uint64_t resets = 0;      // Whole sets received.
  uint64_t increments = 0;  // Increments received, empty ones too.
  uint64_t errors_sent = 0;
  uint64_t errors_received = 0;
  uint64_t timeouts = 0;
  uint64_t expiries = 0;
  uint64_t duplicates = 0;  // Records that a whole set repeated.
};

struct RtrEvent {
  bool warning;      // Otherwise it is routine.
  std::string text;  // A line that is safe to log, after the cache's name.
};

// To be carried out in this order.
struct RtrActions {
  std::string send;
  // Close the connection, or give up making it, once `send` is written or has
  // had a moment to be. Report nothing more of that connection.
  bool close = false;
  // Start a connection, and answer with Connected or Disconnected.
  bool connect = false;
  std::vector<RtrEvent> events;
};

// For one thread at a time.
class RtrClient {
 public:
  using Time = std::chrono::steady_clock::time_point;

  explicit RtrClient(const RtrOptions& options = {});

  [[nodiscard]] RtrActions Connected(Time now);
  // Any number of octets, cut anywhere.
  [[nodiscard]] RtrActions Received(ByteView bytes, Time now);
  // The connection broke, or could not be made. The transport logs why.
  [[nodiscard]] RtrActions Disconnected(Time now);
  // At deadline(). Calling it early does no harm.
  [[nodiscard]] RtrActions Tick(Time now);

  Time deadline() const;

  // The keys as of the last whole update. Null before the first, after expiry,
  // and after the session id changed. The pointer changes whenever they do.
  const std::shared_ptr<const RouterKeyList>& keys() const { return keys_; }
  // Whether the present connection has confirmed them.
  bool live() const { return live_; }
  // When the cache last confirmed them, if there are keys.
  Time synchronised_at() const { return synchronised_at_; }

  const RtrTimers& timers() const { return timers_; }
  const RtrCounts& counts() const { return counts_; }

 private:
  enum class State {
    kWaiting,  // To connect.
    kConnecting,
    kIdle,
    kQueried,
    kReceiving,  // Between Cache Response and End of Data.
  };

  struct Position {
    uint16_t session;
    uint32_t serial;
  };

  // What is forgotten when a connection ends.
  struct Connection {
    std::string input;  // Less than one PDU, between calls.
    bool negotiated = false;
    std::optional<uint16_t> session;
    std::optional<uint32_t> notified;  // While an answer was due.
    bool resetting = false;            // The latest query was a Reset Query.
    bool repeated = false;             // Its answer has had a duplicate.
    Time transfer_deadline;
  };

  bool connected() const { return state_ >= State::kIdle; }
  bool answer_due() const { return state_ >= State::kQueried; }

  void Advance(Time now);
  RtrActions TakeActions();
  void Log(bool warning, std::string text);

  void Query();
  Time NextAttempt();
  void Close();
  void Flush();
  void Fail(rtr::Error error, const rtr::Pdu& pdu, const std::string& cause);

  // These two give false if they have failed the connection.
  bool CheckHeader(const rtr::Pdu& pdu);
  bool CheckSession(const rtr::Pdu& pdu, uint16_t expected);

  void Handle(const rtr::Pdu& pdu);
  void OnSerialNotify(const rtr::Pdu& pdu);
  void OnCacheResponse(const rtr::Pdu& pdu);
  void OnRouterKey(const rtr::Pdu& pdu);
  void OnRepeat(const RouterKeyId& id);
  void OnEndOfData(const rtr::Pdu& pdu);
  void OnErrorReport(const rtr::Pdu& pdu);
  void SetTimers(const rtr::Pdu& end_of_data);

  RtrOptions options_;
  RtrTimers timers_;
  RtrCounts counts_;
  RtrActions actions_;
  Time now_;

  State state_ = State::kWaiting;
  Time state_deadline_;
  std::chrono::milliseconds backoff_;
  Connection connection_;

  rtr::Records records_;
  std::optional<Position> position_;  // Where a Serial Query resumes.
  std::shared_ptr<const RouterKeyList> keys_;
  Time synchronised_at_;
  bool live_ = false;
};

// Failover among caches that are all kept connected, given in order of
// preference: the first that is live, or else the one whose keys are freshest.
// Null if none has keys. Ask again after every input to any of them.
const RtrClient* ChooseCache(absl::Span<const RtrClient* const> caches);

}  // namespace siglane::bgpsec
