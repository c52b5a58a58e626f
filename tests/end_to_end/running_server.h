// The real `siglane serve`, for tests that call it through gRPC.

#pragma once

#include <grpcpp/channel.h>

#include <memory>

#include "proto/address.h"
#include "tests/support/server_process.h"

namespace siglane::test {

struct Certificate;
class TestCa;

class RunningServer : public StartedServer {
 public:
  using StartedServer::StartedServer;

  Address address(size_t listener = 0) const {
    return Address::Parse(listening_on(listener)).value();
  }
  Address metrics_address() const {
    return Address::Parse(metrics_on()).value();
  }

  // Each gives a new connection.
  std::shared_ptr<grpc::Channel> Connect(size_t listener = 0) const;
  // Trusts `ca`, and shows `own` unless that is empty.
  std::shared_ptr<grpc::Channel> ConnectTls(const TestCa& ca,
                                            const Certificate& own,
                                            size_t listener = 0) const;
};

}  // namespace siglane::test
