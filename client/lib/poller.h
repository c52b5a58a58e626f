// A client's sockets and its timer, behind one descriptor.

#pragma once

#include <sys/epoll.h>

#include <array>
#include <map>

#include "base/owned_descriptor.h"
#include "client/lib/failure.h"

namespace siglane::client {

class Watcher {
 public:
  // May be called when there is nothing to do.
  virtual void OnReady(int descriptor, Time now) = 0;

 protected:
  ~Watcher() = default;
};

// Makes its descriptors on first need, and throws std::runtime_error if it
// cannot. Only Wait may run beside the other functions.
class Poller {
 public:
  struct Events {
    std::array<epoll_event, 64> list;
    int count = 0;
    bool failed = false;
  };

  // Before anything but Announce.
  void Open();

  // Always for reading. Call it again to change `writing`.
  void Watch(int descriptor, bool writing, Watcher& watcher);
  // Before the descriptor is closed.
  void Forget(int descriptor);
  // Wait returns no later than this, and maybe sooner.
  void WakeBy(Time time);

  void Wait(bool block, Events& events) const noexcept;
  void Deliver(const Events& events, Time now);

  // For the user's event loop: readable while Wait would not block, or while
  // results are announced.
  int PublicDescriptor();
  void Announce(bool results);

  // In a new child, where it makes only system calls. Closes what is shared
  // with the parent, watched descriptors included, and leaves a public
  // descriptor readable. Their watchers must be destroyed before the next Open.
  void Disown();
  bool disowned() const { return disowned_; }

 private:
  // With a new `announcement_` in it, which is none if that fails.
  OwnedDescriptor NewPublicSet();

  OwnedDescriptor set_;
  OwnedDescriptor timer_;
  Time armed_ = Time::max();
  std::map<int, Watcher*> watchers_;
  bool disowned_ = false;

  // A set of its own, since threads that Wait must not wake for these results.
  OwnedDescriptor public_set_;
  OwnedDescriptor announcement_;
  bool announced_ = false;
};

}  // namespace siglane::client
