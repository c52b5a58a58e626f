// The request parsers against Protobuf's own, and the memory of parsed keys.

#include "server/services/requests.h"

#include <gtest/gtest.h>

#include <random>

#include "crypto/backend.h"
#include "google/protobuf/unknown_field_set.h"
#include "proto/wire.h"
#include "server/services/parsed_keys.h"
#include "server/services/results.h"
#include "siglane/v1/agreement.pb.h"
#include "siglane/v1/bgpsec.pb.h"
#include "siglane/v1/signature.pb.h"
#include "tests/support/openssl_key.h"

namespace siglane::server {
namespace {

// Fields with the numbers that requests use and a few more, of any type, in any
// order and repeated; and now and then damaged.
class MessageMaker {
 public:
  std::string Next() {
    std::string message = Fields(1);
    if (message.empty()) return message;
    if (Below(4) == 0) message[Below(message.size())] ^= 1 << Below(8);
    if (Below(8) == 0) message.resize(Below(message.size()));
    return message;
  }

 private:
  size_t Below(size_t bound) { return random_() % bound; }

  // Sometimes longer than it need be.
  void AppendVarint(uint64_t value, std::string& out) {
    protozero::add_varint_to_buffer(&out, value);
    if (Below(16) != 0) return;
    for (size_t extra = Below(6); extra > 0; --extra) {
      out.back() |= '\x80';
      out += '\0';
    }
  }

  std::string Fields(int depth) {
    std::string out;
    for (size_t count = Below(7); count > 0; --count) {
      const uint32_t number = 1 + Below(8);
      const size_t kind = Below(10);
      if (kind < 6) {
        const std::string content =
            depth > 0 && number == 2
                ? Fields(depth - 1)
                : std::string(Below(150), static_cast<char>('a' + Below(26)));
        AppendVarint(wire::BytesTag(number), out);
        AppendVarint(content.size(), out);
        out += content;
      } else if (kind < 9) {
        AppendVarint(wire::VarintTag(number), out);
        AppendVarint(Below(7) | (Below(8) == 0 ? random_() << 31 : 0), out);
      } else {
        const bool wide = Below(2) == 0;
        AppendVarint(number << 3 | (wide ? wire::kFixed64 : wire::kFixed32),
                     out);
        out.append(wide ? 8 : 4, 'f');
      }
    }
    return out;
  }

  std::mt19937_64 random_{2024};
};

template <class Message>
bool HasGroup(const Message& message) {
  const auto& unknown = message.GetReflection()->GetUnknownFields(message);
  for (int i = 0; i < unknown.field_count(); ++i) {
    if (unknown.field(i).type() == google::protobuf::UnknownField::TYPE_GROUP) {
      return true;
    }
  }
  return false;
}

// Protobuf's reading of `bytes`, in the form that ours is compared with.
template <class Request>
std::optional<std::string> Expected(const std::string& bytes) {
  Request request;
  if (!request.ParseFromString(bytes) || HasGroup(request) ||
      std::ranges::any_of(request.items(),
                          [](const auto& item) { return HasGroup(item); }) ||
      !v1::Hash_IsValid(request.hash()) ||
      !v1::Encoding_IsValid(request.encoding())) {
    return std::nullopt;
  }
  request.DiscardUnknownFields();
  if constexpr (requires { request.curve(); }) {
    const bool may_be_named = request.curve() == v1::CURVE_BINARY;
    if (!v1::Curve_IsValid(request.curve()) ||
        (!may_be_named && !request.binary_curve().empty())) {
      return std::nullopt;
    }
  }
  if (request.encoding() == 0) request.set_encoding(v1::ENCODING_DER);
  return request.SerializeAsString();
}

template <class Item>
void CopyInput(const InputView& input, Item& item) {
  const std::string bytes(input.bytes);
  if (input.kind == InputView::Kind::kDigest) item.set_digest(bytes);
  if (input.kind == InputView::Kind::kMessage) item.set_message(bytes);
}

template <class View, class Request>
std::string WithFormat(const View& view, Request& request) {
  constexpr v1::Hash kHashes[] = {v1::HASH_SHA224, v1::HASH_SHA256,
                                  v1::HASH_SHA384, v1::HASH_SHA512,
                                  v1::HASH_SM3};
  if (view.hash) request.set_hash(kHashes[static_cast<int>(*view.hash)]);
  if (view.sm2_id) request.set_sm2_id(std::string(*view.sm2_id));
  request.set_encoding(view.encoding == Encoding::kRaw ? v1::ENCODING_RAW
                                                       : v1::ENCODING_DER);
  return request.SerializeAsString();
}

std::optional<std::string> OurSignRequest(const std::string& bytes) {
  const auto view = SignRequestView::Parse(bytes);
  if (!view.ok()) return std::nullopt;
  v1::SignBatchRequest request;
  request.set_key_id(std::string(view->key_id));
  request.set_key_ski(std::string(view->key_ski));
  request.set_low_s(view->low_s);
  for (const std::string_view item : view->items) {
    InputView input;
    if (!ParseSignItem(item, input)) return std::nullopt;
    CopyInput(input, *request.add_items());
  }
  return WithFormat(*view, request);
}

std::optional<std::string> OurVerifyRequest(const std::string& bytes) {
  const auto view = VerifyRequestView::Parse(bytes);
  if (!view.ok()) return std::nullopt;
  v1::VerifyBatchRequest request;
  request.set_require_low_s(view->low_s);
  request.set_curve(static_cast<v1::Curve>(view->curve.number));
  request.set_binary_curve(std::string(view->curve.binary_name));
  for (const std::string_view key : view->public_keys) {
    request.add_public_keys(std::string(key));
  }
  for (const std::string_view encoded : view->items) {
    VerifyItemView item;
    if (!ParseVerifyItem(encoded, item)) return std::nullopt;
    v1::VerifyItem& copy = *request.add_items();
    copy.set_key_index(item.key_index);
    copy.set_signature(std::string(item.signature));
    CopyInput(item.input, copy);
  }
  return WithFormat(*view, request);
}

// Protobuf refuses a name that is not UTF-8. For us it names no key or curve.
bool NamesAreAscii(const std::string& bytes, uint32_t number) {
  wire::Reader reader(bytes);
  for (wire::Field field; reader.Next(field);) {
    if (field.tag == wire::BytesTag(number) &&
        std::ranges::any_of(field.bytes, [](char c) { return c & 0x80; })) {
      return false;
    }
  }
  return true;
}

TEST(RequestsTest, AgreeWithTheGeneratedParser) {
  constexpr int kRounds = 20000;
  MessageMaker maker;
  int accepted = 0;
  for (int round = 0; round < kRounds; ++round) {
    const std::string bytes = maker.Next();
    if (!NamesAreAscii(bytes, 7)) continue;
    const auto expected = Expected<v1::VerifyBatchRequest>(bytes);
    ASSERT_EQ(OurVerifyRequest(bytes), expected) << round;
    accepted += expected.has_value();
    if (!NamesAreAscii(bytes, 1)) continue;
    ASSERT_EQ(OurSignRequest(bytes), Expected<v1::SignBatchRequest>(bytes))
        << round;
  }
  EXPECT_GT(accepted, kRounds / 4);
  EXPECT_LT(accepted, kRounds * 9 / 10);
}

TEST(ResultsTest, AgreeWithTheGeneratedCodeAtEveryLength) {
  for (size_t size = 0; size < 300; ++size) {
    const std::string first(size, 'a');
    const std::string second(size / 2, 'b');
    v1::DeriveBatchResponse derived;
    v1::DeriveResult& secret = *derived.add_results();
    secret.set_status(v1::ITEM_STATUS_OK);
    secret.set_shared_secret(first);
    secret.set_public_key(second);
    v1::SignBatchResponse signed_items;
    v1::SignResult& signature = *signed_items.add_results();
    signature.set_status(v1::ITEM_STATUS_OK);
    signature.set_signature(first);

    const auto ours = [](size_t room, const auto&... strings) {
      std::string out;
      ResultWriter(out, room).Add(v1::ITEM_STATUS_OK, AsBytes(strings)...);
      return out;
    };
    EXPECT_EQ(ours(derived.ByteSizeLong(), first, second),
              derived.SerializeAsString())
        << size;
    EXPECT_EQ(ours(ResultSize(size), first), signed_items.SerializeAsString())
        << size;
    EXPECT_EQ(ResultSize(size),
              signed_items.ByteSizeLong() + (size == 0 ? 2 : 0));
  }
}

TEST(ResultWriterTest, WritesNumbersAsProtobufDoes) {
  for (const uint32_t number : {0U, 1U, 127U, 128U, 65536U, UINT32_MAX}) {
    v1::ValidatePathsResponse response;
    v1::PathResult& result = *response.add_results();
    result.set_state(v1::PATH_STATE_VALID);
    result.set_hop(number / 2);
    result.set_asn(number);
    std::string out;
    ResultWriter(out, response.ByteSizeLong())
        .Add(bgpsec::PathState::kValid, bgpsec::PathReason::kNone, number / 2,
             number);
    EXPECT_EQ(out, response.SerializeAsString()) << number;
  }
}

TEST(ParsedKeysTest, FindsKeysByTheirBytesWhateverTheIndex) {
  const test::OpenSslKey a;
  const test::OpenSslKey b;
  const std::string spkis[] = {a.Spki(), b.Spki()};
  ParsedKeys keys(*Backend::Select().value());
  const std::string_view first[] = {spkis[0], spkis[1], spkis[0], "bad"};
  keys.BeginSlice(kP256, first, 4);
  EXPECT_EQ(*keys.Find(0), a.public_key());
  EXPECT_EQ(keys.Find(2), keys.Find(0));
  EXPECT_EQ(keys.Find(3), nullptr);
  EXPECT_EQ(keys.Find(UINT32_MAX), nullptr);

  const std::string_view second[] = {spkis[1]};
  keys.BeginSlice(kP256, second, 2);
  EXPECT_EQ(*keys.Find(0), b.public_key());
  EXPECT_EQ(keys.Find(2), nullptr);
}

TEST(ParsedKeysTest, TheSameBytesAreAnotherKeyOnAnotherCurve) {
  // Half of all x have a point on each of these curves.
  std::string point(33, '\x02');
  while (!PublicKey::Parse(kP256, AsBytes(point)) ||
         !PublicKey::Parse(kSm2, AsBytes(point))) {
    ++point.back();
  }
  const std::string_view encoded[] = {point};
  ParsedKeys keys(*Backend::Select().value());
  for (const Curve* curve : {&kP256, &kSm2, &kP384, &kP256}) {
    keys.BeginSlice(*curve, encoded, 1);
    const PublicKey* found = keys.Find(0);
    EXPECT_EQ(found ? std::optional(*found) : std::nullopt,
              PublicKey::Parse(*curve, AsBytes(point)))
        << curve->name;
  }
}

TEST(ParsedKeysTest, AKeysPrefixFollowsTheIdentityAndOutlivesNoKey) {
  ParsedKeys keys(*Backend::Select().value());
  for (int round = 0; round < 2; ++round) {
    const std::string spki = test::OpenSslKey::On(kSm2).Spki();
    const std::string_view encoded[] = {spki};
    // So many items make it forget, and the next key takes this one's place.
    size_t items = ParsedKeys::kCapacity;
    for (const std::string_view id : {"a", "", "b", "a"}) {
      keys.BeginSlice(kSm2, encoded, std::exchange(items, 1), id);
      const PublicKey& key = *keys.Find(0);
      EXPECT_EQ(keys.PrefixOf(key).bytes(),
                Sm2Prefix(key, AsBytes(id)).bytes());
    }
  }
}

TEST(ParsedKeysTest, ResultsLastTheSliceWhenItFillsUp) {
  const test::OpenSslKey key;
  ParsedKeys keys(*Backend::Select().value());
  for (size_t slice = 0; slice < 3 * ParsedKeys::kCapacity / 500; ++slice) {
    std::vector<std::string> owned = {key.Spki()};
    while (owned.size() < 500) {
      owned.push_back(std::to_string(slice * 500 + owned.size()));
    }
    const std::vector<std::string_view> encoded(owned.begin(), owned.end());
    keys.BeginSlice(kP256, encoded, encoded.size());
    const PublicKey* found = keys.Find(0);
    for (uint32_t i = 1; i < 500; ++i) ASSERT_EQ(keys.Find(i), nullptr);
    ASSERT_EQ(*found, key.public_key());
  }
}

}  // namespace
}  // namespace siglane::server
