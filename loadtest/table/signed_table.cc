#include "loadtest/table/signed_table.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/status_macros.h"
#include "bgpsec/path/hashed_octets.h"
#include "loadtest/measure/parallel.h"
#include "precompute/signing_engine.h"
#include "proto/limits.h"
#include "siglane/v1/bgpsec.pb.h"

namespace siglane::loadtest {
namespace {

using bgpsec::Path;
using bgpsec::Prefix;

// Routes that a thread signs together: enough for most keys' signatures to
// share an inversion, in some 20 MB.
constexpr size_t kChunkRoutes = 32'768;

// More than a response takes for one more hop and a result's own fields.
constexpr size_t kOnwardBytes = 128;

// Distinct /24s from 1.0.0.0 on, and one in six a /48 in 2400::/16.
Prefix PrefixOf(size_t route) {
  uint8_t address[6] = {0x24, 0};
  const bool ipv6 = route % 6 == 5;
  bgpsec::Store32(ipv6 ? route : (route + 0x10000) << 8,
                  ipv6 ? address + 2 : address);
  return *Prefix::FromAddress(ipv6 ? bgpsec::kAfiIpv6 : bgpsec::kAfiIpv4,
                              bgpsec::kSafiUnicast, ipv6 ? 48 : 24, address);
}

// Consecutive routes, signed a hop at a time because each hop signs the
// signatures before it.
class Chunk {
 public:
  Chunk(const AsPaths& paths, const TableKeys& keys, size_t first, size_t size)
      : paths_(paths), keys_(keys), first_(first), routes_(size) {}

  absl::Status Sign(Signer& signer) {
    for (size_t hop = 1;; ++hop) {
      absl::flat_hash_map<uint32_t, std::vector<size_t>> routes_of_as;
      for (size_t route = 0; route < routes_.size(); ++route) {
        if (hop > Hops(route).size()) continue;
        routes_of_as[Hops(route)[hop - 1].as].push_back(route);
      }
      if (routes_of_as.empty()) return absl::OkStatus();
      for (const auto& [as, routes] : routes_of_as) {
        RETURN_IF_ERROR(SignWithOneKey(signer, hop, as, routes));
      }
    }
  }

  std::vector<RouteBatch> Batches(size_t batch_size) const {
    std::vector<RouteBatch> batches;
    v1::ValidatePathsRequest request;
    request.set_local_as(paths_.local_as());
    request.set_peer_as(paths_.peer_as());
    for (size_t route = 0; route < routes_.size();) {
      RouteBatch& batch = batches.emplace_back();
      request.clear_routes();
      for (size_t bytes = 0;
           route < routes_.size() && batch.routes < batch_size &&
           bytes + bgpsec::kMaxAttributeSize < kMaxResponseBytes;
           ++route) {
        Append(route, request, batch);
        bytes += routes_[route].attribute.size() + kOnwardBytes;
      }
      batch.message = request.SerializeAsString();
    }
    return batches;
  }

 private:
  struct Route {
    std::vector<uint8_t> attribute;
    Path path;  // Points into `attribute`.
  };

  absl::Span<const AsPaths::Hop> Hops(size_t route) const {
    return paths_.route(first_ + route);
  }

  bgpsec::PathSegment Segment(size_t route, size_t hop) const {
    const AsPaths::Hop& at = Hops(route)[hop - 1];
    return {.pcount = at.pcount, .asn = paths_.asns()[at.as]};
  }

  // 0 if the route is honest.
  uint32_t ForgedHop(size_t route) const {
    const size_t index = first_ + route;
    if (index % Forgery::kInterval != 0) return 0;
    return 1 + index / Forgery::kInterval % Hops(route).size();
  }

  Digest DigestOf(size_t route, size_t hop) {
    const Path& older = routes_[route].path;
    const Prefix prefix = PrefixOf(first_ + route);
    const uint32_t target = hop == Hops(route).size()
                                ? paths_.local_as()
                                : Segment(route, hop + 1).asn;
    octets_.resize(HashedSize(older, prefix));
    Digest digest =
        Digest::OfMessage(kP256, Hash::kSha256,
                          LayOutHashedOctets(older, Segment(route, hop), target,
                                             prefix, octets_.data()));
    if (hop == ForgedHop(route)) digest.value.word[0] ^= 1;
    return digest;
  }

  absl::Status SignWithOneKey(Signer& signer, size_t hop, uint32_t as,
                              absl::Span<const size_t> routes) {
    std::vector<Digest> digests;
    digests.reserve(routes.size());
    for (const size_t route : routes) digests.push_back(DigestOf(route, hop));
    std::vector<Signature> signatures(routes.size());
    RETURN_IF_ERROR(signer.Sign(keys_.private_keys[as], Hash::kSha256, digests,
                                absl::MakeSpan(signatures)));

    for (size_t i = 0; i < routes.size(); ++i) {
      Route& route = routes_[routes[i]];
      const DerSignature der(signatures[i]);
      std::vector<uint8_t> extended(ExtendedSize(route.path, der.size));
      WriteExtended(route.path, Segment(routes[i], hop),
                    keys_.router_keys[as].id.ski, der.view(), extended.data());
      route.attribute = std::move(extended);
      if (Path::Parse(route.attribute, route.path) !=
          bgpsec::PathFault::kNone) {
        return absl::InternalError("a generated path is malformed");
      }
    }
    return absl::OkStatus();
  }

  void Append(size_t route, v1::ValidatePathsRequest& request,
              RouteBatch& batch) const {
    const Prefix prefix = PrefixOf(first_ + route);
    const std::vector<uint8_t>& attribute = routes_[route].attribute;
    v1::Route& out = *request.add_routes();
    out.set_afi(prefix.afi());
    out.set_safi(prefix.safi());
    out.set_nlri(prefix.nlri().data(), prefix.nlri().size());
    out.set_bgpsec_path(attribute.data(), attribute.size());

    batch.signatures += Hops(route).size();
    if (const uint32_t hop = ForgedHop(route)) {
      batch.forgeries.push_back({batch.routes, hop, Segment(route, hop).asn});
      batch.signatures -= hop - 1;
    }
    ++batch.routes;
  }

  const AsPaths& paths_;
  const TableKeys& keys_;
  const size_t first_;
  std::vector<Route> routes_;
  std::vector<uint8_t> octets_;
};

}  // namespace

absl::StatusOr<TableKeys> TableKeys::Make(absl::Span<const uint32_t> asns) {
  ASSIGN_OR_RETURN(const Backend* const backend, Backend::Select());
  std::vector<absl::StatusOr<PrivateKey>> made(asns.size());
  RETURN_IF_ERROR(
      RunInParallel(UsableCpus(), asns.size(), [&](size_t, size_t i) {
        made[i] = PrivateKey::Generate(kP256, *backend);
        return made[i].status();
      }));

  TableKeys keys;
  for (size_t i = 0; i < asns.size(); ++i) {
    const PublicKey& key = made[i]->public_key();
    keys.router_keys.push_back({{asns[i], key.ComputeSki()}, key});
    keys.private_keys.push_back(*std::move(made[i]));
  }
  return keys;
}

absl::StatusOr<std::vector<RouteBatch>> SignTable(
    const AsPaths& paths, const TableKeys& keys, size_t batch_size,
    const OnProgress& on_progress) {
  const size_t routes = paths.facts().routes;
  const size_t chunk_size =
      batch_size *
      std::max<size_t>(
          1, std::min(kChunkRoutes, routes / UsableCpus()) / batch_size);
  std::vector<std::vector<RouteBatch>> chunks((routes - 1) / chunk_size + 1);
  const size_t threads = std::min(UsableCpus(), chunks.size());

  ASSIGN_OR_RETURN(const Backend* const backend, Backend::Select());
  ASSIGN_OR_RETURN(
      const auto engine,
      SigningEngine::Create(*backend, {.signers = threads, .fillers = 0}));

  std::atomic<size_t> done = 0;
  RETURN_IF_ERROR(
      RunInParallel(threads, chunks.size(), [&](size_t thread, size_t index) {
        const size_t first = index * chunk_size;
        const size_t size = std::min(chunk_size, routes - first);
        Chunk chunk(paths, keys, first, size);
        absl::Status outcome = chunk.Sign(engine->signer(thread));
        if (outcome.ok()) chunks[index] = chunk.Batches(batch_size);
        done += size;
        if (thread == 0 && on_progress) on_progress(done, routes);
        return outcome;
      }));

  std::vector<RouteBatch> batches;
  for (std::vector<RouteBatch>& chunk : chunks) {
    std::ranges::move(chunk, std::back_inserter(batches));
  }
  return batches;
}

}  // namespace siglane::loadtest
