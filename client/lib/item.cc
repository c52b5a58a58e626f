#include "client/lib/item.h"

#include <siglane/client.h>

#include <cstring>
#include <initializer_list>

#include "client/lib/call.h"
#include "proto/limits.h"
#include "proto/wire.h"

namespace siglane::client {
namespace {

constexpr uint32_t kSignatureFlags =
    SIGLANE_MESSAGE | SIGLANE_RAW | SIGLANE_LOW_S;
constexpr uint32_t kValidationFlags = SIGLANE_INTERNAL_PEER |
                                      SIGLANE_ALLOW_ZERO_PCOUNT |
                                      SIGLANE_PEER_IN_CONFEDERATION;
constexpr uint32_t kConfederationFlags =
    SIGLANE_WITHIN_CONFEDERATION | SIGLANE_LEAVING_CONFEDERATION;
constexpr uint32_t kRouteSigningFlags =
    SIGLANE_ORIGINATE | SIGLANE_ZERO_PCOUNT | kConfederationFlags;
constexpr uint32_t kRawEncoding = 2;
// Leaves room for the tags, lengths and numbers around an item's strings.
constexpr size_t kMaxItemBytes = kMaxRequestBytes - 128;

constexpr uint32_t kCurveField = 6;  // Of a request to verify.

constexpr char kNoKeyId[] = "key_id is missing";

siglane_bytes Text(const char* text) {
  return {text, text == nullptr ? 0 : std::strlen(text)};
}

// Zero is left out, as Protobuf does.
void AppendNumber(uint32_t field, uint32_t number, std::string& out) {
  if (number != 0) wire::Writer(out).add_uint32(field, number);
}

void AppendBytes(uint32_t field, std::string_view bytes, std::string& out) {
  wire::Writer(out).add_bytes(field, bytes);
}

// 0 for a method without one.
uint32_t KeySkiField(Method method) {
  if (method == Method::kSign) return 7;
  if (method == Method::kDerive) return 5;
  return method == Method::kSignRoute ? 8 : 0;
}

void AppendKeySki(siglane_bytes ski, Item& item) {
  if (ski.size > 0)
    AppendBytes(KeySkiField(item.method()), ViewOf(ski), item.group);
}

const char* Begin(Method method, uint32_t stray_flags,
                  std::initializer_list<siglane_bytes> strings, Item& item) {
  if (stray_flags != 0) return "a flag does not belong to this kind of item";
  size_t room = kMaxItemBytes;
  for (const siglane_bytes& bytes : strings) {
    if (bytes.data == nullptr && bytes.size > 0) {
      return "a byte string has a size and no data";
    }
    if (bytes.size > room) return "the item is over the limit of 16 MiB";
    room -= bytes.size;
  }
  item.group.clear();
  item.group += static_cast<char>(method);
  item.public_key = {};
  item.body.clear();
  return nullptr;
}

// The same three fields in a request to sign and one to verify.
const char* AppendFormat(uint32_t hash, uint32_t flags, bool sm2,
                         std::string& group) {
  if (hash > SIGLANE_SM3) return "the hash is unknown";
  // Named, so that a server without SM2 refuses the call.
  if (sm2 && hash == SIGLANE_SHA256) hash = SIGLANE_SM3;
  if (sm2 && hash != SIGLANE_SM3) return "the hash on SM2 is SM3";
  AppendNumber(3, hash, group);
  AppendNumber(4, (flags & SIGLANE_RAW) != 0 ? kRawEncoding : 0, group);
  AppendNumber(5, (flags & SIGLANE_LOW_S) != 0, group);
  return nullptr;
}

void AppendRoute(const siglane_route& route, std::string& body) {
  AppendNumber(1, route.afi, body);
  AppendNumber(2, route.safi, body);
  AppendBytes(3, ViewOf(route.nlri), body);
  AppendBytes(4, ViewOf(route.bgpsec_path), body);
}

}  // namespace

const MethodInfo& InfoOf(Method method) {
  static constexpr MethodInfo kMethods[] = {
      {"/siglane.v1.SignatureService/VerifyBatch", 2},
      {"/siglane.v1.SignatureService/SignBatch", 2},
      {"/siglane.v1.KeyAgreementService/DeriveBatch", 3},
      {"/siglane.v1.BgpsecService/ValidatePaths", 1},
      {"/siglane.v1.BgpsecService/SignPaths", 2},
      {"/siglane.v1.SignatureService/ListKeys", 0},
      {kHealthPath, 0},
      {"/siglane.v1.BgpsecService/WatchRouterKeys", 0}};
  return kMethods[static_cast<int>(method)];
}

Demands Demands::OfGroup(std::string_view group) {
  const auto method = static_cast<Method>(group[0]);
  Demands demands;
  wire::Reader reader(group.substr(1));
  for (wire::Field field; reader.Next(field);) {
    if (method == Method::kVerify) field.Get(kCurveField, demands.curve);
    field.Get(KeySkiField(method), demands.key_ski);
  }
  return demands;
}

const char* Encode(const siglane_verify_item& from, Item& item,
                   const siglane_context& context) {
  const bool sm2 = context.curve == SIGLANE_SM2;
  const bool has_id = context.sm2_id.data != nullptr;
  const siglane_bytes binary_curve = Text(context.binary_curve);
  if (context.curve > SIGLANE_BINARY) return "the curve is unknown";
  if (has_id && !sm2) return "sm2_id is for SIGLANE_SM2 only";
  if ((context.curve == SIGLANE_BINARY) != (binary_curve.size > 0)) {
    return "binary_curve and SIGLANE_BINARY go together";
  }
  if (const char* fault = Begin(Method::kVerify, from.flags & ~kSignatureFlags,
                                {from.public_key, from.input, from.signature,
                                 binary_curve, context.sm2_id},
                                item)) {
    return fault;
  }
  item.public_key = ViewOf(from.public_key);
  AppendBytes((from.flags & SIGLANE_MESSAGE) != 0 ? 3 : 2, ViewOf(from.input),
              item.body);
  AppendBytes(4, ViewOf(from.signature), item.body);
  if (context.curve != SIGLANE_P256)
    AppendNumber(kCurveField, context.curve, item.group);
  if (binary_curve.size > 0) AppendBytes(7, ViewOf(binary_curve), item.group);
  if (has_id) AppendBytes(8, ViewOf(context.sm2_id), item.group);
  return AppendFormat(from.hash, from.flags, sm2, item.group);
}

const char* Encode(const siglane_sign_item& from, Item& item,
                   const siglane_context& context) {
  if (from.key_id == nullptr) return kNoKeyId;
  if (const char* fault = Begin(
          Method::kSign, from.flags & ~kSignatureFlags,
          {Text(from.key_id), from.input, context.sm2_id, context.key_ski},
          item)) {
    return fault;
  }
  AppendBytes(1, from.key_id, item.group);
  AppendBytes((from.flags & SIGLANE_MESSAGE) != 0 ? 2 : 1, ViewOf(from.input),
              item.body);
  const bool has_id = context.sm2_id.data != nullptr;
  if (has_id) AppendBytes(6, ViewOf(context.sm2_id), item.group);
  AppendKeySki(context.key_ski, item);
  return AppendFormat(from.hash, from.flags, has_id, item.group);
}

const char* Encode(const siglane_derive_item& from, Item& item,
                   const siglane_context& context) {
  if ((from.key_id == nullptr) == (from.ephemeral_curve == 0)) {
    return "give one of key_id and ephemeral_curve";
  }
  if (const char* fault = Begin(Method::kDerive, from.flags,
                                {Text(from.key_id), from.peer_public_key,
                                 Text(context.binary_curve), context.key_ski},
                                item)) {
    return fault;
  }
  if (from.key_id != nullptr) {
    AppendBytes(1, from.key_id, item.group);
    AppendKeySki(context.key_ski, item);
  } else if (from.ephemeral_curve == SIGLANE_BINARY) {
    AppendBytes(4, ViewOf(Text(context.binary_curve)), item.group);
  }
  AppendNumber(2, from.ephemeral_curve, item.group);
  item.body = ViewOf(from.peer_public_key);
  return nullptr;
}

const char* Encode(const siglane_validate_route_item& from, Item& item) {
  const bool internal = (from.flags & SIGLANE_INTERNAL_PEER) != 0;
  if (internal == (from.peer_as != 0)) {
    return "give one of peer_as and SIGLANE_INTERNAL_PEER";
  }
  if (const char* fault =
          Begin(Method::kValidateRoute, from.flags & ~kValidationFlags,
                {from.route.nlri, from.route.bgpsec_path}, item)) {
    return fault;
  }
  AppendNumber(2, from.local_as, item.group);
  AppendNumber(3, from.peer_as, item.group);
  AppendNumber(4, internal, item.group);
  AppendNumber(5, (from.flags & SIGLANE_ALLOW_ZERO_PCOUNT) != 0, item.group);
  AppendNumber(6, (from.flags & SIGLANE_PEER_IN_CONFEDERATION) != 0,
               item.group);
  AppendNumber(7, from.confederation_id, item.group);
  AppendRoute(from.route, item.body);
  return nullptr;
}

const char* Encode(const siglane_sign_route_item& from, Item& item,
                   const siglane_context& context) {
  const bool zero_pcount = (from.flags & SIGLANE_ZERO_PCOUNT) != 0;
  if (from.key_id == nullptr) return kNoKeyId;
  if (zero_pcount && from.pcount != 0) {
    return "pcount contradicts SIGLANE_ZERO_PCOUNT";
  }
  if ((from.flags & kConfederationFlags) == kConfederationFlags) {
    return "a route cannot both stay within a confederation and leave it";
  }
  if (const char* fault =
          Begin(Method::kSignRoute, from.flags & ~kRouteSigningFlags,
                {Text(from.key_id), from.route.nlri, from.route.bgpsec_path,
                 context.key_ski},
                item)) {
    return fault;
  }
  AppendBytes(1, from.key_id, item.group);
  AppendKeySki(context.key_ski, item);
  AppendNumber(3, from.local_as, item.group);
  AppendNumber(4, from.target_as, item.group);
  AppendNumber(5, (from.flags & SIGLANE_ORIGINATE) != 0, item.group);
  AppendNumber(6, from.pcount, item.group);
  if (zero_pcount) wire::Writer(item.group).add_uint32(6, 0);
  if ((from.flags & kConfederationFlags) != 0) {
    AppendNumber(7, (from.flags & SIGLANE_WITHIN_CONFEDERATION) != 0 ? 1 : 2,
                 item.group);
  }
  AppendRoute(from.route, item.body);
  return nullptr;
}

const char* Encode(const KeyVersionsItem& from, Item& item) {
  if (const char* fault =
          Begin(Method::kListKeys, 0, {BytesOf(from.key_id)}, item)) {
    return fault;
  }
  AppendNumber(1, 1, item.group);
  if (!from.key_id.empty()) AppendBytes(2, from.key_id, item.group);
  return nullptr;
}

const char* Encode(Method without_items, Item& item) {
  return Begin(without_items, 0, {}, item);
}

}  // namespace siglane::client
