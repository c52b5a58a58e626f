#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/status_macros.h"
#include "bgpsec/path/slices.h"
#include "proto/limits.h"
#include "server/monitoring/log.h"
#include "server/services/requests.h"
#include "server/services/results.h"
#include "server/services/services.h"
#include "server/services/signed_digests.h"
#include "siglane/v1/bgpsec.pb.h"

namespace siglane::server {
namespace {

// One worker's memory for a slice.
struct alignas(64) PathScratch {
  std::optional<bgpsec::PathValidator> validator;  // Made on first use.
  std::vector<bgpsec::PathResult> results;
  bgpsec::PathSigner signer;
};

size_t MemoryOf(const std::vector<bgpsec::Route>& routes,
                const std::vector<bgpsec::Slice>& slices) {
  return routes.capacity() * sizeof(bgpsec::Route) +
         slices.capacity() * (sizeof(bgpsec::Slice) + sizeof(SliceOutput));
}

// The entry's header, two enums and two 32-bit numbers.
constexpr size_t kMaxPathResultSize = 2 + 2 * 2 + 2 * 6;
static_assert(kMaxBatchItems * kMaxPathResultSize < kMaxResponseBytes);

// Results are counted by state, which starts at 1.
void Count(auto state, SliceOutput& output) {
  ++output.counts[static_cast<size_t>(state) - 1];
}

class PathMethods {
 public:
  PathMethods(WorkerCrypto& crypto, const RouterKeyStore& router_keys)
      : crypto_(crypto),
        router_keys_(router_keys),
        slice_size_(crypto.backend().slice_size()),
        scratch_(crypto.workers()) {}

  absl::StatusOr<Plan> ValidatePaths(const Caller&, std::string_view bytes) {
    ASSIGN_OR_RETURN(auto request, ValidatePathsView::Parse(bytes));
    // One set for the whole batch.
    ASSIGN_OR_RETURN(SharedKeySet keys, router_keys_.Current());
    auto slices = bgpsec::SliceForValidation(request.routes, 4 * slice_size_);
    v1::ValidatePathsResponse tail;
    tail.set_key_set_id(keys->id());
    Plan plan{.tail = tail.SerializeAsString(),
              .slices = slices.size(),
              .memory = MemoryOf(request.routes, slices) +
                        request.routes.size() * kMaxPathResultSize};
    plan.work = [this, request = std::move(request), keys = std::move(keys),
                 slices = std::move(slices)](size_t slice, size_t worker,
                                             SliceOutput& output) {
      auto& [validator, results, signer] = scratch_[worker];
      if (!validator) validator.emplace(crypto_.verifier(worker));
      results.resize(slices[slice].size());
      validator->Validate(request.options, *keys, slices[slice],
                          absl::MakeSpan(results));
      ResultWriter response(output.bytes, results.size() * kMaxPathResultSize);
      for (const bgpsec::PathResult& result : results) {
        response.Add(result.state, result.reason, result.hop, result.asn);
        Count(result.state, output);
      }
      return absl::OkStatus();
    };
    return plan;
  }

  absl::StatusOr<Feed> Watch(const Caller&, std::string_view request) const {
    wire::Reader reader(request);
    for (wire::Field unknown; reader.Next(unknown);) {
    }
    if (!reader.ok()) return MalformedRequest();
    return router_keys_.Watch();
  }

  absl::StatusOr<Plan> SignPaths(SignPathsView request, SharedKey key) {
    const bgpsec::SignOptions& options = request.options;
    if (key->curve() != kP256) {
      return Invalid("the key ", Quoted(key->id), " is on ", key->curve().name,
                     ", and BGPsec signs only with P-256");
    }
    RETURN_IF_ERROR(key->binding.CheckPaths(key->id, options.local_as));
    size_t response_size = 0;
    for (const bgpsec::Route& route : request.routes) {
      response_size += ResultSize(bgpsec::MaxSignedSize(options, route));
    }
    if (response_size > kMaxResponseBytes) {
      return Invalid("the response could take ", response_size,
                     " bytes, and the limit is ", kMaxResponseBytes,
                     "; send fewer routes in a batch");
    }

    auto slices = bgpsec::SliceForSigning(request.routes, slice_size_);
    Plan plan{.slices = slices.size(),
              .memory = MemoryOf(request.routes, slices) + response_size};
    plan.work = [this, request = std::move(request), key = std::move(key),
                 slices = std::move(slices)](size_t slice, size_t worker,
                                             SliceOutput& output) {
      const auto results = scratch_[worker].signer.Sign(
          crypto_.signer(worker), key->signing_key(), request.options,
          slices[slice]);
      if (!results.ok()) return results.status();
      size_t size = 0;
      for (const bgpsec::SignedPath& result : *results)
        size += ResultSize(result.bgpsec_path.size());
      ResultWriter response(output.bytes, size);
      for (const bgpsec::SignedPath& result : *results) {
        response.Add(result.state, result.bgpsec_path, result.reason);
        Count(result.state, output);
      }
      return absl::OkStatus();
    };
    return plan;
  }

 private:
  WorkerCrypto& crypto_;
  const RouterKeyStore& router_keys_;
  const size_t slice_size_;
  std::vector<PathScratch> scratch_;  // By worker.
};

}  // namespace

Service BgpsecService(WorkerCrypto& crypto, const Access& access,
                      const RouterKeyStore& router_keys) {
  const auto methods = std::make_shared<PathMethods>(crypto, router_keys);
  const auto sign = std::bind_front(&PathMethods::SignPaths, methods);
  const auto digests = [&crypto](std::string_view request, const StoredKey&) {
    return DigestsOfSignPaths(request, crypto.backend());
  };
  return {kBgpsecServiceName,
          {{"ValidatePaths",
            std::bind_front(&PathMethods::ValidatePaths, methods),
            {"valid", "not_valid", "unsigned", "malformed"}},
           {"SignPaths",
            access.KeyedMethod(KeyUse::kSignPaths, &SignPathsView::routes, sign,
                               digests),
            {"signed", "send_unsigned", "malformed"}},
           {"WatchRouterKeys", std::bind_front(&PathMethods::Watch, methods)}}};
}

}  // namespace siglane::server
