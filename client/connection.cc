#include "client/connection.h"

#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>
#include <grpcpp/support/status.h>

#include <cstdlib>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "proto/limits.h"

namespace siglane::client {
namespace {

constexpr char kAdvice[] =
    "; start one with `siglane serve`, or name one with --server or "
    "SIGLANE_SERVER";

absl::StatusOr<Address> ChooseAddress(const std::string& text) {
  if (!text.empty()) return Address::Parse(text);
  const char* variable = std::getenv("SIGLANE_SERVER");
  if (variable != nullptr && variable[0] != '\0') {
    absl::StatusOr<Address> address = Address::Parse(variable);
    if (address.ok()) return address;
    return absl::InvalidArgumentError(
        absl::StrCat("SIGLANE_SERVER: ", address.status().message()));
  }
  absl::Status folder = CheckDefaultFolder();
  if (absl::IsNotFound(folder)) {
    return absl::UnavailableError(
        absl::StrCat("no server at ", DefaultAddress().ToString(), kAdvice));
  }
  if (!folder.ok()) return folder;
  return DefaultAddress();
}

// Control characters are escaped; quotes and the server's own escapes stay.
std::string OneLine(const std::string& text) {
  return absl::StrReplaceAll(absl::Utf8SafeCHexEscape(text),
                             {{"\\\"", "\""}, {"\\'", "'"}, {"\\\\", "\\"}});
}

}  // namespace

absl::StatusOr<Connection> Connection::Open(const ConnectOptions& options) {
  absl::StatusOr<Address> address = ChooseAddress(options.address);
  if (!address.ok()) return address.status();

  grpc::ChannelArguments arguments;
  // A signing request must not follow $http_proxy to a third party.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, options.own_connection);
  arguments.SetMaxReceiveMessageSize(kMaxResponseBytes);
  // gRPC's own backoff grows to two minutes, long after a server is back.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // Without a scheme, a host named like one ("dns:53") would be read as a URI.
  const std::string target =
      (address->is_unix() ? "" : "dns:///") + address->GrpcTarget();
  return Connection{*std::move(address),
                    grpc::CreateCustomChannel(
                        target, grpc::InsecureChannelCredentials(), arguments)};
}

std::string Connection::Explain(const grpc::Status& status) const {
  const std::string where = OneLine(address.ToString());
  const std::string detail = OneLine(status.error_message());
  switch (status.error_code()) {
    case grpc::StatusCode::UNAVAILABLE:
      if (channel->GetState(false) == GRPC_CHANNEL_READY) {
        return absl::StrCat("the server at ", where,
                            " is unavailable: ", detail);
      }
      // The last clause of gRPC's account is the system's error.
      return absl::StrCat("no server answers at ", where, " (",
                          detail.find(": ") == std::string::npos
                              ? detail
                              : detail.substr(detail.rfind(": ") + 2),
                          ")", kAdvice);
    case grpc::StatusCode::DEADLINE_EXCEEDED:
      return absl::StrCat("the server at ", where, " did not answer in time");
    case grpc::StatusCode::UNIMPLEMENTED:
      return absl::StrCat("the server at ", where, " does not offer this call",
                          detail.empty() ? "" : ": ", detail);
    default:
      return absl::StrCat(
          "the server at ", where, " refused the call (",
          absl::StatusCodeToString(
              static_cast<absl::StatusCode>(status.error_code())),
          "): ", detail);
  }
}

}  // namespace siglane::client
