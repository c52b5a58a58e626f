// The server's own readers of requests, against Protobuf's. They take and
// refuse the same messages and find the same values, with two exceptions: ours
// refuse groups, and do not ask that a key's or a curve's name be UTF-8.

#include "server/services/requests.h"

#include <google/protobuf/stubs/logging.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>

#include "siglane/v1/agreement.pb.h"
#include "siglane/v1/bgpsec.pb.h"
#include "siglane/v1/signature.pb.h"
#include "tests/fuzz/fuzz.h"

namespace siglane::fuzz {
namespace {

using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;
using server::InputView;

template <class Test>
bool AnyField(const UnknownFieldSet& fields, Test test) {
  for (int i = 0; i < fields.field_count(); ++i) {
    if (test(fields.field(i))) return true;
  }
  return false;
}

template <class Message>
bool HasGroup(const Message& message) {
  const auto& fields = message.GetReflection()->GetUnknownFields(message);
  return AnyField(fields, [](const UnknownField& field) {
    return field.type() == UnknownField::TYPE_GROUP;
  });
}

bool MayNotBeUtf8(std::string_view input, int number) {
  UnknownFieldSet fields;
  return fields.ParseFromArray(input.data(), static_cast<int>(input.size())) &&
         AnyField(fields, [number](const UnknownField& field) {
           return field.number() == number &&
                  field.type() == UnknownField::TYPE_LENGTH_DELIMITED &&
                  std::ranges::any_of(field.length_delimited(),
                                      [](uint8_t c) { return c >= 0x80; });
         });
}

// Whether Protobuf reads it, with no group in it or in any of its `items`.
template <class Message, class Items>
bool Read(std::string_view input, Message& message, const Items& items) {
  return message.ParseFromArray(input.data(), static_cast<int>(input.size())) &&
         !HasGroup(message) &&
         std::none_of(items.begin(), items.end(),
                      [](const auto& item) { return HasGroup(item); });
}

template <class Item>
void CheckInput(const InputView& ours, const Item& item) {
  FUZZ_CHECK((ours.kind == InputView::Kind::kDigest) == item.has_digest());
  FUZZ_CHECK((ours.kind == InputView::Kind::kMessage) == item.has_message());
  FUZZ_CHECK(ours.bytes ==
             (item.has_digest() ? item.digest() : item.message()));
}

bool IsWellStated(v1::Curve curve, const std::string& name) {
  return v1::Curve_IsValid(curve) &&
         (name.empty() || curve == v1::CURVE_BINARY);
}
bool CurveIsWellStated(const v1::SignBatchRequest&) { return true; }
bool CurveIsWellStated(const v1::VerifyBatchRequest& request) {
  return IsWellStated(request.curve(), request.binary_curve());
}

// The items, if the request and each of them can be read by both.
template <class Item, class View, class Message>
std::vector<Item> CheckBatch(std::string_view input,
                             const absl::StatusOr<View>& ours, Message& theirs,
                             bool (*parse)(std::string_view, Item&)) {
  bool accepted = ours.ok();
  std::vector<Item> items(accepted ? ours->items.size() : 0);
  for (size_t i = 0; i < items.size(); ++i) {
    accepted &= parse(ours->items[i], items[i]);
  }
  FUZZ_CHECK(accepted ==
             (Read(input, theirs, theirs.items()) &&
              CurveIsWellStated(theirs) && v1::Hash_IsValid(theirs.hash()) &&
              v1::Encoding_IsValid(theirs.encoding())));
  if (!accepted) return {};
  constexpr std::optional<Hash> kHashes[] = {std::nullopt,  Hash::kSha256,
                                             Hash::kSha384, Hash::kSha512,
                                             Hash::kSha224, Hash::kSm3};
  FUZZ_CHECK(ours->hash == kHashes[theirs.hash()]);
  FUZZ_CHECK(ours->sm2_id.has_value() == theirs.has_sm2_id() &&
             ours->sm2_id.value_or("") == theirs.sm2_id());
  FUZZ_CHECK((ours->encoding == Encoding::kRaw) ==
             (theirs.encoding() == v1::ENCODING_RAW));
  FUZZ_CHECK(static_cast<int>(items.size()) == theirs.items_size());
  return items;
}

void CheckSign(std::string_view input) {
  const auto ours = server::SignRequestView::Parse(input);
  v1::SignBatchRequest theirs;
  const auto items = CheckBatch(input, ours, theirs, server::ParseSignItem);
  if (items.empty()) return;
  FUZZ_CHECK(ours->key_id == theirs.key_id() && ours->low_s == theirs.low_s() &&
             ours->key_ski == theirs.key_ski());
  for (size_t i = 0; i < items.size(); ++i) {
    CheckInput(items[i], theirs.items(i));
  }
}

void CheckVerify(std::string_view input) {
  const auto ours = server::VerifyRequestView::Parse(input);
  v1::VerifyBatchRequest theirs;
  const auto items = CheckBatch(input, ours, theirs, server::ParseVerifyItem);
  if (items.empty()) return;
  FUZZ_CHECK(ours->low_s == theirs.require_low_s() &&
             ours->curve.number == theirs.curve() &&
             ours->curve.binary_name == theirs.binary_curve());
  FUZZ_CHECK(std::ranges::equal(ours->public_keys, theirs.public_keys()));
  for (size_t i = 0; i < items.size(); ++i) {
    CheckInput(items[i].input, theirs.items(i));
    FUZZ_CHECK(items[i].key_index == theirs.items(i).key_index());
    FUZZ_CHECK(items[i].signature == theirs.items(i).signature());
  }
}

bool SameRoute(const bgpsec::Route& ours, const v1::Route& theirs) {
  return ours.afi == theirs.afi() && ours.safi == theirs.safi() &&
         AsChars(ours.nlri) == theirs.nlri() &&
         AsChars(ours.bgpsec_path) == theirs.bgpsec_path();
}

void CheckValidatePaths(std::string_view input) {
  const auto ours = server::ValidatePathsView::Parse(input);
  v1::ValidatePathsRequest theirs;
  FUZZ_CHECK(
      ours.ok() ==
      (Read(input, theirs, theirs.routes()) && theirs.local_as() != 0 &&
       (theirs.peer_as() != 0 || theirs.internal()) &&
       theirs.has_confederation_id() == (theirs.confederation_id() != 0)));
  if (!ours.ok()) return;
  const bgpsec::ValidationOptions& options = ours->options;
  FUZZ_CHECK(options.local_as == theirs.local_as() &&
             options.peer_as.value_or(0) == theirs.peer_as() &&
             options.internal == theirs.internal() &&
             options.allow_zero_pcount == theirs.allow_zero_pcount() &&
             options.peer_in_confederation == theirs.peer_in_confederation() &&
             options.confederation_id.value_or(0) == theirs.confederation_id());
  FUZZ_CHECK(std::ranges::equal(ours->routes, theirs.routes(), SameRoute));
}

void CheckSignPaths(std::string_view input) {
  const auto ours = server::SignPathsView::Parse(input);
  v1::SignPathsRequest theirs;
  FUZZ_CHECK(ours.ok() ==
             (Read(input, theirs, theirs.routes()) && theirs.local_as() != 0 &&
              theirs.target_as() != 0 && theirs.pcount() <= 255 &&
              v1::Confederation_IsValid(theirs.confederation())));
  if (!ours.ok()) return;
  const bgpsec::SignOptions& options = ours->options;
  FUZZ_CHECK(ours->key_id == theirs.key_id() &&
             ours->key_ski == theirs.key_ski() &&
             options.local_as == theirs.local_as() &&
             options.target_as == theirs.target_as() &&
             options.originate == theirs.originate() &&
             options.pcount == (theirs.has_pcount() ? theirs.pcount() : 1) &&
             static_cast<int>(options.confederation) == theirs.confederation());
  FUZZ_CHECK(std::ranges::equal(ours->routes, theirs.routes(), SameRoute));
}

void CheckDerive(std::string_view input) {
  const auto ours = server::DeriveRequestView::Parse(input);
  v1::DeriveBatchRequest theirs;
  FUZZ_CHECK(ours.ok() ==
             (theirs.ParseFromString(std::string(input)) && !HasGroup(theirs) &&
              (theirs.has_key_id() ||
               (theirs.ephemeral() != v1::CURVE_UNSPECIFIED &&
                theirs.key_ski().empty() &&
                IsWellStated(theirs.ephemeral(), theirs.binary_curve())))));
  if (!ours.ok()) return;
  FUZZ_CHECK(ours->key_id.has_value() == theirs.has_key_id() &&
             ours->key_id.value_or("") == theirs.key_id());
  FUZZ_CHECK(ours->curve.number == theirs.ephemeral() &&
             ours->curve.binary_name == theirs.binary_curve() &&
             ours->key_ski == theirs.key_ski());
  FUZZ_CHECK(
      std::ranges::equal(ours->peers, theirs.peer_public_keys(), {}, AsChars));
}

}  // namespace

void Run(std::string_view input) {
  const google::protobuf::LogSilencer silencer;
  if (!MayNotBeUtf8(input, v1::VerifyBatchRequest::kBinaryCurveFieldNumber)) {
    CheckVerify(input);
  }
  CheckValidatePaths(input);
  // Every request that names a key does so in field 1.
  if (MayNotBeUtf8(input, 1)) return;
  CheckSign(input);
  CheckSignPaths(input);
  if (!MayNotBeUtf8(input, v1::DeriveBatchRequest::kBinaryCurveFieldNumber)) {
    CheckDerive(input);
  }
}

std::vector<std::string> Seeds() {
  v1::SignBatchRequest sign;
  sign.set_key_id("key");
  sign.add_items()->set_digest("digest");
  sign.add_items()->set_message(std::string(130, 'm'));
  sign.set_hash(v1::HASH_SHA384);
  sign.set_low_s(true);
  sign.set_sm2_id("");
  sign.set_key_ski("ski");

  v1::VerifyBatchRequest verify;
  verify.add_public_keys("point");
  verify.set_encoding(v1::ENCODING_RAW);
  verify.set_curve(v1::CURVE_BINARY);
  verify.set_binary_curve("name");
  v1::VerifyItem& item = *verify.add_items();
  item.set_key_index(300);
  item.set_digest("digest");
  item.set_signature("signature");

  v1::ValidatePathsRequest validate;
  v1::Route& route = *validate.add_routes();
  route.set_afi(1);
  route.set_safi(1);
  route.set_nlri("nlri");
  route.set_bgpsec_path("path");
  validate.set_local_as(64496);
  validate.set_peer_as(1);
  validate.set_confederation_id(2);

  v1::SignPathsRequest sign_paths;
  sign_paths.set_key_id("key");
  *sign_paths.add_routes() = route;
  sign_paths.set_local_as(1);
  sign_paths.set_target_as(2);
  sign_paths.set_pcount(0);
  sign_paths.set_confederation(v1::CONFEDERATION_LEAVING);

  v1::DeriveBatchRequest derive;
  derive.set_ephemeral(v1::CURVE_X25519);
  derive.add_peer_public_keys("peer");
  return {derive.SerializeAsString(), sign.SerializeAsString(),
          verify.SerializeAsString(), validate.SerializeAsString(),
          sign_paths.SerializeAsString()};
}

}  // namespace siglane::fuzz
