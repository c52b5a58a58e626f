// What guards a session's outer side: TCP MD5 (RFC 2385) and a limit on the
// neighbour's distance (RFC 5082).

#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "absl/status/status.h"
#include "base/errors.h"
#include "crypto/secret/secret_memory.h"
#include "gateway/config/configuration.h"

namespace siglane::gateway {

// For segments to and from the address of `peer`. With no password, it removes
// the one that was set.
inline absl::Status SetPassword(int socket, const Endpoint& peer,
                                ByteView password) {
  tcp_md5sig option = {};
  std::memcpy(&option.tcpm_addr, peer.data(), peer.size());
  option.tcpm_keylen = password.size();
  std::ranges::copy(password, option.tcpm_key);
  const bool set =
      setsockopt(socket, IPPROTO_TCP, TCP_MD5SIG, &option, sizeof(option)) == 0;
  absl::Status status = set ? absl::OkStatus()
                            : absl::FailedPreconditionError(
                                  "cannot use TCP MD5: " + SystemMessage());
  Wipe(&option, sizeof(option));
  return status;
}

// Sends with the highest TTL, and takes only what has come at most `hops`. With
// 0 it takes anything.
inline absl::Status LimitDistance(int socket, const Endpoint& peer, int hops) {
  const bool v4 = peer.address().is_v4();
  const int level = v4 ? IPPROTO_IP : IPPROTO_IPV6;
  const int highest = 255;
  const int least = hops == 0 ? 0 : 256 - hops;
  if (setsockopt(socket, level, v4 ? IP_TTL : IPV6_UNICAST_HOPS, &highest,
                 sizeof(highest)) != 0 ||
      setsockopt(socket, level, v4 ? IP_MINTTL : IPV6_MINHOPCOUNT, &least,
                 sizeof(least)) != 0) {
    return absl::FailedPreconditionError("cannot limit the TTL: " +
                                         SystemMessage());
  }
  return absl::OkStatus();
}

}  // namespace siglane::gateway
