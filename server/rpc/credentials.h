// Each listener's gRPC credentials, and what they tell of a call's caller.

#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/rpc/overload/admission.h"
#include "server/rpc/service.h"

struct grpc_auth_context;

namespace grpc {
class ServerContext;
class ServerCredentials;
}  // namespace grpc

namespace siglane::server {

class Transport;

// The other end of one connection.
struct Peer {
  Caller caller;
  Claimant claimant;
  // Held so that no other connection's context can come to have its address.
  std::shared_ptr<grpc_auth_context> context;
};

class Credentials {
 public:
  // `transport` outlives this, which outlives the gRPC server.
  explicit Credentials(const Transport& transport);

  const std::shared_ptr<grpc::ServerCredentials>& Of(size_t listener) const {
    return by_listener_[listener];
  }

  // For one thread. A connection's peer is worked out once, and then found by
  // the address of its authentication context.
  class PeerCache {
   public:
    explicit PeerCache(const Credentials& credentials)
        : credentials_(credentials) {}

    // Null if gRPC cannot say.
    std::shared_ptr<const Peer> Find(grpc::ServerContext& call);
    // Lets go of connections that may have closed.
    void Clear() { peers_.clear(); }

   private:
    const Credentials& credentials_;
    absl::flat_hash_map<const void*, std::shared_ptr<const Peer>> peers_;
  };

 private:
  Caller Identify(const grpc_auth_context* context,
                  const grpc::ServerContext& call) const;

  std::vector<std::shared_ptr<grpc::ServerCredentials>> by_listener_;
  // The name of the Unix listener, if it is the only listener without TLS.
  std::string only_plain_;
};

}  // namespace siglane::server
