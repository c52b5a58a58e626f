#include "bgpsec/rtr/rtr_client.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "bgpsec/wire.h"

namespace siglane::bgpsec {
namespace {

using rtr::Error;
using rtr::Pdu;
using rtr::Type;
using std::chrono::milliseconds;
using std::chrono::seconds;

// Falling back would give an empty set, and so make every route Not Valid.
constexpr char kNoVersion0[] =
    "version 0 carries no router keys, so the cache must speak version 1";

std::string TypeOf(const Pdu& pdu) {
  return absl::StrCat("a PDU of type ", static_cast<int>(pdu.type()));
}

}  // namespace

RtrClient::RtrClient(const RtrOptions& options)
    : options_(options),
      backoff_(options.min_backoff),
      records_(options.max_keys) {}

RtrActions RtrClient::Connected(Time now) {
  Advance(now);
  if (state_ == State::kConnecting) {
    ++counts_.connections;
    Query();
  }
  return TakeActions();
}

RtrActions RtrClient::Received(ByteView bytes, Time now) {
  Advance(now);
  if (!connected()) return TakeActions();
  if (answer_due()) {
    state_deadline_ =
        std::min(now + options_.timeout, connection_.transfer_deadline);
  }
  // Held here, since a PDU may end the connection.
  std::string input = std::move(connection_.input);
  ByteView rest = AsBytes(input.append(AsChars(bytes)));
  while (connected() && rest.size() >= Pdu::kHeaderSize) {
    const size_t length =
        std::max<size_t>(Pdu{rest}.length(), Pdu::kHeaderSize);
    const Pdu pdu{rest.subspan(0, length)};
    if (!CheckHeader(pdu) || rest.size() < length) break;
    Handle(pdu);
    rest.remove_prefix(length);
  }
  if (connected()) connection_.input = AsChars(rest);
  return TakeActions();
}

RtrActions RtrClient::Disconnected(Time now) {
  Advance(now);
  // A cache that has restarted may hang up on a query from its old session, and
  // its Error Report can be lost. Asking the same again would keep stale keys.
  if (state_ == State::kQueried) position_.reset();
  if (state_ != State::kWaiting) Close();
  return TakeActions();
}

RtrActions RtrClient::Tick(Time now) {
  Advance(now);
  if (now < state_deadline_) return TakeActions();
  if (state_ == State::kWaiting) {
    actions_.connect = true;
    state_ = State::kConnecting;
    state_deadline_ = now + options_.timeout;
  } else if (state_ == State::kIdle) {
    Query();
  } else {
    ++counts_.timeouts;
    Log(true, connected() ? "the cache did not answer in time"
                          : "no connection was made in time");
    Close();
  }
  return TakeActions();
}

RtrClient::Time RtrClient::deadline() const {
  if (!keys_) return state_deadline_;
  return std::min(state_deadline_, synchronised_at_ + timers_.expire);
}

void RtrClient::Advance(Time now) {
  now_ = now;
  if (!keys_ || now < synchronised_at_ + timers_.expire) return;
  ++counts_.expiries;
  Log(true, absl::StrCat("the router keys expired after ",
                         timers_.expire.count(), " s without an update"));
  Flush();
  // An increment on its way now has nothing to apply to.
  if (answer_due() && !connection_.resetting) Close();
}

RtrActions RtrClient::TakeActions() { return std::exchange(actions_, {}); }

void RtrClient::Log(bool warning, std::string text) {
  actions_.events.push_back({warning, std::move(text)});
}

void RtrClient::Query() {
  connection_.resetting = !position_;
  connection_.repeated = false;
  connection_.notified.reset();
  actions_.send += position_
                       ? rtr::SerialQuery(position_->session, position_->serial)
                       : rtr::ResetQuery();
  state_ = State::kQueried;
  connection_.transfer_deadline = now_ + options_.transfer_timeout;
  state_deadline_ = now_ + options_.timeout;
}

RtrClient::Time RtrClient::NextAttempt() {
  const milliseconds pause =
      std::min<milliseconds>({backoff_, options_.max_backoff, timers_.retry});
  backoff_ = 2 * pause;
  return now_ + pause;
}

void RtrClient::Close() {
  actions_.close = true;
  records_.Abort();
  connection_ = {};
  live_ = false;
  state_ = State::kWaiting;
  state_deadline_ = NextAttempt();
}

void RtrClient::Flush() {
  // However long the cache was away, there is now nothing to validate with.
  if (keys_) backoff_ = options_.min_backoff;
  records_.DropHeld();
  position_.reset();
  keys_.reset();
  live_ = false;
}

void RtrClient::Fail(Error error, const Pdu& pdu, const std::string& cause) {
  // An error is never answered with an error.
  if (pdu.type() != Type::kErrorReport) {
    actions_.send += rtr::ErrorReport(error, pdu.bytes, cause);
    ++counts_.errors_sent;
  }
  Log(true, "closing the connection: " + cause);
  // The same Serial Query would bring the same fault again.
  position_.reset();
  Close();
}

bool RtrClient::CheckHeader(const Pdu& pdu) {
  // Both of these are alike in every version (RFC 8210, section 7).
  const bool any_version =
      pdu.type() == Type::kErrorReport ||
      (pdu.type() == Type::kSerialNotify && !connection_.negotiated);
  if (pdu.version() != rtr::kVersion && !any_version) {
    Fail(connection_.negotiated ? Error::kVersionChanged
                                : Error::kUnsupportedVersion,
         pdu,
         absl::StrCat(
             "the cache sent RTR version ", int{pdu.version()}, "; ",
             pdu.version() == 0 ? kNoVersion0 : "version 1 was asked for"));
  } else if (!pdu.IsFromCache()) {
    Fail(Error::kUnsupportedPdu, pdu,
         TypeOf(pdu) + " is not one that a version 1 cache sends");
  } else if (!pdu.HasRightLength() || pdu.length() > rtr::kMaxPduSize) {
    Fail(Error::kCorruptData, pdu,
         absl::StrCat(TypeOf(pdu), " has the wrong length ", pdu.length()));
  }
  return connected();
}

bool RtrClient::CheckSession(const Pdu& pdu, uint16_t expected) {
  if (pdu.field() == expected) return true;
  Flush();
  Fail(Error::kCorruptData, pdu,
       absl::StrCat("the session id changed from ", expected, " to ",
                    pdu.field(), ", so the cache's keys are dropped"));
  return false;
}

void RtrClient::Handle(const Pdu& pdu) {
  if (pdu.type() == Type::kErrorReport) return OnErrorReport(pdu);
  if (pdu.type() == Type::kSerialNotify) return OnSerialNotify(pdu);
  connection_.negotiated = true;

  bool in_place = state_ == State::kReceiving;
  if (pdu.type() == Type::kCacheResponse) in_place = state_ == State::kQueried;
  if (pdu.type() == Type::kCacheReset) {
    // In answer to a Reset Query it would go on for ever.
    in_place = state_ == State::kQueried && !connection_.resetting;
  }
  if (!in_place) {
    return Fail(Error::kCorruptData, pdu, TypeOf(pdu) + " came out of turn");
  }

  if (pdu.type() == Type::kCacheResponse) OnCacheResponse(pdu);
  if (pdu.type() == Type::kRouterKey) OnRouterKey(pdu);
  if (pdu.type() == Type::kEndOfData) OnEndOfData(pdu);
  if (pdu.type() == Type::kCacheReset) {
    position_.reset();
    Query();
  }
}

void RtrClient::OnSerialNotify(const Pdu& pdu) {
  if (!connection_.negotiated) return;
  if (connection_.session && !CheckSession(pdu, *connection_.session)) return;
  if (answer_due()) {
    connection_.notified = pdu.word(0);
  } else if (!position_ || position_->serial != pdu.word(0)) {
    Query();
  }
}

void RtrClient::OnCacheResponse(const Pdu& pdu) {
  // Only the answer to a connection's first reset can bring a new session.
  if (!connection_.resetting) connection_.session = position_->session;
  if (connection_.session && !CheckSession(pdu, *connection_.session)) return;
  connection_.session = pdu.field();
  records_.Begin(connection_.resetting);
  state_ = State::kReceiving;
}

void RtrClient::OnRouterKey(const Pdu& pdu) {
  const bool announce = (pdu.bytes[2] & 1) != 0;
  RouterKeyId id{Load32(&pdu.bytes[28]), {}};
  StoreBytes(pdu.bytes.subspan(Pdu::kHeaderSize, id.ski.size()), id.ski.data());
  const ByteView spki = pdu.bytes.subspan(32);
  switch (announce ? records_.Announce(id, spki)
                   : records_.Withdraw(id, spki)) {
    case rtr::Records::Outcome::kDone:
      return;
    case rtr::Records::Outcome::kDuplicate:
      if (connection_.resetting) return OnRepeat(id);
      return Fail(Error::kDuplicateAnnouncement, pdu,
                  id.ToText() + " was announced twice");
    case rtr::Records::Outcome::kUnknown:
      return Fail(Error::kUnknownWithdrawal, pdu,
                  id.ToText() + " was withdrawn but never announced");
    case rtr::Records::Outcome::kFull:
      return Fail(Error::kInternal, pdu,
                  absl::StrCat("the cache has more than ", options_.max_keys,
                               " router keys"));
  }
}

// RFC 8210 makes this an error, but StayRTR repeats a key that is both
// published and asserted in its SLURM file, and would on every attempt. A whole
// set means the same either way. In an increment, a duplicate may show that we
// are out of step, which the reset after the error mends.
void RtrClient::OnRepeat(const RouterKeyId& id) {
  ++counts_.duplicates;
  if (std::exchange(connection_.repeated, true)) return;
  Log(true, id.ToText() + " was announced twice; each record counts once");
}

void RtrClient::OnEndOfData(const Pdu& pdu) {
  if (!CheckSession(pdu, *connection_.session)) return;
  ++(connection_.resetting ? counts_.resets : counts_.increments);
  position_ = {pdu.field(), pdu.word(0)};
  if (records_.Commit()) {
    keys_ = std::make_shared<const RouterKeyList>(records_.List());
    Log(false, absl::StrCat("serial ", position_->serial, " has ",
                            keys_->keys.size(), " router keys"));
    if (const SkippedRecords& skipped = keys_->skipped; skipped.count > 0) {
      Log(true, absl::StrCat("skipped ", skipped.count, " unusable, such as ",
                             skipped.examples.front()));
    }
  }
  SetTimers(pdu);
  synchronised_at_ = now_;
  live_ = true;
  backoff_ = options_.min_backoff;
  state_ = State::kIdle;
  state_deadline_ = now_ + timers_.refresh;
  if (connection_.notified && *connection_.notified != position_->serial)
    Query();
}

void RtrClient::OnErrorReport(const Pdu& pdu) {
  ++counts_.errors_received;
  const Error error{pdu.field()};
  std::string text = "the cache reported " + rtr::DescribeErrorReport(pdu);
  if (pdu.version() == 0) absl::StrAppend(&text, "; ", kNoVersion0);
  // This is how a cache says that it does not know our session.
  if (error == Error::kCorruptData && state_ == State::kQueried &&
      !connection_.resetting) {
    Flush();
    text += "; its keys are dropped";
  }
  Log(true, std::move(text));
  position_.reset();
  if (error != Error::kNoData || pdu.version() != rtr::kVersion ||
      state_ != State::kQueried) {
    return Close();
  }
  connection_.negotiated = true;
  live_ = false;
  state_ = State::kIdle;
  state_deadline_ = NextAttempt();
}

void RtrClient::SetTimers(const Pdu& end_of_data) {
  const RtrTimers asked{seconds(end_of_data.word(1)),
                        seconds(end_of_data.word(2)),
                        seconds(end_of_data.word(3))};
  RtrTimers timers{std::clamp(asked.refresh, seconds(1), seconds(86400)),
                   std::clamp(asked.retry, seconds(1), seconds(7200)),
                   std::clamp(asked.expire, seconds(600), seconds(172800))};
  // Otherwise the keys would expire under a healthy cache.
  if (timers.refresh >= timers.expire) timers.refresh = timers.expire / 2;
  if (timers != asked && timers != timers_) {
    Log(true,
        absl::StrCat("the cache's intervals are out of range; using refresh ",
                     timers.refresh.count(), " s, retry ", timers.retry.count(),
                     " s, expire ", timers.expire.count(), " s"));
  }
  timers_ = timers;
}

const RtrClient* ChooseCache(absl::Span<const RtrClient* const> caches) {
  const RtrClient* freshest = nullptr;
  for (const RtrClient* cache : caches) {
    if (cache->live()) return cache;
    if (cache->keys() &&
        (!freshest || cache->synchronised_at() > freshest->synchronised_at())) {
      freshest = cache;
    }
  }
  return freshest;
}

}  // namespace siglane::bgpsec
