#include "client/lib/queue.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace siglane::client {
namespace {

// On one connection, beyond which a method may have only one. A server takes
// 16, and a health check, the SignStream and the KeyWatch need one each.
constexpr size_t kMaxCalls = 7;
static_assert(kMaxCalls + (kMethodCount - 1) + 3 <= 16);
// A server that knows a long batch's deadline refuses at once what it could not
// finish. For a short one it would only set a timer, and a late call is reset.
constexpr size_t kLongBatchItems = 16;

bool HasRoom(const Link& link, const Batch& batch) {
  return link.calls().size() < kMaxCalls ||
         std::ranges::count(link.calls(), batch.path, &Call::path) == 0;
}

// A batch that could still grow waits for the call before it.
bool MustWait(const Batch& batch, const Link& link) {
  if (!batch.open || InfoOf(batch.method()).item_field == 0) return false;
  // Health checks, which are not batches, have another path.
  return std::ranges::any_of(link.calls(), [&](const Call* call) {
    return call->path == batch.path &&
           static_cast<const Batch*>(call)->group == batch.group;
  });
}

}  // namespace

Batch& Queue::Add(const Item& item, Owner owner, Time now) {
  if (item.method() == Method::kWatchRouterKeys) return watch_.Add(item, owner);
  Batch* batch = last_used_;
  if (batch == nullptr || batch->group != item.group) {
    const auto found = open_.find(item.group);
    batch = found == open_.end() ? nullptr : found->second;
  }
  // Items share their batch's deadline, so none joins one that has waited long.
  const Time deadline = now + settings_.timeout;
  if (batch != nullptr &&
      (!batch->HasRoomFor(item) ||
       deadline - batch->deadline > Clock::duration(settings_.timeout) / 16)) {
    Seal(*std::exchange(batch, nullptr));
  }
  if (batch == nullptr) {
    batch = &batches_.emplace_back(item.group, deadline);
    batch->place = std::prev(batches_.end());
    batch->open = true;
    open_[item.group] = batch;
    Enqueue(*batch, Time());
  }
  last_used_ = batch;
  batch->Add(item, owner);
  if (batch->full()) Seal(*batch);
  return *batch;
}

Lane& Queue::LaneOf(const Batch& batch) {
  return lanes_[2 * static_cast<size_t>(batch.method()) + (batch.attempts > 0)];
}

void Queue::Enqueue(Batch& batch, Time from) {
  batch.turn = LaneOf(batch).emplace(from, &batch);
}

void Queue::Dequeue(Batch& batch) {
  if (batch.turn) LaneOf(batch).erase(*batch.turn);
  batch.turn.reset();
}

void Queue::Seal(Batch& batch) {
  if (!std::exchange(batch.open, false)) return;
  open_.erase(batch.group);
  last_used_ = nullptr;
}

void Queue::Finish(Batch& batch) {
  Dequeue(batch);
  Seal(batch);
  std::string().swap(batch.request);
  finished_.splice(finished_.end(), batches_, batch.place);
}

void Queue::OnEnded(Call& call, Time now) {
  if (watch_.OnEnded(call)) return;
  auto& batch = static_cast<Batch&>(call);
  ever_answered_ |= !batch.lost;
  tried_all_ = false;
  if (!batch.failure) {
    batch.Decode();
    return Finish(batch);
  }
  const bool may_pass = batch.failure.status == SIGLANE_UNAVAILABLE &&
                        batch.method() != Method::kCheckHealth;
  if (!batch.lost && !may_pass) return Finish(batch);
  // There is no pause while another replica has yet to be asked, or if a
  // connection may only have outlived its server.
  const size_t without_pause =
      std::max<size_t>(fleet_.Count(Link::State::kReady), 1) - !batch.lost;
  Time due = now;
  if (++batch.attempts > without_pause) {
    due += Backoff(batch.attempts - without_pause - 1);
  }
  Enqueue(batch, due);
  if (batch.too_large() && batch.owners.size() > 1 &&
      InfoOf(batch.method()).item_field != 0) {
    const auto half =
        batches_.emplace(std::next(batch.place), batch.group, batch.deadline);
    half->place = half;
    half->failure = batch.failure;
    half->attempts = batch.attempts;
    Enqueue(*half, due);
    batch.Split(*half);
  }
}

void Queue::Expire(Time now) {
  while (!batches_.empty() && batches_.front().deadline <= now) {
    Batch& batch = batches_.front();
    // Cancelling an earlier one can end the calls beside it.
    if (fleet_.any_ended()) return;
    Failure why;
    if (batch.link != nullptr) {
      why = NoAnswerInTime(batch.link->name());
      // A retry that runs out of time says less than the refusal before it.
      if (batch.failure && !batch.lost) why = batch.failure;
      batch.link->Cancel(batch);
    } else if (fleet_.Count(Link::State::kReady) == 0) {
      why = fleet_.WhyUnreachable();
    }
    if (why) batch.failure = std::move(why);
    if (!batch.failure) batch.failure = NoAnswerInTime(fleet_.Names());
    Finish(batch);
  }
}

// False if no link is ready. Fails what waits if none is going to be.
bool Queue::Reach(Time now) {
  const bool patient = settings_.wait_for_restart &&
                       (ever_answered_ || settings_.wait_for_start);
  const bool at_once = !patient && fleet_.Count(Link::State::kReady) == 0 &&
                       !fleet_.reaching() && !std::exchange(tried_all_, true);
  fleet_.Connect(now, at_once);
  if (fleet_.Count(Link::State::kReady) > 0) return true;
  if (patient || fleet_.reaching() || fleet_.any_ended()) return false;

  Failure why = fleet_.WhyUnreachable();
  if (!why)
    why = {SIGLANE_UNAVAILABLE, "no server answers at " + fleet_.Names()};
  for (auto next = batches_.begin(); next != batches_.end();) {
    Batch& batch = *next++;
    if (batch.link != nullptr) continue;
    batch.failure = why;
    Finish(batch);
  }
  tried_all_ = false;
  return false;
}

// False if none of the lane's batches can go now.
bool Queue::SendFirst(const Lane& lane, Time now) {
  for (const auto& entry : lane) {
    if (entry.first > now) break;
    Batch& batch = *entry.second;
    if (batch.deadline <= now) continue;
    bool room = false;
    Link* link = fleet_.Pick(batch, now, [&](const Link& one) {
      if (!HasRoom(one, batch)) return false;
      room = true;
      return !MustWait(batch, one);
    });
    if (!room) break;
    if (link == nullptr) continue;
    Dequeue(batch);
    Seal(batch);
    const bool is_long = batch.owners.size() >= kLongBatchItems;
    link->Start(batch, now,
                is_long ? std::optional(batch.deadline) : std::nullopt);
    return true;
  }
  return false;
}

// Returns when the next retry is due.
Time Queue::Send(Time now) {
  // A link that has just failed is dealt with first.
  for (size_t passed = 0; passed < lanes_.size() && !fleet_.any_ended();) {
    const size_t index = (next_lane_ + passed++) % lanes_.size();
    if (!SendFirst(lanes_[index], now)) continue;
    next_lane_ = index + 1;
    passed = 0;
  }
  Time retry = Time::max();
  for (const Lane& lane : lanes_) {
    const auto resting = lane.upper_bound(now);
    if (resting != lane.end()) retry = std::min(retry, resting->first);
  }
  return retry;
}

void Queue::Advance(Time now) {
  Time watch_due = Time::max();
  Time retry = Time::max();
  do {
    fleet_.TakeEnded(now, ended_);
    for (Call* call : ended_) OnEnded(*call, now);
    if (!batches_.empty() && Reach(now)) retry = Send(now);
    // Not while the stream may be among the calls that have just ended.
    if (!fleet_.any_ended()) watch_due = watch_.Advance(fleet_, now, finished_);
  } while (fleet_.any_ended());
  if (batches_.empty()) tried_all_ = false;
  if (!has_work()) return;
  const Time deadline =
      batches_.empty() ? Time::max() : batches_.front().deadline;
  poller_.WakeBy(std::min({retry, deadline, watch_due, fleet_.NextEvent()}));
}

// Nothing is judged late before what has arrived for it is read.
void Queue::Step(const Poller::Events& events, Time now) {
  poller_.Deliver(events, now);
  fleet_.TakeEnded(now, ended_);
  // Even if these were the last, so that a client of short calls checks health.
  if (has_work()) fleet_.Tend(now);
  for (Call* call : ended_) OnEnded(*call, now);
  Expire(now);
  Advance(now);
}

void Queue::Abandon(siglane_status status) noexcept {
  batches_.splice(batches_.end(), watch_.waiting());
  for (Batch& batch : batches_) batch.failure.status = status;
  finished_.splice(finished_.end(), batches_);
}

}  // namespace siglane::client
