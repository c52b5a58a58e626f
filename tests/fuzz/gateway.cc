// What a neighbour or the router sends the gateway. Whatever it is, only whole
// messages come out; the router gets each route with one verdict, the server's,
// and no signatures; and the neighbour sees no verdict.

#include <deque>
#include <string>
#include <utility>

#include "gateway/routes/conversation.h"
#include "tests/fuzz/fuzz.h"

namespace siglane::fuzz {
namespace {

using bgpsec::Attribute;
using bgpsec::Load16;
using bgpsec::Load32;
using gateway::kNeighbour;
using gateway::kRouter;
using gateway::Side;

constexpr uint32_t kLocalAs = 64500;
constexpr uint32_t kPeerAs = 64501;
constexpr uint8_t kPrefix[] = {24, 192, 0, 2};

std::string Extended(ByteView value, bgpsec::PathSegment segment) {
  bgpsec::Path path;
  FUZZ_CHECK(value.empty() ||
             bgpsec::Path::Parse(value, path) == bgpsec::PathFault::kNone);
  std::string out(bgpsec::ExtendedSize(path, 8), '\0');
  bgpsec::WriteExtended(path, segment, {}, AsBytes("whatever"),
                        reinterpret_cast<uint8_t*>(out.data()));
  return out;
}

// It finds no route valid, so a verdict of 1 can only be the neighbour's.
class Sceptic final : public gateway::PathService {
 public:
  bool validates() const override { return true; }
  bool signs() const override { return true; }
  bool Validate(const siglane_validate_route_item&, uint64_t tag) override {
    asked_.emplace_back(tag, "");
    return true;
  }
  bool Sign(const siglane_sign_route_item& item, uint64_t tag) override {
    const auto& [data, size] = item.route.bgpsec_path;
    asked_.emplace_back(tag, Extended({static_cast<const uint8_t*>(data), size},
                                      {1, 0, kLocalAs}));
    return true;
  }

  void AnswerAll() {
    for (; !asked_.empty(); asked_.pop_back()) {
      const auto& [tag, path] = asked_.back();
      Deliver(tag,
              {path.empty() ? SIGLANE_INVALID : SIGLANE_SIGNED, AsBytes(path)});
    }
  }

 private:
  std::deque<std::pair<uint64_t, std::string>> asked_;
};

void CheckUpdate(ByteView body, Side to) {
  FUZZ_CHECK(bgpsec::TakeCounted(body));
  std::optional<ByteView> attributes = bgpsec::TakeCounted(body);
  FUZZ_CHECK(attributes);
  bool announces = !body.empty();
  int verdicts = 0;
  while (!attributes->empty()) {
    const std::optional<Attribute> attribute = Attribute::Take(*attributes);
    FUZZ_CHECK(attribute);
    const ByteView value = attribute->value;
    FUZZ_CHECK(attribute->type != 33 || to == kNeighbour);
    if (attribute->type == 14) {
      announces |= (Load16(value.data()) == 1 || Load16(value.data()) == 2) &&
                   value[2] == 1 && value.size() > 5U + value[3];
    }
    for (size_t at = 0; attribute->type == 32 && at + 12 <= value.size();
         at += 12) {
      if (Load32(&value[at]) != kLocalAs || Load32(&value[at + 4]) != 8205)
        continue;
      FUZZ_CHECK(Load32(&value[at + 8]) == 2 || Load32(&value[at + 8]) == 3);
      ++verdicts;
    }
  }
  FUZZ_CHECK(verdicts == (announces && to == kRouter ? 1 : 0));
}

void CheckOutput(gateway::Flow& flow, Side to) {
  for (ByteView rest = flow.output(); !rest.empty();) {
    FUZZ_CHECK(rest.size() >= 19 &&
               AsChars(rest).starts_with(std::string(16, '\xff')));
    const size_t size = Load16(&rest[16]);
    FUZZ_CHECK(size >= 19 && size <= rest.size());
    if (rest[18] == gateway::kUpdate) {
      FUZZ_CHECK(size <= gateway::kPlainLimit);
      CheckUpdate(rest.subspan(19, size - 19), to);
    }
    rest.remove_prefix(size);
  }
  flow.Consume(flow.output().size());
}

std::string Message(gateway::MessageType type, std::string_view body) {
  std::string out;
  gateway::AppendHeader(type, body.size(), out);
  return out += body;
}

std::string OpenBody(uint32_t asn) {
  std::string body = {4, 0, 0, 0, 90, 1, 2, 3, 4, 40, 2, 38};
  for (const char afi : {1, 2})
    body += {1, 4, 0, afi, 0, 1, 7, 3, 8, 0, afi, 7, 3, 0, 0, afi};
  body += {65, 4};
  gateway::Append32(asn, body);
  return body;
}

// The input is a list of records: a side and a type, a length, and a body.
std::string Record(Side from, gateway::MessageType type,
                   std::string_view body) {
  std::string out(1, static_cast<char>(type << 1 | from));
  gateway::Append16(body.size(), out);
  return out += body;
}

std::string Announced(Side from, const gateway::Announcement& announcement) {
  std::string message;
  gateway::Announce(announcement, kPrefix, gateway::kPlainLimit, message);
  return Record(from, gateway::kUpdate, message.substr(19));
}

}  // namespace

void Run(std::string_view input) {
  const gateway::GatewayRules rules = {
      kLocalAs, "key", {*bgpsec::Prefix::FromNlri(1, 1, kPrefix)}};
  const gateway::SessionRules session = {.peer_as = kPeerAs, .max_routes = 100};
  Sceptic service;
  gateway::AllFlows flows;
  gateway::Conversation conversation(
      rules, session, service, flows,
      [](const bgpsec::Prefix&, std::string_view cause) {
        FUZZ_CHECK(IsSafeToLog(cause));
      });
  const auto send = [&](Side from, const std::string& message) {
    FUZZ_CHECK(conversation.Take(from, AsBytes(message)) == message.size());
  };
  // An input that begins with an OPEN opens the session itself.
  for (const Side side : {kNeighbour, kRouter}) {
    if (input.empty() || input[0] >> 1 == gateway::kOpen) break;
    send(side, Message(gateway::kOpen,
                       OpenBody(side == kRouter ? kLocalAs : kPeerAs)));
    send(side, Message(gateway::kKeepalive, ""));
  }

  for (ByteView rest = AsBytes(input); rest.size() >= 3;) {
    const uint8_t kind = rest[0];
    const ByteView body = rest.subspan(3, Load16(&rest[1]));
    rest.remove_prefix(3 + body.size());
    // Extended messages have a limit that CheckOutput does not know.
    if (conversation.agreed().message_limit != gateway::kPlainLimit) return;
    const auto type = static_cast<gateway::MessageType>(kind >> 1 & 7);
    send(static_cast<Side>(kind & 1), Message(type, AsChars(body)));
    if (kind >= 0x80) {
      flows.inward[0]->OnKeysChanged({});
      flows.outward[0]->OnKeyRotated();
    }
    if ((kind & 0x40) == 0) service.AnswerAll();
    for (const Side side : {kNeighbour, kRouter}) {
      conversation.From(side).Advance();
      CheckOutput(conversation.From(side), Other(side));
    }
  }
  FUZZ_CHECK(!conversation.fault() || IsSafeToLog(conversation.fault()->cause));
}

std::vector<std::string> Seeds() {
  constexpr uint8_t kOrigin[] = {0x40, 1, 1, 0};
  constexpr uint8_t kNextHop[] = {192, 0, 2, 1};
  std::string communities = "\xc0";
  for (const uint32_t part : {kLocalAs, 8205U, 1U, kPeerAs, 1U, 2U})
    gateway::Append32(part, communities);
  const std::string path =
      Extended(AsBytes(Extended({}, {1, 0, 7})), {2, 0, kPeerAs});
  std::string onward;
  gateway::WriteAsPath({kLocalAs, kPeerAs, kPeerAs, 7}, onward);
  std::string ours;
  gateway::WriteAsPath({kLocalAs}, ours);

  const std::string opening =
      Record(kNeighbour, gateway::kOpen, OpenBody(kPeerAs)) +
      Record(kRouter, gateway::kOpen, OpenBody(kLocalAs)) +
      Record(kNeighbour, gateway::kKeepalive, "") +
      Record(kRouter, gateway::kKeepalive, "");
  std::vector<std::string> seeds;
  for (const gateway::Family family : {gateway::Family{1}, {2}, {1, 128}}) {
    const auto route = [&](Side from, const std::string& value,
                           bool is_signed) {
      return Announced(
          from, {family,
                 {kNextHop, AsBytes(value), AsBytes(communities), kOrigin},
                 is_signed});
    };
    std::string withdrawal;
    gateway::Withdraw(family, kPrefix, withdrawal);
    seeds.push_back(route(kNeighbour, path, true) +
                    route(kRouter, onward, false));
    seeds.push_back(
        opening + route(kNeighbour, onward, false) +
        route(kRouter, ours, false) +
        Record(kNeighbour, gateway::kUpdate, withdrawal.substr(19)));
  }
  return seeds;
}

}  // namespace siglane::fuzz
