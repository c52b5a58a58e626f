#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/status_macros.h"
#include "bgpsec/path/slices.h"
#include "proto/limits.h"
#include "server/services/requests.h"
#include "server/services/results.h"
#include "server/services/services.h"
#include "siglane/v1/bgpsec.pb.h"

namespace siglane::server {
namespace {

using Routes = absl::Span<const bgpsec::Route>;

// One worker's memory for a slice.
struct alignas(64) PathScratch {
  std::optional<bgpsec::PathValidator> validator;  // Made on first use.
  std::vector<bgpsec::PathResult> results;
  bgpsec::PathSigner signer;
};

// A request's routes, and how they are cut.
struct SlicedRoutes {
  Routes operator[](size_t slice) const {
    return Routes(routes).subspan(slices[slice].first, slices[slice].size);
  }
  size_t memory() const {
    return routes.capacity() * sizeof(bgpsec::Route) +
           slices.capacity() * (sizeof(bgpsec::Slice) + sizeof(SliceOutput));
  }

  std::vector<bgpsec::Slice> slices;
  std::vector<bgpsec::Route> routes;
};

// The entry's header, two enums and two 32-bit numbers.
constexpr size_t kMaxPathResultSize = 2 + 2 * 2 + 2 * 6;
static_assert(kMaxBatchItems * kMaxPathResultSize < kMaxResponseBytes);

// A signed path's entry has its state, and then either a path or a reason.
size_t SignedEntrySize(size_t path_size) {
  return wire::FieldSize(2 + wire::FieldSize(path_size));
}

void AddPath(const bgpsec::PathResult& result, wire::FixedWriter& response) {
  using Message = v1::PathResult;
  wire::FixedWriter entry(response,
                          v1::ValidatePathsResponse::kResultsFieldNumber);
  const auto add = [&entry](uint32_t field, auto value) {
    // Proto3 leaves out a field that is zero.
    if (const auto number = static_cast<uint32_t>(value))
      entry.add_uint32(field, number);
  };
  add(Message::kStateFieldNumber, result.state);
  add(Message::kReasonFieldNumber, result.reason);
  add(Message::kHopFieldNumber, result.hop);
  add(Message::kAsnFieldNumber, result.asn);
}

void AddPath(const bgpsec::SignedPath& result, wire::FixedWriter& response) {
  using Message = v1::SignedPath;
  const int state = static_cast<int>(result.state);
  if (!result.bgpsec_path.empty())
    return AddResult(response, state, result.bgpsec_path);
  wire::FixedWriter entry(response, v1::SignPathsResponse::kResultsFieldNumber);
  entry.add_enum(Message::kStateFieldNumber, state);
  entry.add_enum(Message::kReasonFieldNumber, static_cast<int>(result.reason));
}

// The results take `size` bytes at most. They are counted by state, which
// starts at 1.
void Emit(const auto& results, size_t size, SliceOutput& output) {
  wire::Fill(output.bytes, size, [&](wire::FixedWriter& response) {
    for (const auto& result : results) {
      AddPath(result, response);
      ++output.counts[static_cast<size_t>(result.state) - 1];
    }
  });
}

class PathMethods {
 public:
  PathMethods(WorkerCrypto& crypto, const Access& access,
              const RouterKeyStore& router_keys)
      : crypto_(crypto),
        access_(access),
        router_keys_(router_keys),
        slice_size_(crypto.backend().slice_size()),
        scratch_(crypto.workers()) {}

  absl::StatusOr<Plan> ValidatePaths(const Caller&, std::string_view bytes) {
    ASSIGN_OR_RETURN(auto request, ValidatePathsView::Parse(bytes));
    // One set for the whole batch.
    ASSIGN_OR_RETURN(SharedKeySet keys, router_keys_.Current());
    SlicedRoutes cut{
        bgpsec::SliceForValidation(request.routes, 4 * slice_size_),
        std::move(request.routes)};
    v1::ValidatePathsResponse tail;
    tail.set_key_set_id(keys->id());
    Plan plan{.tail = tail.SerializeAsString(),
              .slices = cut.slices.size(),
              .memory = cut.memory() + cut.routes.size() * kMaxPathResultSize};
    plan.work = [this, options = request.options, keys = std::move(keys),
                 cut = std::move(cut)](size_t slice, size_t worker,
                                       SliceOutput& output) {
      const Routes routes = cut[slice];
      auto& [validator, results, signer] = scratch_[worker];
      if (!validator) validator.emplace(crypto_.verifier(worker));
      results.resize(routes.size());
      validator->Validate(options, *keys, routes, absl::MakeSpan(results));
      Emit(results, routes.size() * kMaxPathResultSize, output);
      return absl::OkStatus();
    };
    return plan;
  }

  absl::StatusOr<Plan> SignPaths(const Caller& caller, std::string_view bytes) {
    constexpr KeyUse kUse = KeyUse::kSignPaths;
    absl::StatusOr<SignPathsView> request = SignPathsView::Parse(bytes);
    if (!request.ok())
      return access_.Reject(caller, NameOf(kUse), request.status());
    return access_.UseKey(
        {caller, kUse, request->key_id, request->routes.size()},
        [&](SharedKey key) {
          return PlanSigning(*std::move(request), std::move(key));
        });
  }

  absl::StatusOr<Feed> Watch(const Caller&, std::string_view request) const {
    wire::Reader reader(request);
    for (wire::Field unknown; reader.Next(unknown);) {
    }
    if (!reader.ok()) return MalformedRequest();
    return router_keys_.Watch();
  }

 private:
  absl::StatusOr<Plan> PlanSigning(SignPathsView request, SharedKey key) {
    const bgpsec::SignOptions options = request.options;
    RETURN_IF_ERROR(key->binding.CheckPaths(key->id, options.local_as));
    size_t response_size = 0;
    for (const bgpsec::Route& route : request.routes) {
      response_size += SignedEntrySize(bgpsec::MaxSignedSize(options, route));
    }
    if (response_size > kMaxResponseBytes) {
      return Invalid("the response could take ", response_size,
                     " bytes, and the limit is ", kMaxResponseBytes,
                     "; send fewer routes in a batch");
    }

    SlicedRoutes cut{bgpsec::SliceForSigning(request.routes, slice_size_),
                     std::move(request.routes)};
    Plan plan{.slices = cut.slices.size(),
              .memory = cut.memory() + response_size};
    plan.work = [this, options, key = std::move(key), cut = std::move(cut)](
                    size_t slice, size_t worker, SliceOutput& output) {
      const auto results = scratch_[worker].signer.Sign(
          crypto_.signer(worker), key->signing_key(), options, cut[slice]);
      if (!results.ok()) return results.status();
      size_t size = 0;
      for (const bgpsec::SignedPath& result : *results)
        size += SignedEntrySize(result.bgpsec_path.size());
      Emit(*results, size, output);
      return absl::OkStatus();
    };
    return plan;
  }

  WorkerCrypto& crypto_;
  const Access& access_;
  const RouterKeyStore& router_keys_;
  const size_t slice_size_;
  std::vector<PathScratch> scratch_;  // By worker.
};

}  // namespace

Service BgpsecService(WorkerCrypto& crypto, const Access& access,
                      const RouterKeyStore& router_keys) {
  const auto methods =
      std::make_shared<PathMethods>(crypto, access, router_keys);
  return {kBgpsecServiceName,
          {{"ValidatePaths",
            std::bind_front(&PathMethods::ValidatePaths, methods),
            {"valid", "not_valid", "unsigned", "malformed"}},
           {"SignPaths",
            std::bind_front(&PathMethods::SignPaths, methods),
            {"signed", "send_unsigned", "malformed"}},
           {"WatchRouterKeys", std::bind_front(&PathMethods::Watch, methods)}}};
}

}  // namespace siglane::server
