#include "tests/end_to_end/running_server.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "tests/support/certificates.h"

namespace siglane::test {
namespace {

std::shared_ptr<grpc::Channel> NewChannel(
    const Address& address,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  return grpc::CreateCustomChannel(address.GrpcTarget(), credentials,
                                   arguments);
}

}  // namespace

std::shared_ptr<grpc::Channel> RunningServer::Connect(size_t listener) const {
  return NewChannel(address(listener), grpc::InsecureChannelCredentials());
}

std::shared_ptr<grpc::Channel> RunningServer::ConnectTls(
    const TestCa& ca, const Certificate& own, size_t listener) const {
  return NewChannel(address(listener),
                    grpc::SslCredentials({ca.pem(), own.key_pem, own.pem}));
}

}  // namespace siglane::test
