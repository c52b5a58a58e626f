// The client library in the project's own terms, for its commands and plugins.

#pragma once

#include <siglane/client.h>

#include <chrono>
#include <string>

#include "absl/status/statusor.h"

namespace siglane::client {

// What is empty comes from the environment.
struct CallOptions {
  Client::Options ForLibrary() const {
    return {{"server", address},
            {"server-ca", server_ca},
            {"server-name", server_name},
            {"client-cert", client_cert},
            {"client-key", client_key},
            {"timeout-ms", std::to_string(timeout.count())},
            {"wait-for-restart", wait_for_restart}};
  }

  std::string address;
  std::string server_ca;
  std::string server_name;
  std::string client_cert;
  std::string client_key;
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
  const char* wait_for_restart = "no";
};

inline absl::Status ToStatus(siglane_status status, const char* error) {
  switch (status) {
    case SIGLANE_OK:
      return absl::OkStatus();
    case SIGLANE_BAD_INPUT:
    case SIGLANE_BAD_PUBLIC_KEY:
      return absl::InvalidArgumentError(error);
    case SIGLANE_NO_SUCH_KEY:
      return absl::NotFoundError(error);
    case SIGLANE_DENIED:
      return absl::PermissionDeniedError(error);
    case SIGLANE_UNAVAILABLE:
      return absl::UnavailableError(error);
    case SIGLANE_TIMED_OUT:
      return absl::DeadlineExceededError(error);
    case SIGLANE_REFUSED:
      return absl::FailedPreconditionError(error);
    default:
      return absl::InternalError(error);
  }
}

inline absl::Status ToStatus(const siglane_result& result) {
  return ToStatus(result.status, result.error);
}

inline absl::StatusOr<Client> Open(const CallOptions& options,
                                   Client::Options more = {}) try {
  for (auto& option : options.ForLibrary()) more.push_back(std::move(option));
  return Client(more);
} catch (const ClientError& error) {
  return ToStatus(error.status(), error.what());
}

inline absl::StatusOr<std::vector<Client::Key>> ListKeys(Client& client) try {
  return client.ListKeys();
} catch (const ClientError& error) {
  return ToStatus(error.status(), error.what());
}

inline absl::StatusOr<std::vector<Client::Key>> ListKeyVersions(
    Client& client, const std::string& key_id = "") try {
  return client.ListKeyVersions(key_id);
} catch (const ClientError& error) {
  return ToStatus(error.status(), error.what());
}

// ListKeys leaves out the keys that a caller may not use, so one who gives up
// there leaves no trace in the server's audit log. This asks to use the key.
// The item is empty, and nothing is signed or derived even if that is allowed.
inline absl::Status AttemptKey(Client& client, const std::string& id,
                               uint32_t purpose) {
  return ToStatus(purpose == SIGLANE_FOR_AGREEMENT
                      ? *client.Call(siglane_derive_item{id.c_str()})
                      : *client.Call(siglane_sign_item{id.c_str()}));
}

}  // namespace siglane::client
