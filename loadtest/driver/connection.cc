#include "loadtest/driver/connection.h"

#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>
#include <grpcpp/support/status.h>

#include "base/escape.h"
#include "base/status_macros.h"
#include "client/lib/failure.h"
#include "client/lib/tls.h"
#include "proto/limits.h"

namespace siglane::loadtest {
namespace {

// Empty for no file.
std::string ContentOf(const std::string& file) {
  if (file.empty()) return "";
  return std::string(client::ReadPemFile(file).value_or(WipedString()));
}

absl::StatusOr<client::Settings> SettingsOf(
    const client::CallOptions& options) {
  const Client::Options named = options.ForLibrary();
  std::vector<const char*> list;
  for (const auto& [name, value] : named) {
    list.insert(list.end(), {name.c_str(), value.c_str()});
  }
  list.push_back(nullptr);
  return client::Settings::Parse(list.data());
}

Connection OpenOne(const Address& address, const client::TlsFiles& tls) {
  grpc::ChannelArguments arguments;
  // A signing request must not follow $http_proxy to a third party.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Otherwise channels to one address share a connection, and with it the
  // server's limit on concurrent calls.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetMaxReceiveMessageSize(kMaxResponseBytes);
  // gRPC's own backoff grows to two minutes, long after a server is back.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  auto credentials = grpc::InsecureChannelCredentials();
  if (tls.any() && !address.is_unix()) {
    credentials = grpc::SslCredentials({ContentOf(tls.server_ca),
                                        ContentOf(tls.client_key),
                                        ContentOf(tls.client_cert)});
    if (!tls.server_name.empty()) {
      arguments.SetSslTargetNameOverride(tls.server_name);
    }
  }
  // Without a scheme, a host named like one ("dns:53") would be read as a URI.
  const std::string target =
      (address.is_unix() ? "" : "dns:///") + address.GrpcTarget();
  return {address, grpc::CreateCustomChannel(target, credentials, arguments)};
}

}  // namespace

absl::StatusOr<std::vector<Connection>> Connection::Open(
    const client::CallOptions& options, size_t count) {
  ASSIGN_OR_RETURN(const client::Settings settings, SettingsOf(options));
  // gRPC would accept unusable files, and fail every call.
  if (settings.tls.any()) {
    RETURN_IF_ERROR(client::TlsContext::Load(settings.tls).status());
  }
  const absl::Status folder =
      settings.default_server ? CheckDefaultFolder() : absl::OkStatus();
  if (absl::IsNotFound(folder)) {
    return absl::UnavailableError("no server at " +
                                  DefaultAddress().ToString());
  }
  RETURN_IF_ERROR(folder);
  const std::vector<Address>& servers = settings.servers;
  std::vector<Connection> connections(count == 0 ? servers.size() : count);
  for (size_t i = 0; i < connections.size(); ++i) {
    connections[i] = OpenOne(servers[i % servers.size()], settings.tls);
  }
  return connections;
}

std::string Connection::Explain(const grpc::Status& status) const {
  const std::string where = EscapeControls(address.ToString());
  std::string detail = status.error_message();
  if (status.error_code() != grpc::StatusCode::UNAVAILABLE ||
      channel->GetState(false) == GRPC_CHANNEL_READY) {
    return client::Refusal(where, status.error_code(), detail).message;
  }
  // The last clause of gRPC's account is the system's error.
  if (const size_t last = detail.rfind(": "); last != std::string::npos) {
    detail.erase(0, last + 2);
  }
  return "no server answers at " + where + " (" + EscapeControls(detail) + ")";
}

}  // namespace siglane::loadtest
