// One direction of a connection, on its way out of the gateway.

#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <utility>

#include "gateway/messages/update.h"
#include "gateway/routes/path_service.h"
#include "gateway/routes/route_table.h"

namespace siglane::gateway {

// Everything leaves in the order in which it came, so what follows a route that
// waits for the server waits behind it.
class Flow : public PathService::Caller {
 public:
  // The bounds. One message may pass them, and no other is taken then.
  static constexpr size_t kMaxWaiting = 8192;
  static constexpr size_t kMaxWaitingBytes = size_t{8} << 20;
  static constexpr size_t kMaxOutputBytes = size_t{1} << 20;
  // Of the waiting routes, those that are being looked at again. They have room
  // of their own, so that no stream of messages can hold them up.
  static constexpr size_t kMaxRevisits = 4096;

  virtual ~Flow() = default;

  bool has_room() const {
    return waiting_.size() - revisits_ < kMaxWaiting &&
           waiting_bytes_ + TailSize() < kMaxWaitingBytes &&
           output().size() < kMaxOutputBytes;
  }
  // Where the next whole messages go.
  std::string& Tail() {
    return waiting_.empty() ? output_ : waiting_.back().following;
  }
  // False if the routes are now more than the session allows.
  virtual bool TakeUpdate(const Update& update) = 0;

  // Moves what has its answer to the output, and takes up marked routes.
  void Advance();
  // Whether Advance has more to do without a further answer.
  bool can_advance() const {
    return can_release() || (has_room_to_revisit() && has_revisits());
  }
  size_t waiting() const { return waiting_.size(); }
  // Lets all else go on, without the routes that wait. None is revisited again.
  void Abandon();
  // About once a second. The far side hears nothing while a route waits, and
  // its hold timer must not run out on our account.
  void KeepAlive();

  ByteView output() const { return AsBytes(output_).subspan(sent_); }
  void Consume(size_t size);

 protected:
  struct Waiting {
    Prefix prefix;
    SharedAttributes attributes;
    bool revisit = false;
    uint32_t stamp = 0;

    bool answered = false;
    bool stale = false;
    siglane_verdict verdict = SIGLANE_NO_VERDICT;
    std::string signed_path;
    std::string following;
  };

  explicit Flow(PathService& service) : Caller(service) {}

  // Queues the route, and calls send(tag). If that gives false, the route has
  // failed as a call would.
  void Wait(Waiting route, const auto& send) {
    waiting_bytes_ += TailSize() + SizeOf(route.attributes);
    revisits_ += route.revisit ? 1 : 0;
    const uint64_t tag = Tag(first_number_ + waiting_.size());
    waiting_.push_back(std::move(route));
    waiting_.back().answered = !send(tag);
  }

  // Of a route that will soon be released.
  virtual void Prefetch(const Prefix&) const {}
  virtual void Release(const Waiting& route, std::string& out) = 0;
  virtual bool has_revisits() const = 0;
  virtual void RevisitOne() = 0;

 private:
  void OnAnswer(uint32_t number, const PathService::Answer& answer) final;
  void ReleaseAnswered();
  void PopFirst();
  size_t TailSize() const {
    return waiting_.empty() ? 0 : waiting_.back().following.size();
  }
  bool can_release() const {
    return !waiting_.empty() && waiting_.front().answered &&
           output().size() < kMaxOutputBytes;
  }
  bool has_room_to_revisit() const {
    return !abandoned_ && revisits_ < kMaxRevisits &&
           output().size() < kMaxOutputBytes;
  }

  std::deque<Waiting> waiting_;
  uint32_t first_number_ = 0;
  size_t waiting_bytes_ = 0;  // Without TailSize.
  size_t revisits_ = 0;
  bool abandoned_ = false;

  std::string output_;
  size_t sent_ = 0;
  bool sent_lately_ = false;
};

}  // namespace siglane::gateway
