#include "server/services/signature_requests.h"

#include "absl/strings/str_cat.h"
#include "proto/limits.h"
#include "proto/wire.h"
#include "siglane/v1/signature.pb.h"

namespace siglane::server {
namespace {

using wire::BytesTag;
using wire::VarintTag;

absl::Status TooMany(const char* what) {
  return absl::InvalidArgumentError(
      absl::StrCat("a batch holds at most ", kMaxBatchItems, " ", what));
}

std::optional<Hash> HashNumbered(int32_t number) {
  switch (number) {
    case v1::HASH_UNSPECIFIED:
    case v1::HASH_SHA256:
      return Hash::kSha256;
    case v1::HASH_SHA384:
      return Hash::kSha384;
    case v1::HASH_SHA512:
      return Hash::kSha512;
    case v1::HASH_SHA224:
      return Hash::kSha224;
    default:
      return std::nullopt;
  }
}

// These read the fields that only one request has. False if there are too many
// public keys.
bool ReadOwnField(const wire::Field& field, SignRequestView& request) {
  using Message = v1::SignBatchRequest;
  if (field.tag == BytesTag(Message::kKeyIdFieldNumber)) {
    request.key_id = field.bytes;
  } else if (field.tag == VarintTag(Message::kLowSFieldNumber)) {
    request.low_s = field.varint != 0;
  }
  return true;
}

bool ReadOwnField(const wire::Field& field, VerifyRequestView& request) {
  using Message = v1::VerifyBatchRequest;
  if (field.tag == BytesTag(Message::kPublicKeysFieldNumber)) {
    if (request.public_keys.size() == kMaxBatchItems) return false;
    request.public_keys.push_back(field.bytes);
  } else if (field.tag == VarintTag(Message::kRequireLowSFieldNumber)) {
    request.require_low_s = field.varint != 0;
  }
  return true;
}

template <class View, class Message>
absl::StatusOr<View> ParseRequest(std::string_view bytes) {
  View request;
  // Only a field's last value counts, so the enums are judged at the end.
  int32_t hash = 0;
  int32_t encoding = 0;
  wire::Reader reader(bytes);
  for (wire::Field field; reader.Next(field);) {
    if (field.tag == BytesTag(Message::kItemsFieldNumber)) {
      if (request.items.size() == kMaxBatchItems) return TooMany("items");
      request.items.push_back(field.bytes);
    } else if (field.tag == VarintTag(Message::kHashFieldNumber)) {
      hash = static_cast<int32_t>(field.varint);
    } else if (field.tag == VarintTag(Message::kEncodingFieldNumber)) {
      encoding = static_cast<int32_t>(field.varint);
    } else if (!ReadOwnField(field, request)) {
      return TooMany("public keys");
    }
  }
  if (!reader.ok()) return MalformedRequest();

  const std::optional<Hash> known = HashNumbered(hash);
  if (!known) {
    return absl::InvalidArgumentError(absl::StrCat("unknown hash ", hash));
  }
  request.hash = *known;
  if (encoding == v1::ENCODING_RAW) {
    request.encoding = Encoding::kRaw;
  } else if (encoding != v1::ENCODING_DER &&
             encoding != v1::ENCODING_UNSPECIFIED) {
    return absl::InvalidArgumentError(
        absl::StrCat("unknown encoding ", encoding));
  }
  return request;
}

}  // namespace

absl::Status MalformedRequest() {
  return absl::InvalidArgumentError(
      "the request is not a well-formed Protobuf message");
}

absl::StatusOr<SignRequestView> SignRequestView::Parse(std::string_view bytes) {
  return ParseRequest<SignRequestView, v1::SignBatchRequest>(bytes);
}

absl::StatusOr<VerifyRequestView> VerifyRequestView::Parse(
    std::string_view bytes) {
  return ParseRequest<VerifyRequestView, v1::VerifyBatchRequest>(bytes);
}

bool ParseSignItem(std::string_view bytes, InputView& item) {
  wire::Reader reader(bytes);
  for (wire::Field field; reader.Next(field);) {
    if (field.tag == BytesTag(v1::SignItem::kDigestFieldNumber)) {
      item = {InputView::Kind::kDigest, field.bytes};
    } else if (field.tag == BytesTag(v1::SignItem::kMessageFieldNumber)) {
      item = {InputView::Kind::kMessage, field.bytes};
    }
  }
  return reader.ok();
}

bool ParseVerifyItem(std::string_view bytes, VerifyItemView& item) {
  using Message = v1::VerifyItem;
  wire::Reader reader(bytes);
  for (wire::Field field; reader.Next(field);) {
    switch (field.tag) {
      case VarintTag(Message::kKeyIndexFieldNumber):
        item.key_index = static_cast<uint32_t>(field.varint);
        break;
      case BytesTag(Message::kDigestFieldNumber):
        item.input = {InputView::Kind::kDigest, field.bytes};
        break;
      case BytesTag(Message::kMessageFieldNumber):
        item.input = {InputView::Kind::kMessage, field.bytes};
        break;
      case BytesTag(Message::kSignatureFieldNumber):
        item.signature = field.bytes;
        break;
      default:
        break;
    }
  }
  return reader.ok();
}

}  // namespace siglane::server
