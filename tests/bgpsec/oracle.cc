#include "tests/bgpsec/oracle.h"

#include <algorithm>
#include <map>

#include "absl/strings/escaping.h"
#include "precompute/signing_engine.h"
#include "precompute/tables/key_cache.h"

namespace siglane::bgpsec {
namespace {

std::string PathBytes(const TestHop& hop) {
  return U8(hop.pcount) + U8(hop.flags) + U32(hop.asn);
}

std::string SignatureBytes(const TestHop& hop) {
  return hop.ski + U16(hop.signature.size()) + hop.signature;
}

}  // namespace

void PrintTo(const PathResult& result, std::ostream* out) {
  *out << Name(result.state) << ", " << Name(result.reason) << " at hop "
       << result.hop << ", AS" << result.asn;
}

std::string U8(uint32_t value) { return {static_cast<char>(value)}; }
std::string U16(uint32_t value) { return U8(value >> 8) + U8(value); }
std::string U32(uint32_t value) { return U16(value >> 16) + U16(value); }

std::string FromHex(const std::string& hex) {
  return absl::HexStringToBytes(hex);
}

Ski ToSki(const std::string& bytes) {
  Ski ski{};
  std::copy_n(bytes.begin(), ski.size(), ski.begin());
  return ski;
}

const test::OpenSslKey& KeyOf(uint32_t asn) {
  static std::map<uint32_t, test::OpenSslKey> keys;
  return keys[asn];
}

std::string SkiOf(uint32_t asn) {
  static std::map<uint32_t, std::string> skis;
  std::string& ski = skis[asn];
  if (ski.empty())
    ski = test::OpenSslHash("SHA1", KeyOf(asn).Spki().substr(26));
  return ski;
}

RouterKey RouterKeyOf(uint32_t asn) {
  return {{asn, ToSki(SkiOf(asn))}, KeyOf(asn).public_key()};
}

std::shared_ptr<const RouterKeySet> SetOf(std::vector<RouterKey> keys) {
  return RouterKeySet::Create(std::move(keys)).value();
}

std::shared_ptr<const RouterKeySet> KeysUpTo(uint32_t last) {
  std::vector<RouterKey> keys;
  for (uint32_t asn = 1; asn <= last; ++asn) keys.push_back(RouterKeyOf(asn));
  return SetOf(std::move(keys));
}

const Backend& TestBackend() { return *Backend::Select().value(); }

Verifier& TestVerifier() {
  static const auto cache =
      KeyCache::Create(TestBackend(), size_t{16} << 20).value();
  static Verifier verifier(*cache);
  return verifier;
}

Signer& TestSigner() {
  static const auto engine =
      SigningEngine::Create(TestBackend(), {.fillers = 0}).value();
  return engine->signer(0);
}

TestPath TestPath::Chain(uint32_t count, uint32_t target_as) {
  TestPath path;
  for (uint32_t asn = 1; asn <= count; ++asn) {
    path.Add({asn}, asn == count ? target_as : asn + 1);
  }
  return path;
}

TestPath& TestPath::Add(TestHop hop, uint32_t target_as) {
  hop.ski = SkiOf(hop.asn);
  hops.push_back(std::move(hop));
  hops.back().signature = KeyOf(hops.back().asn)
                              .SignDigest(test::OpenSslHash(
                                  "SHA256", Hashed(hops.size(), target_as)));
  return *this;
}

std::string TestPath::Hashed(size_t number, uint32_t target_as) const {
  std::string octets = U32(target_as);
  for (size_t i = number - 1; i > 0; --i) {
    octets += SignatureBytes(hops[i - 1]) + PathBytes(hops[i]);
  }
  return octets + PathBytes(hops[0]) + U8(1) + U16(afi) + U8(safi) + nlri;
}

std::string TestPath::SecurePath() const {
  std::string segments;
  for (const TestHop& hop : hops) segments.insert(0, PathBytes(hop));
  return U16(2 + segments.size()) + segments;
}

std::string TestPath::Block(uint8_t suite) const {
  std::string segments;
  for (const TestHop& hop : hops) segments.insert(0, SignatureBytes(hop));
  return U16(3 + segments.size()) + U8(suite) + segments;
}

std::vector<Route> Views(const std::vector<TestRoute>& routes) {
  std::vector<Route> views;
  views.reserve(routes.size());
  for (const TestRoute& route : routes) views.push_back(route.view());
  return views;
}

PathResult ValidateOne(const ValidationOptions& options,
                       const RouterKeySet& keys, const Route& route) {
  static PathValidator validator(TestVerifier());
  PathResult result;
  validator.Validate(options, keys, {&route, 1}, {&result, 1});
  return result;
}

}  // namespace siglane::bgpsec
