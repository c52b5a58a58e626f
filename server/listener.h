// Taking an address to listen on, without disturbing whoever has it already.

#pragma once

#include <sys/socket.h>
#include <sys/stat.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "proto/address.h"

namespace siglane::server {

// With a host name replaced by one of its addresses, IPv4 if it has any, so
// that the address which is checked is the one which is bound.
absl::StatusOr<Address> Resolve(const Address& address);

// Fails if plain TCP on the resolved `address` needs --insecure.
absl::Status CheckPlainTransport(const Address& address, bool holds_keys);

// The default socket, whose folder is created if need be, and checked.
absl::StatusOr<Address> PrepareDefaultAddress();

// While this exists, new files and sockets have a mode of at most 0600.
class PrivateUmask {
 public:
  PrivateUmask() : previous_(umask(0177)) {}
  PrivateUmask(const PrivateUmask&) = delete;
  PrivateUmask& operator=(const PrivateUmask&) = delete;
  ~PrivateUmask() { umask(previous_); }

 private:
  mode_t previous_;
};

// A claim on an address. For a Unix socket it holds a lock on PATH.lock, which
// keeps two servers that start together from both finding the path free.
class Listener {
 public:
  // `address` is resolved. A dead server's socket is removed; a live one, or
  // any other kind of file, is an error. Nothing can connect yet, and a library
  // may bind the address for itself.
  static absl::StatusOr<std::unique_ptr<Listener>> Claim(
      const Address& address);

  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  // Removes the files of a Unix socket.
  ~Listener();

  // After Listen, with the port that was bound.
  const Address& address() const { return address_; }
  int family() const { return family_; }

  // A Unix socket has mode 0600 from the start.
  absl::Status Listen();
  // The listening socket, which the caller closes.
  int Release();

 private:
  explicit Listener(Address address) : address_(std::move(address)) {}

  absl::Status Lock();
  absl::Status Bind();

  Address address_;
  int family_ = AF_UNSPEC;
  int socket_ = -1;
  int lock_ = -1;
  bool owns_path_ = false;
};

}  // namespace siglane::server
