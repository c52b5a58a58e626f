#include "server/services/agreement_request.h"

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "proto/limits.h"
#include "proto/wire.h"
#include "server/services/signature_requests.h"
#include "server/services/wire_curves.h"
#include "siglane/v1/agreement.pb.h"

namespace siglane::server {

absl::StatusOr<DeriveRequestView> DeriveRequestView::Parse(
    std::string_view bytes) {
  using Message = v1::DeriveBatchRequest;
  DeriveRequestView request;
  int32_t curve = v1::CURVE_UNSPECIFIED;
  wire::Reader reader(bytes);
  // Of the two fields of own_key, the last one counts.
  for (wire::Field field; reader.Next(field);) {
    switch (field.tag) {
      case wire::BytesTag(Message::kKeyIdFieldNumber):
        request.key_id = field.bytes;
        break;
      case wire::VarintTag(Message::kEphemeralFieldNumber):
        request.key_id.reset();
        curve = static_cast<int32_t>(field.varint);
        break;
      case wire::BytesTag(Message::kPeerPublicKeysFieldNumber):
        if (request.peers.size() == kMaxBatchItems) {
          return absl::InvalidArgumentError(absl::StrCat(
              "a batch holds at most ", kMaxBatchItems, " peer keys"));
        }
        request.peers.push_back(AsBytes(field.bytes));
        break;
      default:
        break;
    }
  }
  if (!reader.ok()) return MalformedRequest();
  if (request.key_id) return request;

  for (const auto& [number, served] : kWireCurves) {
    if (number == curve) request.ephemeral_curve = served;
  }
  if (request.ephemeral_curve != nullptr) return request;
  return absl::InvalidArgumentError(
      curve == v1::CURVE_UNSPECIFIED
          ? "the request needs a key_id, or a curve in ephemeral"
          : absl::StrCat("unknown curve ", curve));
}

}  // namespace siglane::server
