// The BGPsec_PATH attribute, alone and in an UPDATE. It is read, judged and
// extended as by a plain reading of RFC 8205 with OpenSSL's ECDSA.

#include <optional>
#include <set>

#include "bgpsec/bgp/update.h"
#include "bgpsec/path/attribute.h"
#include "bgpsec/path/prefix.h"
#include "tests/fuzz/routes.h"

namespace siglane::fuzz {
namespace {

using bgpsec::PathState;
using bgpsec::TestHop;
using bgpsec::TestPath;

// Reading past the end gives zeros, and is remembered.
struct Cursor {
  std::string_view Take(size_t size) {
    overran |= size > rest.size();
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(taken.size());
    return taken;
  }
  uint32_t Number(size_t size) {
    uint32_t number = 0;
    for (const uint8_t octet : Take(size)) number = number << 8 | octet;
    return number;
  }
  // A field whose length counts its own two octets.
  Cursor Field() { return {Take(size_t{Number(2)} - 2)}; }

  std::string_view rest;
  bool overran = false;
};

// The hops have no SKI if there is no block of suite 1.
std::optional<TestPath> PlainReading(std::string_view value) {
  Cursor in{value};
  Cursor segments = in.Field();
  std::vector<TestHop> hops;
  while (!segments.rest.empty()) {
    TestHop& hop = hops.emplace_back();
    hop.pcount = segments.Number(1);
    hop.flags = segments.Number(1);
    hop.asn = segments.Number(4);
  }
  if (segments.overran || hops.empty() || hops.size() > 255) return {};
  std::set<uint32_t> suites;
  do {
    Cursor block = in.Field();
    const uint32_t suite = block.Number(1);
    if (suite == 0 || suite == 255 || !suites.insert(suite).second) return {};
    for (TestHop& hop : hops) {
      const std::string_view ski = block.Take(20);
      const std::string_view signature = block.Take(block.Number(2));
      if (suite != 1) continue;
      hop.ski = ski;
      hop.signature = signature;
    }
    if (block.overran || !block.rest.empty()) return {};
  } while (!in.rest.empty());
  if (in.overran || suites.size() > 2) return {};
  return TestPath{.hops = {hops.rbegin(), hops.rend()}};
}

bool OpenSslAcceptsHop(const TestPath& path, size_t number) {
  const TestHop& hop = path.hops[number - 1];
  if (hop.asn == 0 || hop.asn > kKeyedAses) return false;
  const bgpsec::RouterKey& key = FixedRouterKey(hop.asn);
  if (hop.ski != AsChars(key.id.ski)) return false;
  static std::map<uint32_t, test::OpenSslKey> keys;
  if (!keys.contains(hop.asn)) {
    keys.emplace(hop.asn, test::OpenSslKey::FromSpki(AsChars(key.key.Spki())));
  }
  const uint32_t target =
      number == path.hops.size() ? kLocalAs : path.hops[number].asn;
  return keys.at(hop.asn).VerifyDigest(
      test::OpenSslHash("SHA256", path.Hashed(number, target)), hop.signature);
}

PathState PlainVerdict(const TestPath& path) {
  for (const TestHop& hop : path.hops) {
    if (hop.asn == kLocalAs && hop.pcount != 0) return PathState::kMalformed;
  }
  if (path.hops[0].ski.empty()) return PathState::kUnsigned;
  for (size_t number = path.hops.size(); number > 0; --number) {
    if (!OpenSslAcceptsHop(path, number)) return PathState::kNotValid;
  }
  return PathState::kValid;
}

void CheckExtension(const bgpsec::Route& route, TestPath path) {
  static bgpsec::PathSigner signer;
  const auto digests = signer.Prepare(
      Backend::Portable(), {.local_as = kLocalAs, .target_as = 7}, {route});
  const bool signable = !path.hops[0].ski.empty() && path.hops.size() < 255;
  FUZZ_CHECK(digests.size() == (signable ? 1 : 0));
  if (!signable) return;

  const Signature signature{ScalarOf(1), ScalarOf(2)};
  path.hops.push_back({.asn = kLocalAs,
                       .ski = std::string(20, 0),
                       .signature = test::kOracle.Encoded(signature)});
  const std::string hashed = path.Hashed(path.hops.size(), 7);
  FUZZ_CHECK(digests[0].value ==
             Digest::OfMessage(kP256, Hash::kSha256, AsBytes(hashed)).value);
  FUZZ_CHECK(AsChars(signer.Finish({}, {signature})[0].bgpsec_path) ==
             path.Value());
}

void CheckRoute(const bgpsec::Route& route) {
  static const auto kKeys =
      bgpsec::SetOf({FixedRouterKey(1), FixedRouterKey(2), FixedRouterKey(3)});
  std::optional<TestPath> plain = PlainReading(AsChars(route.bgpsec_path));
  bgpsec::Path path;
  FUZZ_CHECK(plain.has_value() ==
             (bgpsec::Path::Parse(route.bgpsec_path, path) ==
              bgpsec::PathFault::kNone));

  const PathState state =
      bgpsec::ValidateOne({.local_as = kLocalAs, .internal = true}, *kKeys,
                          route)
          .state;
  const auto prefix =
      bgpsec::Prefix::FromNlri(route.afi, route.safi, route.nlri);
  if (!plain || !prefix) {
    FUZZ_CHECK(state == (route.bgpsec_path.empty() ? PathState::kUnsigned
                                                   : PathState::kMalformed));
    return;
  }
  FUZZ_CHECK(bgpsec::Prefix::FromText(prefix->ToText())->nlri() ==
             prefix->nlri());
  plain->afi = route.afi;
  plain->safi = route.safi;
  plain->nlri = AsChars(prefix->nlri());
  FUZZ_CHECK(state == PlainVerdict(*plain));
  CheckExtension(route, *plain);
}

void CheckUpdate(ByteView message, bool add_path) {
  const auto update = bgpsec::ParseUpdate(message, add_path);
  if (!update.ok()) return;
  for (const bgpsec::Route& route : update->routes) {
    FUZZ_CHECK(LiesIn(route.nlri, message));
    FUZZ_CHECK(LiesIn(route.bgpsec_path, message));
  }
  if (update->routes.empty()) return;
  const bgpsec::Route& route = update->routes.back();
  if (!route.bgpsec_path.empty() && update->routes.size() > 1) {
    FUZZ_CHECK(!update->fault.empty());
  }
  const std::string rewritten = UpdateOf(route);
  const auto again = bgpsec::ParseUpdate(AsBytes(rewritten));
  FUZZ_CHECK(again.ok() && again->fault.empty() && again->routes.size() == 1 &&
             SameRoute(again->routes[0], route));
  CheckRoute(route);
}

}  // namespace

void Run(std::string_view input) {
  for (const bool add_path : {false, true}) {
    CheckUpdate(AsBytes(input), add_path);
  }
  if (const auto value = bgpsec::AttributeValue(AsBytes(input)); value.ok()) {
    FUZZ_CHECK(LiesIn(*value, AsBytes(input)));
    static const TestPath kPrefix;
    CheckRoute({kPrefix.afi, kPrefix.safi, AsBytes(kPrefix.nlri), *value});
  }
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (uint32_t hops = 1; hops <= kKeyedAses; ++hops) {
    TestPath path = FixedPath(hops);
    seeds.push_back(path.Value());
    seeds.push_back(path.Value() + path.Block(2));
    seeds.push_back("\x90\x21" + bgpsec::U16(path.Value().size()) +
                    path.Value());
    seeds.push_back(UpdateOf(bgpsec::TestRoute(path).view()));
    path.afi = 2;
    seeds.push_back(UpdateOf(bgpsec::TestRoute(path).view(), "path"));
  }
  const TestHop bare{.asn = 1, .ski = std::string(20, 1)};
  for (const size_t hops : {255, 256}) {
    seeds.push_back(TestPath{.hops = std::vector(hops, bare)}.Value());
  }
  return seeds;
}

}  // namespace siglane::fuzz
