#include "server/services/bgpsec_requests.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/limits.h"
#include "proto/wire.h"
#include "server/services/signature_requests.h"
#include "siglane/v1/bgpsec.pb.h"

namespace siglane::server {
namespace {

using wire::BytesTag;
using wire::VarintTag;

bool ParseRoute(std::string_view bytes, bgpsec::Route& route) {
  wire::Reader reader(bytes);
  for (wire::Field field; reader.Next(field);) {
    switch (field.tag) {
      case VarintTag(v1::Route::kAfiFieldNumber):
        route.afi = static_cast<uint32_t>(field.varint);
        break;
      case VarintTag(v1::Route::kSafiFieldNumber):
        route.safi = static_cast<uint32_t>(field.varint);
        break;
      case BytesTag(v1::Route::kNlriFieldNumber):
        route.nlri = AsBytes(field.bytes);
        break;
      case BytesTag(v1::Route::kBgpsecPathFieldNumber):
        route.bgpsec_path = AsBytes(field.bytes);
        break;
      default:
        break;
    }
  }
  return reader.ok();
}

void ReadOption(const wire::Field& field, ValidatePathsView& request) {
  using Message = v1::ValidatePathsRequest;
  bgpsec::ValidationOptions& options = request.options;
  const auto number = static_cast<uint32_t>(field.varint);
  switch (field.tag) {
    case VarintTag(Message::kLocalAsFieldNumber):
      options.local_as = number;
      break;
    // These two are a oneof, so each clears the other.
    case VarintTag(Message::kPeerAsFieldNumber):
      options.peer_as = number;
      options.internal = false;
      break;
    case VarintTag(Message::kInternalFieldNumber):
      options.peer_as.reset();
      options.internal = field.varint != 0;
      break;
    case VarintTag(Message::kAllowZeroPcountFieldNumber):
      options.allow_zero_pcount = field.varint != 0;
      break;
    case VarintTag(Message::kPeerInConfederationFieldNumber):
      options.peer_in_confederation = field.varint != 0;
      break;
    case VarintTag(Message::kConfederationIdFieldNumber):
      options.confederation_id = number;
      break;
    default:
      break;
  }
}

void ReadOption(const wire::Field& field, SignPathsView& request) {
  using Message = v1::SignPathsRequest;
  bgpsec::SignOptions& options = request.options;
  const auto number = static_cast<uint32_t>(field.varint);
  switch (field.tag) {
    case BytesTag(Message::kKeyIdFieldNumber):
      request.key_id = field.bytes;
      break;
    case VarintTag(Message::kLocalAsFieldNumber):
      options.local_as = number;
      break;
    case VarintTag(Message::kTargetAsFieldNumber):
      options.target_as = number;
      break;
    case VarintTag(Message::kOriginateFieldNumber):
      options.originate = field.varint != 0;
      break;
    case VarintTag(Message::kPcountFieldNumber):
      options.pcount = number;
      break;
    case VarintTag(Message::kConfederationFieldNumber):
      options.confederation = static_cast<bgpsec::Confederation>(number);
      break;
    default:
      break;
  }
}

template <class View>
absl::StatusOr<View> ParseWithRoutes(std::string_view bytes,
                                     uint32_t routes_tag) {
  View request;
  wire::Reader reader(bytes);
  for (wire::Field field; reader.Next(field);) {
    if (field.tag != routes_tag) {
      ReadOption(field, request);
    } else if (request.routes.size() == kMaxBatchItems) {
      return absl::InvalidArgumentError(
          absl::StrCat("a batch holds at most ", kMaxBatchItems, " routes"));
    } else if (!ParseRoute(field.bytes, request.routes.emplace_back())) {
      return MalformedRequest();
    }
  }
  if (!reader.ok()) return MalformedRequest();
  RETURN_IF_ERROR(request.options.Check());
  return request;
}

}  // namespace

absl::StatusOr<ValidatePathsView> ValidatePathsView::Parse(
    std::string_view bytes) {
  return ParseWithRoutes<ValidatePathsView>(
      bytes, BytesTag(v1::ValidatePathsRequest::kRoutesFieldNumber));
}

absl::StatusOr<SignPathsView> SignPathsView::Parse(std::string_view bytes) {
  return ParseWithRoutes<SignPathsView>(
      bytes, BytesTag(v1::SignPathsRequest::kRoutesFieldNumber));
}

}  // namespace siglane::server
