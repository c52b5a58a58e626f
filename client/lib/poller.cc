#include "client/lib/poller.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <utility>

namespace siglane::client {
namespace {

bool Control(const OwnedDescriptor& set, int operation, int descriptor,
             bool writing = false) {
  epoll_event event = {.events = writing ? EPOLLIN | EPOLLOUT : EPOLLIN,
                       .data = {.fd = descriptor}};
  return epoll_ctl(set.get(), operation, descriptor, &event) == 0;
}

void Require(bool done) {
  if (!done) throw std::runtime_error("cannot poll");
}

}  // namespace

void Poller::Open() {
  if (set_) return;
  disowned_ = false;
  watchers_.clear();
  armed_ = Time::max();
  OwnedDescriptor set(epoll_create1(EPOLL_CLOEXEC));
  OwnedDescriptor timer(
      timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
  Require(Control(set, EPOLL_CTL_ADD, timer.get()) &&
          (!public_set_ || Control(public_set_, EPOLL_CTL_ADD, set.get())));
  set_ = std::move(set);
  timer_ = std::move(timer);
}

void Poller::Watch(int descriptor, bool writing, Watcher& watcher) {
  const bool added = watchers_.insert_or_assign(descriptor, &watcher).second;
  Require(Control(set_, added ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, descriptor,
                  writing));
}

void Poller::Forget(int descriptor) {
  // Closing alone would leave it in the set while a spawned child has a copy.
  if (watchers_.erase(descriptor) > 0) Control(set_, EPOLL_CTL_DEL, descriptor);
}

// Deadlines mostly come in order, so a busy client seldom sets the timer.
void Poller::WakeBy(Time time) {
  if (time >= armed_) return;
  armed_ = time;
  const int64_t nanoseconds = std::max<int64_t>(
      1, std::chrono::nanoseconds(time.time_since_epoch()).count());
  const itimerspec setting = {
      .it_value = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000}};
  timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

void Poller::Wait(bool block, Events& events) const noexcept {
  events.count = epoll_wait(set_.get(), events.list.data(), events.list.size(),
                            block ? -1 : 0);
  events.failed = events.count < 0 && errno != EINTR;
}

void Poller::Deliver(const Events& events, Time now) {
  Require(!events.failed);
  for (int i = 0; i < events.count; ++i) {
    const int descriptor = events.list[i].data.fd;
    if (descriptor == timer_.get()) {
      uint64_t ticks = 0;
      if (read(descriptor, &ticks, sizeof(ticks)) > 0) armed_ = Time::max();
    } else if (const auto found = watchers_.find(descriptor);
               found != watchers_.end()) {
      found->second->OnReady(descriptor, now);
    }
  }
}

OwnedDescriptor Poller::NewPublicSet() {
  OwnedDescriptor set(epoll_create1(EPOLL_CLOEXEC));
  announcement_ =
      OwnedDescriptor(eventfd(announced_, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!Control(set, EPOLL_CTL_ADD, announcement_.get())) announcement_ = {};
  return set;
}

int Poller::PublicDescriptor() {
  if (!public_set_) {
    OwnedDescriptor set = NewPublicSet();
    Require(announcement_ && Control(set, EPOLL_CTL_ADD, set_.get()));
    public_set_ = std::move(set);
  }
  return public_set_.get();
}

void Poller::Announce(bool results) {
  if (std::exchange(announced_, results) == results || !announcement_) return;
  eventfd_t count = 0;
  results ? eventfd_write(announcement_.get(), 1)
          : eventfd_read(announcement_.get(), &count);
}

void Poller::Disown() {
  if (!std::exchange(disowned_, true)) {
    for (const auto& [descriptor, watcher] : watchers_) close(descriptor);
  }
  for (OwnedDescriptor* own : {&set_, &timer_, &announcement_}) *own = {};
  if (!public_set_) return;
  announced_ = true;
  dup3(NewPublicSet().get(), public_set_.get(), O_CLOEXEC);
}

}  // namespace siglane::client
