#include "server/rpc/overload/connection_acceptor.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "server/rpc/overload/intervals.h"

namespace siglane::server {
namespace {

using std::chrono::milliseconds;

// For the metrics listener's connections, RTR, and the files that are reloaded.
constexpr rlim_t kOtherDescriptors = 128;
// Time for a connection's owner to close it, once it has been shut.
constexpr auto kClosingTime = milliseconds(10);
constexpr auto kHangUpTime = milliseconds(250);

size_t ConnectionLimit() {
  const size_t usable = ConnectionAcceptor::RaiseDescriptorLimit();
  return usable - std::min<size_t>(kOtherDescriptors, usable * 3 / 4);
}

// Zero for anything but a socket.
uint64_t InodeOf(int descriptor) {
  struct statx info{};
  statx(descriptor, "", AT_EMPTY_PATH, STATX_TYPE | STATX_INO, &info);
  return S_ISSOCK(info.stx_mode) ? info.stx_ino : 0;
}

template <class T>
std::string BytesOf(const T& value, size_t size = sizeof(T)) {
  return {reinterpret_cast<const char*>(&value), size};
}

std::string SourceOf(int descriptor, const sockaddr_storage& peer) {
  if (peer.ss_family == AF_INET) {
    return BytesOf(reinterpret_cast<const sockaddr_in&>(peer).sin_addr);
  }
  if (peer.ss_family == AF_INET6) {
    // One host may well have a whole /64.
    const in6_addr& host =
        reinterpret_cast<const sockaddr_in6&>(peer).sin6_addr;
    return BytesOf(host, IN6_IS_ADDR_V4MAPPED(&host) ? 16 : 8);
  }
  ucred process{};
  socklen_t size = sizeof(process);
  getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &process, &size);
  return BytesOf(process);
}

// Since the peer last sent anything. Only TCP keeps track of that.
milliseconds Silence(int descriptor, milliseconds age) {
  tcp_info info{};
  socklen_t size = sizeof(info);
  return getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) == 0
             ? milliseconds(info.tcpi_last_data_recv)
             : age;
}

}  // namespace

size_t ConnectionAcceptor::RaiseDescriptorLimit() {
  constexpr rlim_t kWanted = kMaxConnections + kOtherDescriptors;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  if (files.rlim_cur < kWanted) {
    const rlimit raised{std::min(kWanted, files.rlim_max), files.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0) files = raised;
  }
  return std::min(kWanted, files.rlim_cur);
}

ConnectionAcceptor::ConnectionAcceptor(std::vector<Endpoint> endpoints,
                                       PeriodicChecks checks)
    : endpoints_(std::move(endpoints)),
      checks_(std::move(checks)),
      limit_(ConnectionLimit()),
      wake_(eventfd(0, EFD_CLOEXEC)),
      spare_(fcntl(wake_.get(), F_DUPFD_CLOEXEC, 0)) {}

absl::StatusOr<std::unique_ptr<ConnectionAcceptor>> ConnectionAcceptor::Start(
    std::vector<Endpoint> endpoints, PeriodicChecks checks) {
  std::unique_ptr<ConnectionAcceptor> self(
      new ConnectionAcceptor(std::move(endpoints), std::move(checks)));
  if (!self->spare_) {
    return absl::UnavailableError("too few file descriptors; see ulimit -n");
  }
  self->thread_ =
      std::jthread(std::bind_front(&ConnectionAcceptor::Run, self.get()));
  return self;
}

ConnectionAcceptor::~ConnectionAcceptor() {
  thread_.request_stop();
  StopAccepting();
  if (thread_.joinable()) thread_.join();
  endpoints_.clear();

  // Closing a socket with input unread would reset it, and the client could
  // lose its last responses. So the client gets the chance to hang up first.
  for (auto& [descriptor, open] : open_) Shut(descriptor, open, SHUT_WR);
  const Clock::time_point deadline = Clock::now() + kHangUpTime;
  while (!open_.empty() && Clock::now() < deadline) {
    std::this_thread::sleep_for(kClosingTime);
    ForgetClosed();
  }
  for (auto& [descriptor, open] : open_) Shut(descriptor, open, SHUT_RDWR);
}

void ConnectionAcceptor::StopAccepting() {
  closing_ = true;
  eventfd_write(wake_.get(), 1);
}

// An endpoint keeps its descriptor's number, which its receiver may know.
void ConnectionAcceptor::ReplaceSocket(size_t endpoint,
                                       OwnedDescriptor socket) {
  const std::lock_guard lock(mutex_);
  if (endpoint >= endpoints_.size()) return;
  dup3(socket.get(), endpoints_[endpoint].socket.get(), O_CLOEXEC);
  eventfd_write(wake_.get(), 1);  // The poll under way has the old socket.
}

void ConnectionAcceptor::Run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "acceptor");
  Clock::time_point next_tick = Clock::now() + kTick;
  Clock::time_point next_memory_check = Clock::now();
  std::vector<pollfd> polled;
  while (!stop.stop_requested()) {
    if (closing_) {
      const std::lock_guard lock(mutex_);
      endpoints_.clear();
    }
    polled.clear();
    for (const Endpoint& endpoint : endpoints_)
      polled.push_back({endpoint.socket.get(), POLLIN, 0});
    polled.push_back({wake_.get(), POLLIN, 0});
    const auto wait = std::chrono::ceil<milliseconds>(
        (open_.empty() ? next_tick : next_memory_check) - Clock::now());
    poll(polled.data(), polled.size(), std::max<int>(wait.count(), 0));

    eventfd_t ignored = 0;
    if (polled.back().revents != 0) eventfd_read(wake_.get(), &ignored);
    for (size_t i = 0; i < endpoints_.size(); ++i) {
      if (polled[i].revents == 0 || Admit(endpoints_[i])) continue;
      MakeRoom();
      std::this_thread::sleep_for(kClosingTime);
      ForgetClosed();
    }
    if (Clock::now() >= next_memory_check) {
      const bool moving = checks_.on_memory_check();
      next_memory_check =
          Clock::now() + (moving ? kMemoryCheck : kSettledMemoryCheck);
    }
    if (Clock::now() >= next_tick) {
      next_tick = Clock::now() + kTick;
      ForgetClosed();
      DropUnread(checks_.on_tick());
    }
  }
}

bool ConnectionAcceptor::Admit(const Endpoint& endpoint) {
  if (open_.size() >= limit_) return false;
  sockaddr_storage peer{};
  socklen_t size = sizeof(peer);
  const int descriptor =
      accept4(endpoint.socket.get(), reinterpret_cast<sockaddr*>(&peer), &size,
              SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (descriptor < 0) {
    return errno != EMFILE && errno != ENFILE && errno != ENOBUFS &&
           errno != ENOMEM;
  }
  open_[descriptor] = {.inode = InodeOf(descriptor),
                       .source = SourceOf(descriptor, peer),
                       .since = Clock::now()};
  count_ = open_.size();
  endpoint.hand_over(descriptor);
  return true;
}

void ConnectionAcceptor::ForgetClosed() {
  std::erase_if(open_, [](const auto& entry) {
    return InodeOf(entry.first) != entry.second.inode;
  });
  count_ = open_.size();
}

// Frees a sixteenth of the places, so that this is seldom needed. They come
// from the sources that have the most, and the longest silent go first.
void ConnectionAcceptor::MakeRoom() {
  struct Candidate {
    size_t rank;  // Among its source's connections, the liveliest being 0.
    milliseconds silence;
    int descriptor;
  };
  const size_t places = open_.size();
  ForgetClosed();
  std::vector<Candidate> candidates;
  for (const auto& [descriptor, open] : open_) {
    if (open.ended) continue;
    const auto age = std::chrono::ceil<milliseconds>(Clock::now() - open.since);
    candidates.push_back({0, Silence(descriptor, age), descriptor});
  }
  std::ranges::sort(candidates, {}, &Candidate::silence);
  std::map<std::string, size_t> seen;
  for (Candidate& candidate : candidates) {
    candidate.rank = seen[open_[candidate.descriptor].source]++;
  }
  std::ranges::sort(candidates, {}, [](const Candidate& candidate) {
    return std::pair(candidate.rank, candidate.silence);
  });
  for (size_t i = places * 15 / 16; i < candidates.size(); ++i) {
    Shut(candidates[i].descriptor, open_[candidates[i].descriptor], SHUT_RDWR);
    ++dropped_for_room_;
  }
}

// Cancelling a call does not free a response that is partly written, so the
// connection has to go.
void ConnectionAcceptor::DropUnread(bool pressed) {
  for (auto& [descriptor, open] : open_) {
    pollfd room{descriptor, POLLOUT, 0};
    if (open.ended || poll(&room, 1, 0) != 0) {
      open.full_ticks = open.still_ticks = 0;
      continue;
    }
    const int before = open.queued;
    ioctl(descriptor, SIOCOUTQ, &open.queued);
    ++open.full_ticks;
    open.still_ticks = open.queued == before ? open.still_ticks + 1 : 0;
    if (open.still_ticks >= kStallTicks ||
        (pressed && open.full_ticks > kStallTicksWhenFull)) {
      Shut(descriptor, open, SHUT_RDWR);
      ++dropped_unread_;
    }
  }
}

// The owner may close the descriptor at any moment, and another file may get
// its number. A copy of our own cannot change between the check and the act.
void ConnectionAcceptor::Shut(int descriptor, Connection& connection,
                              int how) const {
  connection.ended = true;
  if (dup3(descriptor, spare_.get(), O_CLOEXEC) < 0) return;
  if (InodeOf(spare_.get()) == connection.inode) shutdown(spare_.get(), how);
  dup3(wake_.get(), spare_.get(), O_CLOEXEC);
}

}  // namespace siglane::server
