#include "client/lib/key_watch.h"

#include <utility>

namespace siglane::client {

KeyWatch::KeyWatch(Clock::duration timeout)
    : timeout_(timeout), stream_(InfoOf(Method::kWatchRouterKeys).path) {
  stream_.on_message = [this](std::string_view message) { Take(message); };
}

Batch& KeyWatch::Add(const Item& item, Owner owner) {
  if (waiting_.empty()) waiting_.emplace_back(item.group, Time::max());
  waiting_.front().Add(item, owner);
  return waiting_.front();
}

void KeyWatch::Take(std::string_view message) {
  std::optional<KeyChange> change = DecodeKeyChange(message);
  if (!change) {
    failure_ = {SIGLANE_BAD_RESPONSE,
                "the server's change of router keys is malformed"};
  }
  if (failure_) return;
  if (unread_ || !answered_) change->changed.clear();
  unread_ = std::move(change);
  answered_ = true;
  first_due_.reset();
}

bool KeyWatch::OnEnded(const Call& call) {
  if (&call != &stream_) return false;
  if (!failure_) failure_ = stream_.failure;
  return true;
}

Time KeyWatch::Advance(Fleet& fleet, Time now, std::list<Batch>& finished) {
  // A server that has said goodbye can no longer be checked for silence.
  Link* link = stream_.link;
  if (link != nullptr &&
      (failure_ || link->state() == Link::State::kDraining)) {
    link->Cancel(stream_);
  }
  if (waiting_.empty()) return Time::max();

  fleet.Connect(now, /*at_once=*/false);
  if (!unread_ && !failure_ && stream_.link == nullptr) {
    answered_ = false;
    first_due_ = first_due_.value_or(now + timeout_);
    link = fleet.Pick(stream_, now, [](const Link&) { return true; });
    if (link != nullptr) link->Start(stream_, now);
  }
  if (first_due_ && now >= *first_due_ && !failure_ && !fleet.any_ended()) {
    if (stream_.link == nullptr) failure_ = fleet.WhyUnreachable();
    if (stream_.link != nullptr) stream_.link->Cancel(stream_);
    if (!failure_) failure_ = NoAnswerInTime(fleet.Names());
  }
  if (!unread_ && !failure_) return first_due_.value_or(Time::max());

  Batch& batch = waiting_.front();
  if (unread_) {
    batch.Answer(*std::exchange(unread_, std::nullopt));
  } else {
    batch.failure = std::exchange(failure_, {});
    first_due_.reset();
  }
  finished.splice(finished.end(), waiting_);
  return Time::max();
}

}  // namespace siglane::client
