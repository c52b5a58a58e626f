#include "server/signature_requests.h"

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

// False if the list is full.
bool Append(std::string_view entry, std::vector<std::string_view>& list) {
  if (list.size() == kMaxBatchItems) return false;
  list.push_back(entry);
  return true;
}

// The two enums as sent. Only a field's last value counts, so they are judged
// at the end.
struct Format {
  absl::Status Decode(Hash& hash_out, Encoding& encoding_out) const {
    switch (hash) {
      case v1::HASH_UNSPECIFIED:
      case v1::HASH_SHA256:
        hash_out = Hash::kSha256;
        break;
      case v1::HASH_SHA384:
        hash_out = Hash::kSha384;
        break;
      case v1::HASH_SHA512:
        hash_out = Hash::kSha512;
        break;
      case v1::HASH_SHA224:
        hash_out = Hash::kSha224;
        break;
      default:
        return absl::InvalidArgumentError(absl::StrCat("unknown hash ", hash));
    }
    switch (encoding) {
      case v1::ENCODING_UNSPECIFIED:
      case v1::ENCODING_DER:
        encoding_out = Encoding::kDer;
        return absl::OkStatus();
      case v1::ENCODING_RAW:
        encoding_out = Encoding::kRaw;
        return absl::OkStatus();
      default:
        return absl::InvalidArgumentError(
            absl::StrCat("unknown encoding ", encoding));
    }
  }

  int32_t hash = 0;
  int32_t encoding = 0;
};

}  // namespace

absl::Status MalformedRequest() {
  return absl::InvalidArgumentError(
      "the request is not a well-formed Protobuf message");
}

absl::StatusOr<SignRequestView> SignRequestView::Parse(std::string_view bytes) {
  using Message = v1::SignBatchRequest;
  SignRequestView request;
  Format format;
  wire::Reader reader(bytes);
  for (wire::Field field; reader.Next(field);) {
    switch (field.tag) {
      case BytesTag(Message::kItemsFieldNumber):
        if (!Append(field.bytes, request.items)) return TooMany("items");
        break;
      case BytesTag(Message::kKeyIdFieldNumber):
        request.key_id = field.bytes;
        break;
      case VarintTag(Message::kHashFieldNumber):
        format.hash = static_cast<int32_t>(field.varint);
        break;
      case VarintTag(Message::kEncodingFieldNumber):
        format.encoding = static_cast<int32_t>(field.varint);
        break;
      case VarintTag(Message::kLowSFieldNumber):
        request.low_s = field.varint != 0;
        break;
      default:
        break;
    }
  }
  if (!reader.ok()) return MalformedRequest();
  absl::Status known = format.Decode(request.hash, request.encoding);
  if (!known.ok()) return known;
  return request;
}

absl::StatusOr<VerifyRequestView> VerifyRequestView::Parse(
    std::string_view bytes) {
  using Message = v1::VerifyBatchRequest;
  VerifyRequestView request;
  Format format;
  wire::Reader reader(bytes);
  for (wire::Field field; reader.Next(field);) {
    switch (field.tag) {
      case BytesTag(Message::kItemsFieldNumber):
        if (!Append(field.bytes, request.items)) return TooMany("items");
        break;
      case BytesTag(Message::kPublicKeysFieldNumber):
        if (!Append(field.bytes, request.public_keys)) {
          return TooMany("public keys");
        }
        break;
      case VarintTag(Message::kHashFieldNumber):
        format.hash = static_cast<int32_t>(field.varint);
        break;
      case VarintTag(Message::kEncodingFieldNumber):
        format.encoding = static_cast<int32_t>(field.varint);
        break;
      case VarintTag(Message::kRequireLowSFieldNumber):
        request.require_low_s = field.varint != 0;
        break;
      default:
        break;
    }
  }
  if (!reader.ok()) return MalformedRequest();
  absl::Status known = format.Decode(request.hash, request.encoding);
  if (!known.ok()) return known;
  return request;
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
