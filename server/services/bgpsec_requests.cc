#include "server/services/bgpsec_requests.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/limits.h"
#include "proto/wire.h"
#include "server/services/signature_requests.h"
#include "siglane/v1/bgpsec.pb.h"

namespace siglane::server {
namespace {

bool ParseRoute(std::string_view bytes, bgpsec::Route& route) {
  wire::Reader reader(bytes);
  for (wire::Field field; reader.Next(field);) {
    field.Get(v1::Route::kAfiFieldNumber, route.afi);
    field.Get(v1::Route::kSafiFieldNumber, route.safi);
    field.Get(v1::Route::kNlriFieldNumber, route.nlri);
    field.Get(v1::Route::kBgpsecPathFieldNumber, route.bgpsec_path);
  }
  return reader.ok();
}

void ReadOption(const wire::Field& field, ValidatePathsView& request) {
  using Message = v1::ValidatePathsRequest;
  bgpsec::ValidationOptions& options = request.options;
  uint32_t asn = 0;
  field.Get(Message::kLocalAsFieldNumber, options.local_as);
  // These two are a oneof, so each clears the other.
  if (field.Get(Message::kPeerAsFieldNumber, asn)) {
    options.peer_as = asn;
    options.internal = false;
  } else if (field.Get(Message::kInternalFieldNumber, options.internal)) {
    options.peer_as.reset();
  }
  field.Get(Message::kAllowZeroPcountFieldNumber, options.allow_zero_pcount);
  field.Get(Message::kPeerInConfederationFieldNumber,
            options.peer_in_confederation);
  if (field.Get(Message::kConfederationIdFieldNumber, asn)) {
    options.confederation_id = asn;
  }
}

void ReadOption(const wire::Field& field, SignPathsView& request) {
  using Message = v1::SignPathsRequest;
  bgpsec::SignOptions& options = request.options;
  field.Get(Message::kKeyIdFieldNumber, request.key_id);
  field.Get(Message::kLocalAsFieldNumber, options.local_as);
  field.Get(Message::kTargetAsFieldNumber, options.target_as);
  field.Get(Message::kOriginateFieldNumber, options.originate);
  field.Get(Message::kPcountFieldNumber, options.pcount);
  field.Get(Message::kConfederationFieldNumber, options.confederation);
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
      bytes, wire::BytesTag(v1::ValidatePathsRequest::kRoutesFieldNumber));
}

absl::StatusOr<SignPathsView> SignPathsView::Parse(std::string_view bytes) {
  return ParseWithRoutes<SignPathsView>(
      bytes, wire::BytesTag(v1::SignPathsRequest::kRoutesFieldNumber));
}

}  // namespace siglane::server
