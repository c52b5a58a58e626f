#include "client/lib/call.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <charconv>
#include <cstring>
#include <memory>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "proto/limits.h"
#include "proto/wire.h"

namespace siglane::client {
namespace {

constexpr size_t kMaxDetail = 1024;

// -1 unless all of it is a number.
int NumberIn(std::string_view text, int base = 10) {
  const char* begin = std::to_address(text.begin());
  const char* end = begin + text.size();
  int number = -1;
  return std::from_chars(begin, end, number, base).ptr == end ? number : -1;
}

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const int byte = text[i] == '%' && i + 2 < text.size()
                         ? NumberIn(text.substr(i + 1, 2), 16)
                         : -1;
    decoded += byte < 0 ? text[i] : static_cast<char>(byte);
    if (byte >= 0) i += 2;
  }
  return decoded;
}

}  // namespace

bool SaysServing(std::string_view health_response) {
  constexpr uint64_t kServing = 1;
  wire::Reader reader(health_response);
  uint64_t status = 0;
  for (wire::Field field; reader.Next(field);) field.Get(1, status);
  return reader.ok() && status == kServing;
}

void Call::Begin(Link& on) {
  link = &on;
  boost::endian::store_big_u32(reinterpret_cast<uint8_t*>(&request[1]),
                               request.size() - kPrefixSize);
  stream = 0;
  taken_ = 0;
  ClearResponse();
  http_status_ = 0;
  code_ = -1;
  detail_.clear();
}

void Call::ClearResponse() {
  if (secret) explicit_bzero(response_.data(), response_.size());
  response_.clear();
}

size_t Call::TakeRequest(uint8_t* buffer, size_t room) {
  const size_t size =
      request.copy(reinterpret_cast<char*>(buffer), room, taken_);
  taken_ += size;
  return size;
}

void Call::OnHeader(std::string_view name, std::string_view value) {
  if (name == ":status") http_status_ = NumberIn(value);
  if (name == "grpc-status") code_ = NumberIn(value);
  if (name == "grpc-message") detail_ = value.substr(0, kMaxDetail);
}

size_t Call::ResponseSize() const {
  return boost::endian::load_big_u32(
      reinterpret_cast<const uint8_t*>(&response_[1]));
}

bool Call::OnData(std::string_view data) {
  code_ = -1;  // Only a status that follows the message vouches for it.
  while (!data.empty()) {
    const bool sized = response_.size() >= kPrefixSize;
    const size_t missing =
        kPrefixSize + (sized ? ResponseSize() : 0) - response_.size();
    if (missing == 0) return false;
    response_ += data.substr(0, missing);
    data.remove_prefix(std::min(missing, data.size()));
    if (!sized && response_.size() == kPrefixSize) {
      if (response_[0] != 0 || ResponseSize() > kMaxResponseBytes) return false;
      // All at once, since growing would leave copies of secrets behind.
      response_.reserve(kPrefixSize + ResponseSize());
    }
    if (on_message && has_response()) {
      on_message(response());
      ClearResponse();
    }
  }
  return true;
}

bool Call::too_large() const {
  return code_ == static_cast<int>(absl::StatusCode::kResourceExhausted);
}

bool Call::has_response() const {
  return http_status_ == 200 && response_.size() >= kPrefixSize &&
         response_.size() == kPrefixSize + ResponseSize();
}

bool Call::unimplemented() const {
  return code_ == static_cast<int>(absl::StatusCode::kUnimplemented);
}

bool Call::unserved() const {
  return code_ == 0 || unimplemented() ||
         code_ == static_cast<int>(absl::StatusCode::kAborted);
}

Failure Call::Outcome(const std::string& from) const {
  if (code_ == 0 && has_response()) return {};
  const std::string who = "the server at " + from;
  if (code_ == 0) {
    return {SIGLANE_BAD_RESPONSE, who + " sent an incomplete response"};
  }
  if (code_ < 0) {
    // As a proxy answers that has no server to pass the call to.
    const bool passing =
        http_status_ == 429 || (http_status_ >= 502 && http_status_ <= 504);
    return {passing ? SIGLANE_UNAVAILABLE : SIGLANE_BAD_RESPONSE,
            absl::StrCat(who, " answered with HTTP status ", http_status_,
                         " and no gRPC status")};
  }
  return Refusal(from, code_, PercentDecoded(detail_));
}

}  // namespace siglane::client
