// BGPsec paths built the slow and obvious way, straight from RFC 8205's
// figures, with OpenSSL and none of bgpsec/'s codec.

#pragma once

#include <cstdint>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "bgpsec/path/path_signer.h"
#include "bgpsec/path/path_validator.h"
#include "bgpsec/path/route.h"
#include "bgpsec/router_keys/router_keys.h"
#include "precompute/signer.h"
#include "precompute/tables/verifier.h"
#include "tests/support/openssl_key.h"

namespace siglane::bgpsec {

void PrintTo(const PathResult& result, std::ostream* out);

std::string U8(uint32_t value);
std::string U16(uint32_t value);
std::string U32(uint32_t value);
std::string FromHex(const std::string& hex);
Ski ToSki(const std::string& bytes);

// Each AS has one key for as long as the process lives.
const test::OpenSslKey& KeyOf(uint32_t asn);
std::string SkiOf(uint32_t asn);
RouterKey RouterKeyOf(uint32_t asn);
std::shared_ptr<const RouterKeySet> SetOf(std::vector<RouterKey> keys);
// The keys of AS 1 to AS `last`.
std::shared_ptr<const RouterKeySet> KeysUpTo(uint32_t last);

const Backend& TestBackend();
Verifier& TestVerifier();
Signer& TestSigner();

struct TestHop {
  uint32_t asn;
  uint8_t pcount = 1;
  uint8_t flags = 0;
  std::string ski;
  std::string signature;
};

struct TestPath {
  // AS 1 originates, and AS `count` sends the route to `target_as`.
  static TestPath Chain(uint32_t count, uint32_t target_as);

  // Adds a hop, signed with its AS's key.
  TestPath& Add(TestHop hop, uint32_t target_as);

  // What hop `number` signs.
  std::string Hashed(size_t number, uint32_t target_as) const;
  std::string SecurePath() const;
  std::string Block(uint8_t suite) const;
  std::string Value() const { return SecurePath() + Block(1); }

  uint32_t afi = 1;
  uint32_t safi = 1;
  std::string nlri = FromHex("18c00002");
  std::vector<TestHop> hops;  // The origin is first.
};

// A route that owns its octets.
struct TestRoute {
  TestRoute(const TestPath& path)  // NOLINT(google-explicit-constructor)
      : TestRoute(path, path.hops.empty() ? "" : path.Value()) {}
  TestRoute(const TestPath& path, std::string attribute)
      : afi(path.afi),
        safi(path.safi),
        nlri(path.nlri),
        value(std::move(attribute)) {}

  Route view() const { return {afi, safi, AsBytes(nlri), AsBytes(value)}; }

  uint32_t afi;
  uint32_t safi;
  std::string nlri;
  std::string value;
};

std::vector<Route> Views(const std::vector<TestRoute>& routes);

inline constexpr PathResult kValidResult{PathState::kValid};

PathResult ValidateOne(const ValidationOptions& options,
                       const RouterKeySet& keys, const Route& route);

}  // namespace siglane::bgpsec
