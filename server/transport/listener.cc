#include "server/transport/listener.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/file.h>
#include <unistd.h>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <cerrno>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"

namespace siglane::server {
namespace {

namespace asio = boost::asio;

constexpr char kInUse[] = "another server is using it";

absl::Status CannotListen(const Address& address, const std::string& cause) {
  return absl::UnavailableError(
      absl::StrCat("cannot listen on ", address.ToString(), ": ", cause));
}

absl::Status SystemError(const Address& address) {
  return CannotListen(address, errno == EADDRINUSE ? kInUse : SystemMessage());
}

// Nothing if the host is not an IP address.
std::optional<asio::ip::address> IpOf(const Address& address) {
  boost::system::error_code error;
  const asio::ip::address ip = asio::ip::make_address(address.host, error);
  return error ? std::nullopt : std::optional(ip);
}

// Of a resolved address.
asio::generic::stream_protocol::endpoint EndpointOf(const Address& address) {
  if (address.is_unix())
    return asio::local::stream_protocol::endpoint(address.path);
  return asio::ip::tcp::endpoint(IpOf(address).value(), address.port);
}

int NewSocket(int family) {
  return socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

// Accepted connections inherit these.
void SetTcpOptions(int socket) {
  const auto set = [socket](int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof(value));
  };
  // Lets a restart take the port while old connections linger.
  set(SOL_SOCKET, SO_REUSEADDR, 1);
  set(IPPROTO_IPV6, IPV6_V6ONLY, 0);
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  // A peer that vanishes is given up after a minute. Its kernel answers these
  // probes, so an idle client need not be awake, as it must for gRPC's pings.
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, 60'000);
}

std::string LockPath(const Address& address) { return address.path + ".lock"; }

// Tells a file from any other that has had its name or its inode. Of `file` if
// `path` is empty. Empty if there is none.
std::string IdentityOf(const std::string& path, int file = AT_FDCWD) {
  struct statx info{};
  if (statx(file, path.c_str(), AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH,
            STATX_INO | STATX_BTIME, &info) != 0) {
    return "";
  }
  if ((info.stx_mask & STATX_BTIME) == 0) info.stx_btime = {};
  return absl::StrCat(info.stx_dev_major, " ", info.stx_dev_minor, " ",
                      info.stx_ino, " ", info.stx_btime.tv_sec, " ",
                      info.stx_btime.tv_nsec);
}

bool LeadsToThisProcess(const Address& address) {
  const auto target = EndpointOf(address);
  const OwnedDescriptor probe(NewSocket(AF_UNIX));
  ucred listener{};
  socklen_t size = sizeof(listener);
  return connect(probe.get(), target.data(), target.size()) == 0 &&
         getsockopt(probe.get(), SOL_SOCKET, SO_PEERCRED, &listener, &size) ==
             0 &&
         listener.pid == getpid();
}

absl::Status RemoveStaleSocket(const Address& address) {
  struct stat info{};
  if (lstat(address.path.c_str(), &info) != 0) return absl::OkStatus();
  if (!S_ISSOCK(info.st_mode)) {
    return CannotListen(address, "the path exists and is not a socket");
  }
  // Another program's socket has no lock file, so only connecting tells.
  const auto target = EndpointOf(address);
  const OwnedDescriptor probe(NewSocket(AF_UNIX));
  if (!probe) return SystemError(address);
  if (connect(probe.get(), target.data(), target.size()) == 0 ||
      errno == EAGAIN) {
    return CannotListen(address, kInUse);
  }
  if (errno != ECONNREFUSED) return SystemError(address);
  if (unlink(address.path.c_str()) != 0) return SystemError(address);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Address> Resolve(const std::string& text) {
  ASSIGN_OR_RETURN(Address address, Address::Parse(text));
  if (address.is_unix() || IpOf(address)) return address;
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  int error = getaddrinfo(address.host.c_str(), nullptr, &hints, &found);
  char host[NI_MAXHOST];
  if (error == 0) {
    const addrinfo* chosen = found;
    while (chosen != nullptr && chosen->ai_family != AF_INET) {
      chosen = chosen->ai_next;
    }
    if (chosen == nullptr) chosen = found;
    error = getnameinfo(chosen->ai_addr, chosen->ai_addrlen, host, sizeof(host),
                        nullptr, 0, NI_NUMERICHOST);
    freeaddrinfo(found);
  }
  if (error != 0) {
    // While a machine boots, its name server may be out of reach.
    return absl::Status(error == EAI_AGAIN ? absl::StatusCode::kUnavailable
                                           : absl::StatusCode::kInvalidArgument,
                        absl::StrCat("cannot resolve ", address.host, ": ",
                                     gai_strerror(error)));
  }
  return Address{.host = host, .port = address.port};
}

absl::Status CheckPlainTransport(const Address& address, bool holds_keys) {
  if (address.is_unix()) return absl::OkStatus();
  const std::optional<asio::ip::address> ip = IpOf(address);
  if (!holds_keys && ip && ip->is_loopback()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "plain TCP on ", address.ToString(),
      holds_keys ? " lets anyone who can reach it sign with your keys"
                 : " lets anyone on the network path forge verdicts",
      "; listen on unix:PATH, use TLS (--tls-cert), or accept that with "
      "--insecure"));
}

absl::Status PrepareDefaultFolder() {
  // The check below reports a failure, and judges a folder that exists.
  mkdir(std::filesystem::path(DefaultAddress().path).parent_path().c_str(),
        0700);
  return CheckDefaultFolder();
}

absl::StatusOr<std::unique_ptr<Listener>> Listener::Claim(
    const Address& address) {
  std::unique_ptr<Listener> listener(new Listener(address));
  if (!address.is_unix()) return listener;
  RETURN_IF_ERROR(listener->Lock());
  RETURN_IF_ERROR(RemoveStaleSocket(address));
  return listener;
}

Listener::Listener(Address address)
    : address_(std::move(address)),
      family_(EndpointOf(address_).protocol().family()) {}

Listener::~Listener() { RemoveFiles(); }

bool Listener::OwnsLock() const {
  return lock_ && IdentityOf(LockPath(address_)) == IdentityOf("", lock_.get());
}

bool Listener::OwnsSocket() const {
  return !socket_identity_.empty() &&
         IdentityOf(address_.path) == socket_identity_;
}

void Listener::RemoveSocket() {
  if (OwnsSocket()) unlink(address_.path.c_str());
  socket_identity_.clear();
  socket_ = {};
}

void Listener::RemoveFiles() {
  RemoveSocket();
  if (OwnsLock()) unlink(LockPath(address_).c_str());
  lock_ = {};
}

absl::StatusOr<bool> Listener::Restore() {
  if (!address_.is_unix()) return false;
  // Restoring a checkpoint makes the file anew.
  if (!OwnsSocket()) {
    std::string found = IdentityOf(address_.path);
    if (LeadsToThisProcess(address_)) socket_identity_ = std::move(found);
  }
  const bool in_place = OwnsSocket();
  absl::Status status;
  // No other folder is made: its owner and its mode may be what keeps others
  // out.
  if (!in_place && address_.path == DefaultAddress().path) {
    status = PrepareDefaultFolder();
  }
  if (status.ok() && !OwnsLock()) status = Lock();
  if (in_place) return false;

  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(RemoveStaleSocket(address_));
  status = Bind(access_);
  if (status.ok()) status = Listen();
  if (status.ok()) return true;
  RemoveSocket();
  return status;
}

absl::Status Listener::Listen() {
  if (!socket_) RETURN_IF_ERROR(Bind({}));
  if (listen(socket_.get(), SOMAXCONN) == 0) return absl::OkStatus();
  return SystemError(address_);
}

absl::Status Listener::Lock() {
  const std::string path = LockPath(address_);
  while (true) {
    OwnedDescriptor file(
        open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (!file) return SystemError(address_);
    if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
      return CannotListen(address_,
                          errno == EWOULDBLOCK ? kInUse : SystemMessage());
    }
    // A server that was just leaving may have removed the file that we opened.
    struct stat info{};
    if (fstat(file.get(), &info) != 0 || info.st_nlink > 0) {
      lock_ = std::move(file);
      return absl::OkStatus();
    }
  }
}

absl::Status Listener::Bind(const SocketAccess& access) {
  const auto own = EndpointOf(address_);
  access_ = access;
  socket_ = OwnedDescriptor(NewSocket(family_));
  if (!socket_) return SystemError(address_);
  if (address_.is_unix()) {
    if (fchmod(socket_.get(), access.mode) != 0) return SystemError(address_);
  } else {
    SetTcpOptions(socket_.get());
  }
  // The file is born with the socket's mode, less the umask. Changing it later
  // would follow a link, or need /proc. No one can connect before Listen.
  const mode_t mask = umask(0);
  const bool bound = bind(socket_.get(), own.data(), own.size()) == 0;
  umask(mask);
  if (!bound) return SystemError(address_);
  if (!address_.is_unix()) {
    asio::ip::tcp::endpoint taken;
    socklen_t size = taken.capacity();
    if (getsockname(socket_.get(), taken.data(), &size) != 0)
      return SystemError(address_);
    address_.port = taken.port();
    return absl::OkStatus();
  }
  socket_identity_ = IdentityOf(address_.path);
  // Links are not followed, lest whoever can write to the folder aim this at a
  // key file.
  if (access.group && lchown(address_.path.c_str(), -1, *access.group) != 0) {
    return CannotListen(
        address_,
        absl::StrCat("cannot give it to group ", *access.group,
                     ", which this user must belong to: ", SystemMessage()));
  }
  return absl::OkStatus();
}

}  // namespace siglane::server
