// One call in gRPC's protocol: its framing, and what its answer means.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "client/lib/failure.h"

namespace siglane::client {

class Link;

inline constexpr char kHealthPath[] = "/grpc.health.v1.Health/Check";
bool SaysServing(std::string_view health_response);

class Call {
 public:
  // A flag for compression, and a big-endian length.
  static constexpr size_t kPrefixSize = 5;

  explicit Call(const char* method_path, bool secret_response = false)
      : path(method_path), secret(secret_response) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { ClearResponse(); }

  // For the link, on each attempt and in this order.
  void Begin(Link& on);
  size_t TakeRequest(uint8_t* buffer, size_t room);
  bool request_taken() const { return taken_ == request.size(); }
  void OnHeader(std::string_view name, std::string_view value);
  // False for a message over the limit, or one too many.
  bool OnData(std::string_view data);
  bool has_response() const;
  bool has_status() const { return code_ >= 0; }
  // Of a SignStream that has ended: whether the request may go again.
  bool unserved() const;
  bool unimplemented() const;
  Failure Outcome(const std::string& from) const;

  // After an attempt that did not fail.
  std::string_view response() const {
    return std::string_view(response_).substr(kPrefixSize);
  }
  // The server's own word that a smaller request might do.
  bool too_large() const;

  const char* const path;
  const bool secret;
  // The message follows the room for its prefix.
  std::string request = std::string(kPrefixSize, '\0');
  // If set, there may be any number of responses, and this takes each.
  std::function<void(std::string_view)> on_message;

  Link* link = nullptr;  // While in flight.
  int32_t stream = 0;
  std::string server;  // The link's name, once the attempt has ended.
  Failure failure;     // Of the last attempt that ended.
  bool lost = false;   // That failure was the connection's.

 private:
  void ClearResponse();
  size_t ResponseSize() const;

  size_t taken_ = 0;
  std::string response_;
  int http_status_ = 0;
  int code_ = -1;
  std::string detail_;
};

}  // namespace siglane::client
