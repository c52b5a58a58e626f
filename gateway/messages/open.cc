#include "gateway/messages/open.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "gateway/messages/message.h"
#include "gateway/messages/update.h"

namespace siglane::gateway {
namespace {

// The version, the AS, the hold time and the identifier.
constexpr size_t kFixedOpenSize = 9;
constexpr uint8_t kCapabilities = 2;
// As the parameters' length and first type, it says that their lengths have two
// octets (RFC 9072).
constexpr uint8_t kLongParameters = 255;
constexpr uint8_t kSendsBgpsec = 0x08;  // Beside version 0.

enum Capability : uint8_t {
  kMultiprotocol = 1,
  kExtendedMessages = 6,
  kBgpsec = 7,
  kFourOctetAs = 65,
  kOldDynamic = 66,
  kDynamic = 67,
  kAddPath = 69,
  kEnhancedRefresh = 70,
};

struct Tagged {
  uint8_t type;
  ByteView value;
};

// Takes a type, a length and a value off the front of `bytes`.
std::optional<Tagged> TakeTagged(ByteView& bytes, bool long_length) {
  if (bytes.size() < 2) return std::nullopt;
  const uint8_t type = bytes[0];
  bytes.remove_prefix(1);
  if (long_length) {
    const std::optional<ByteView> value = bgpsec::TakeCounted(bytes);
    return value ? std::optional(Tagged{type, *value}) : std::nullopt;
  }
  if (bytes.size() - 1 < bytes[0]) return std::nullopt;
  const ByteView value = bytes.subspan(1, bytes[0]);
  bytes.remove_prefix(1 + value.size());
  return Tagged{type, value};
}

void AppendCapability(uint8_t code, ByteView value, std::string& out) {
  Append8(code, out);
  Append8(value.size(), out);
  Append(value, out);
}

void Note(const Tagged& capability, Offer& offer) {
  const auto& [code, value] = capability;
  if (code == kExtendedMessages) offer.extended_messages = true;
  if (code == kFourOctetAs && value.size() == 4) {
    offer.four_octet_as = true;
    offer.asn = bgpsec::Load32(value.data());
  }
  if (code == kMultiprotocol && value.size() == 4) {
    const Family family = {bgpsec::Load16(value.data()), value[3]};
    if (family.tracked()) offer.unicast[family.index()] = true;
  }
  if (code == kBgpsec && value.size() == 3 && value[0] >> 4 == 0) {
    const Family family = {bgpsec::Load16(&value[1])};
    ByFamily& direction = (value[0] & kSendsBgpsec) != 0
                              ? offer.sends_signed
                              : offer.receives_signed;
    if (family.tracked()) direction[family.index()] = true;
  }
}

void RelayCapability(const Tagged& capability, std::string& out) {
  const auto& [code, value] = capability;
  if (code == kAddPath) {
    std::string others;
    for (size_t at = 0; at + 4 <= value.size(); at += 4) {
      if (Family{bgpsec::Load16(&value[at]), value[at + 2]}.tracked()) continue;
      Append(value.subspan(at, 4), others);
    }
    if (!others.empty()) AppendCapability(code, AsBytes(others), out);
  } else if (code != kBgpsec && code != kOldDynamic && code != kDynamic &&
             code != kEnhancedRefresh) {
    AppendCapability(code, value, out);
  }
}

std::string BgpsecCapabilities(const Offer& offer, Addition addition) {
  std::string added;
  for (const uint8_t afi : {bgpsec::kAfiIpv4, bgpsec::kAfiIpv6}) {
    if (!offer.Allows(afi - 1)) continue;
    if (addition.send) AppendCapability(kBgpsec, {kSendsBgpsec, 0, afi}, added);
    if (addition.receive) AppendCapability(kBgpsec, {0, 0, afi}, added);
  }
  return added;
}

using Parameters = std::vector<std::pair<uint8_t, std::string>>;

// With their length, in the short form if they fit it.
std::string Encode(const Parameters& parameters) {
  size_t short_size = 0;
  for (const auto& [type, value] : parameters) short_size += 2 + value.size();
  const bool long_form = short_size >= kLongParameters;
  std::string out;
  Append8(std::min<size_t>(short_size, kLongParameters), out);
  if (long_form) {
    Append8(kLongParameters, out);
    Append16(short_size + parameters.size(), out);
  }
  for (const auto& [type, value] : parameters) {
    Append8(type, out);
    (long_form ? Append16 : Append8)(value.size(), out);
    out += value;
  }
  return out;
}

}  // namespace

std::optional<Offer> RelayOpen(ByteView body, Addition addition,
                               std::string& out) {
  if (body.size() <= kFixedOpenSize) return std::nullopt;
  Offer offer = {bgpsec::Load16(&body[1]), bgpsec::Load16(&body[3])};
  size_t size = body[kFixedOpenSize];
  ByteView rest = body.subspan(kFixedOpenSize + 1);
  const bool long_form =
      size != 0 && rest.size() >= 3 && rest[0] == kLongParameters;
  if (long_form) {
    size = bgpsec::Load16(&rest[1]);
    rest.remove_prefix(3);
  }
  if (size != rest.size()) return std::nullopt;

  Parameters parameters;
  while (!rest.empty()) {
    std::optional<Tagged> parameter = TakeTagged(rest, long_form);
    if (!parameter || parameter->type == kLongParameters) return std::nullopt;
    if (parameter->type != kCapabilities) {
      parameters.emplace_back(parameter->type, AsChars(parameter->value));
      continue;
    }
    std::string kept;
    while (!parameter->value.empty()) {
      const std::optional<Tagged> capability =
          TakeTagged(parameter->value, false);
      if (!capability) return std::nullopt;
      Note(*capability, offer);
      RelayCapability(*capability, kept);
    }
    if (!kept.empty()) parameters.emplace_back(kCapabilities, std::move(kept));
  }
  if (std::string added = BgpsecCapabilities(offer, addition); !added.empty()) {
    parameters.emplace_back(kCapabilities, std::move(added));
  }

  const std::string encoded = Encode(parameters);
  if (kBgpHeaderSize + kFixedOpenSize + encoded.size() > kPlainLimit)
    return std::nullopt;
  AppendHeader(kOpen, kFixedOpenSize + encoded.size(), out);
  Append(body.first(kFixedOpenSize), out);
  out += encoded;
  return offer;
}

}  // namespace siglane::gateway
