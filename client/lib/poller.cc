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

bool Control(int set, int operation, int descriptor, bool writing = false) {
  epoll_event event = {.events = writing ? EPOLLIN | EPOLLOUT : EPOLLIN,
                       .data = {.fd = descriptor}};
  return epoll_ctl(set, operation, descriptor, &event) == 0;
}

void Close(int& descriptor) {
  if (descriptor >= 0) close(std::exchange(descriptor, -1));
}

template <class... Descriptors>
[[noreturn]] void CloseAndThrow(Descriptors&... descriptors) {
  (Close(descriptors), ...);
  throw std::runtime_error("cannot poll");
}

}  // namespace

Poller::~Poller() {
  for (int* own : {&set_, &timer_, &public_set_, &announcement_}) Close(*own);
}

void Poller::Open() {
  if (set_ >= 0) return;
  disowned_ = false;
  watchers_.clear();
  armed_ = Time::max();
  set_ = epoll_create1(EPOLL_CLOEXEC);
  if (set_ < 0) CloseAndThrow();
  timer_ = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
  if (timer_ < 0 || !Control(set_, EPOLL_CTL_ADD, timer_) ||
      (public_set_ >= 0 && !Control(public_set_, EPOLL_CTL_ADD, set_))) {
    CloseAndThrow(set_, timer_);
  }
}

void Poller::Watch(int descriptor, bool writing, Watcher& watcher) {
  const bool added = watchers_.insert_or_assign(descriptor, &watcher).second;
  if (!Control(set_, added ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, descriptor,
               writing)) {
    CloseAndThrow();
  }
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
  timerfd_settime(timer_, TFD_TIMER_ABSTIME, &setting, nullptr);
}

void Poller::Wait(bool block, Events& events) const noexcept {
  events.count =
      epoll_wait(set_, events.list.data(), events.list.size(), block ? -1 : 0);
  events.failed = events.count < 0 && errno != EINTR;
}

void Poller::Deliver(const Events& events, Time now) {
  if (events.failed) CloseAndThrow();
  for (int i = 0; i < events.count; ++i) {
    const int descriptor = events.list[i].data.fd;
    if (descriptor == timer_) {
      uint64_t ticks = 0;
      if (read(timer_, &ticks, sizeof(ticks)) > 0) armed_ = Time::max();
    } else if (const auto found = watchers_.find(descriptor);
               found != watchers_.end()) {
      found->second->OnReady(descriptor, now);
    }
  }
}

bool Poller::MakePublicSet() {
  public_set_ = epoll_create1(EPOLL_CLOEXEC);
  announcement_ = eventfd(announced_, EFD_CLOEXEC | EFD_NONBLOCK);
  return Control(public_set_, EPOLL_CTL_ADD, announcement_);
}

int Poller::PublicDescriptor() {
  if (public_set_ < 0 &&
      !(MakePublicSet() && Control(public_set_, EPOLL_CTL_ADD, set_))) {
    CloseAndThrow(public_set_, announcement_);
  }
  return public_set_;
}

void Poller::Announce(bool results) {
  if (std::exchange(announced_, results) == results || announcement_ < 0) {
    return;
  }
  eventfd_t count = 0;
  results ? eventfd_write(announcement_, 1)
          : eventfd_read(announcement_, &count);
}

void Poller::Disown() {
  if (!std::exchange(disowned_, true)) {
    for (const auto& [descriptor, watcher] : watchers_) close(descriptor);
  }
  for (int* own : {&set_, &timer_, &announcement_}) Close(*own);
  if (public_set_ < 0) return;
  const int number = public_set_;
  announced_ = true;
  MakePublicSet();
  dup3(public_set_, number, O_CLOEXEC);
  close(std::exchange(public_set_, number));
}

}  // namespace siglane::client
