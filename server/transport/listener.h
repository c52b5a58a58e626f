// Taking an address to listen on, without disturbing whoever has it already.

#pragma once

#include <sys/socket.h>
#include <sys/stat.h>

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/owned_descriptor.h"
#include "proto/address.h"

namespace siglane::server {

// Parses `text`, and replaces a host name by one of its addresses, IPv4 if it
// has any, so that the address which is checked is the one which is bound.
absl::StatusOr<Address> Resolve(const std::string& text);

// Fails if plain TCP on the resolved `address` needs --insecure.
absl::Status CheckPlainTransport(const Address& address, bool holds_keys);

// Creates the default socket's folder if need be, and checks it.
absl::Status PrepareDefaultFolder();

// Who may connect to a Unix socket.
struct SocketAccess {
  mode_t mode = 0600;
  std::optional<gid_t> group;
};

// A claim on an address. For a Unix socket it holds a lock on PATH.lock, which
// keeps two servers that start together from both finding the path free.
class Listener {
 public:
  // `address` is resolved. A dead server's socket is removed; a live one, or
  // any other kind of file, is an error. Nothing is bound yet.
  static absl::StatusOr<std::unique_ptr<Listener>> Claim(
      const Address& address);

  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  // Removes the files of a Unix socket, unless they are someone else's by now.
  ~Listener();

  // Once bound, with the port that was bound.
  const Address& address() const { return address_; }
  int family() const { return family_; }

  // A Unix socket is at no moment open to anyone beyond `access`.
  absl::Status Bind(const SocketAccess& access);
  // Lets clients connect. Binds first, for the owner alone, if need be.
  absl::Status Listen();
  // Gives up the listening socket.
  OwnedDescriptor Release() { return std::move(socket_); }

  // Makes anew those files of a listening Unix socket that have gone. True if
  // there is a new socket to Release, and an error if the path leads elsewhere.
  absl::StatusOr<bool> Restore();
  void RemoveFiles();

 private:
  explicit Listener(Address address);

  bool OwnsLock() const;
  bool OwnsSocket() const;
  void RemoveSocket();
  absl::Status Lock();

  Address address_;
  const int family_;
  SocketAccess access_;
  OwnedDescriptor socket_;
  OwnedDescriptor lock_;
  std::string socket_identity_;  // Of the file that Bind made, if any.
};

}  // namespace siglane::server
