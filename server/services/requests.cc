#include "server/services/requests.h"

#include "base/errors.h"
#include "base/status_macros.h"
#include "crypto/sm2.h"
#include "proto/limits.h"
#include "proto/wire.h"
#include "siglane/v1/agreement.pb.h"
#include "siglane/v1/bgpsec.pb.h"
#include "siglane/v1/signature.pb.h"

namespace siglane::server {
namespace {

absl::Status TooMany(const char* what) {
  return Invalid("a batch holds at most ", kMaxBatchItems, " ", what);
}

// Gives `read` each field, until it sets an error.
template <class Read>
absl::Status ReadRequest(std::string_view bytes, Read read) {
  absl::Status status;
  wire::Reader reader(bytes);
  for (wire::Field field; status.ok() && reader.Next(field);)
    read(field, status);
  return reader.ok() ? status : MalformedRequest();
}

// Adds `field` to `list`, if it is that repeated field and the batch has room.
template <class View>
void Collect(const wire::Field& field, uint32_t number, const char* what,
             std::vector<View>& list, absl::Status& status) {
  View item;
  if (!field.Get(number, item)) return;
  if (list.size() < kMaxBatchItems) return list.push_back(item);
  status = TooMany(what);
}

std::optional<Hash> HashNumbered(int32_t number) {
  switch (number) {
    case v1::HASH_SHA256:
      return Hash::kSha256;
    case v1::HASH_SHA384:
      return Hash::kSha384;
    case v1::HASH_SHA512:
      return Hash::kSha512;
    case v1::HASH_SHA224:
      return Hash::kSha224;
    case v1::HASH_SM3:
      return Hash::kSm3;
    default:
      return std::nullopt;
  }
}

absl::Status CheckStated(const StatedCurve& curve) {
  if (!v1::Curve_IsValid(curve.number)) {
    return Invalid("unknown curve ", curve.number);
  }
  if (curve.number != v1::CURVE_BINARY && !curve.binary_name.empty()) {
    return Invalid("binary_curve goes only with CURVE_BINARY");
  }
  return absl::OkStatus();
}

// A request to sign or to verify. `read_own` takes the fields that only it has.
template <class Message, class View, class Read>
absl::Status ReadBatch(std::string_view bytes, View& request, Read read_own) {
  // Only a field's last value counts, so the enums are judged at the end.
  int32_t hash = 0;
  int32_t encoding = 0;
  RETURN_IF_ERROR(ReadRequest(bytes, [&](const auto& field, auto& status) {
    Collect(field, Message::kItemsFieldNumber, "items", request.items, status);
    field.Get(Message::kHashFieldNumber, hash);
    field.Get(Message::kEncodingFieldNumber, encoding);
    if (std::string_view id; field.Get(Message::kSm2IdFieldNumber, id)) {
      request.sm2_id = id;
    }
    read_own(field, status);
  }));
  request.hash = HashNumbered(hash);
  if (!v1::Hash_IsValid(hash)) return Invalid("unknown hash ", hash);
  if (!v1::Encoding_IsValid(encoding))
    return Invalid("unknown encoding ", encoding);
  if (encoding == v1::ENCODING_RAW) request.encoding = Encoding::kRaw;
  return absl::OkStatus();
}

// The oneof of an item to sign or to verify.
template <class Message>
void ReadInput(const wire::Field& field, InputView& input) {
  if (field.Get(Message::kDigestFieldNumber, input.bytes)) {
    input.kind = InputView::Kind::kDigest;
  } else if (field.Get(Message::kMessageFieldNumber, input.bytes)) {
    input.kind = InputView::Kind::kMessage;
  }
}

absl::Status AddRoute(std::string_view bytes,
                      std::vector<bgpsec::Route>& routes) {
  if (routes.size() == kMaxBatchItems) return TooMany("routes");
  bgpsec::Route& route = routes.emplace_back();
  return ReadRequest(bytes, [&route](const auto& field, auto&) {
    field.Get(v1::Route::kAfiFieldNumber, route.afi);
    field.Get(v1::Route::kSafiFieldNumber, route.safi);
    field.Get(v1::Route::kNlriFieldNumber, route.nlri);
    field.Get(v1::Route::kBgpsecPathFieldNumber, route.bgpsec_path);
  });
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
  field.Get(Message::kKeySkiFieldNumber, request.key_ski);
  field.Get(Message::kLocalAsFieldNumber, options.local_as);
  field.Get(Message::kTargetAsFieldNumber, options.target_as);
  field.Get(Message::kOriginateFieldNumber, options.originate);
  field.Get(Message::kPcountFieldNumber, options.pcount);
  field.Get(Message::kConfederationFieldNumber, options.confederation);
}

template <class View, class Message>
absl::StatusOr<View> ReadPaths(std::string_view bytes) {
  View request;
  RETURN_IF_ERROR(ReadRequest(bytes, [&](const auto& field, auto& status) {
    if (field.tag != wire::BytesTag(Message::kRoutesFieldNumber))
      return ReadOption(field, request);
    status = AddRoute(field.bytes, request.routes);
  }));
  RETURN_IF_ERROR(request.options.Check());
  return request;
}

}  // namespace

absl::Status MalformedRequest() {
  return Invalid("the request is not a well-formed Protobuf message");
}

absl::StatusOr<Hash> BatchView::HashOn(const Curve& curve) const {
  const Hash chosen = hash.value_or(curve.sm2 ? Hash::kSm3 : Hash::kSha256);
  if (!curve.sm2) {
    if (sm2_id) return Invalid("sm2_id is only for SM2, not for ", curve.name);
  } else if (chosen != Hash::kSm3) {
    return Invalid("the hash of SM2 is SM3; state that, or no hash");
  } else if (low_s) {
    return Invalid("SM2 has no low s: a signature with n - s is not valid");
  } else if (sm2_id && sm2_id->size() > kMaxSm2IdBytes) {
    return Invalid("sm2_id has at most ", kMaxSm2IdBytes, " bytes");
  }
  if (chosen == Hash::kSm3 && !HasSm3()) {
    return absl::FailedPreconditionError("the server's OpenSSL has no SM3");
  }
  return chosen;
}

absl::StatusOr<SignRequestView> SignRequestView::Parse(std::string_view bytes) {
  using Message = v1::SignBatchRequest;
  SignRequestView request;
  RETURN_IF_ERROR(ReadBatch<Message>(bytes, request, [&](auto& field, auto&) {
    field.Get(Message::kKeyIdFieldNumber, request.key_id);
    field.Get(Message::kKeySkiFieldNumber, request.key_ski);
    field.Get(Message::kLowSFieldNumber, request.low_s);
  }));
  return request;
}

absl::StatusOr<VerifyRequestView> VerifyRequestView::Parse(
    std::string_view bytes) {
  using Message = v1::VerifyBatchRequest;
  VerifyRequestView request;
  const auto read_own = [&](const wire::Field& field, absl::Status& status) {
    Collect(field, Message::kPublicKeysFieldNumber, "public keys",
            request.public_keys, status);
    field.Get(Message::kRequireLowSFieldNumber, request.low_s);
    field.Get(Message::kCurveFieldNumber, request.curve.number);
    field.Get(Message::kBinaryCurveFieldNumber, request.curve.binary_name);
  };
  RETURN_IF_ERROR(ReadBatch<Message>(bytes, request, read_own));
  RETURN_IF_ERROR(CheckStated(request.curve));
  return request;
}

bool ParseSignItem(std::string_view bytes, InputView& item) {
  wire::Reader reader(bytes);
  for (wire::Field field; reader.Next(field);)
    ReadInput<v1::SignItem>(field, item);
  return reader.ok();
}

bool ParseVerifyItem(std::string_view bytes, VerifyItemView& item) {
  wire::Reader reader(bytes);
  for (wire::Field field; reader.Next(field);) {
    field.Get(v1::VerifyItem::kKeyIndexFieldNumber, item.key_index);
    field.Get(v1::VerifyItem::kSignatureFieldNumber, item.signature);
    ReadInput<v1::VerifyItem>(field, item.input);
  }
  return reader.ok();
}

absl::StatusOr<DeriveRequestView> DeriveRequestView::Parse(
    std::string_view bytes) {
  using Message = v1::DeriveBatchRequest;
  DeriveRequestView request;
  int32_t curve = v1::CURVE_UNSPECIFIED;
  RETURN_IF_ERROR(ReadRequest(bytes, [&](const auto& field, auto& status) {
    // Of the two fields of own_key, the last one counts.
    std::string_view id;
    if (field.Get(Message::kKeyIdFieldNumber, id)) request.key_id = id;
    if (field.Get(Message::kEphemeralFieldNumber, curve))
      request.key_id.reset();
    field.Get(Message::kKeySkiFieldNumber, request.key_ski);
    field.Get(Message::kBinaryCurveFieldNumber, request.curve.binary_name);
    Collect(field, Message::kPeerPublicKeysFieldNumber, "peer keys",
            request.peers, status);
  }));
  if (request.key_id) return request;
  if (curve == v1::CURVE_UNSPECIFIED) {
    return Invalid("the request needs a key_id, or a curve in ephemeral");
  }
  if (!request.key_ski.empty()) return Invalid("key_ski goes only with key_id");
  request.curve.number = curve;
  RETURN_IF_ERROR(CheckStated(request.curve));
  return request;
}

absl::StatusOr<ValidatePathsView> ValidatePathsView::Parse(
    std::string_view bytes) {
  return ReadPaths<ValidatePathsView, v1::ValidatePathsRequest>(bytes);
}

absl::StatusOr<SignPathsView> SignPathsView::Parse(std::string_view bytes) {
  return ReadPaths<SignPathsView, v1::SignPathsRequest>(bytes);
}

}  // namespace siglane::server
