#include "server/services/bgpsec_service.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "bgpsec/path/slices.h"
#include "proto/limits.h"
#include "proto/wire.h"
#include "server/services/bgpsec_requests.h"
#include "server/services/signature_requests.h"
#include "siglane/v1/bgpsec.pb.h"

namespace siglane::server {
namespace {

using Routes = absl::Span<const bgpsec::Route>;
using wire::FieldSize;

// One worker's memory for a slice.
struct alignas(64) PathScratch {
  std::optional<bgpsec::PathValidator> validator;  // Made on first use.
  std::vector<bgpsec::PathResult> results;
  bgpsec::PathSigner signer;
};

struct PathContext {
  PathContext(WorkerCrypto& shared, const RouterKeyStore& store)
      : crypto(shared), router_keys(store), scratch(shared.workers()) {}

  WorkerCrypto& crypto;
  const RouterKeyStore& router_keys;
  std::vector<PathScratch> scratch;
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

// Fills `output` with the results, which `write` encodes in `room` bytes at
// most. They are counted by state, which starts at 1.
template <class Result, class Write>
void Emit(absl::Span<const Result> results, size_t room, Write write,
          SliceOutput& output) {
  output.bytes.resize(room);
  wire::Room buffer(output.bytes);
  wire::RoomWriter response(buffer);
  for (const Result& result : results) {
    write(result, response);
    ++output.counts[static_cast<size_t>(result.state) - 1];
  }
  output.bytes.resize(buffer.size());
}

class ValidatePathsWork final : public SlicedWork {
 public:
  static absl::StatusOr<Plan> Prepare(PathContext& context,
                                      std::string_view bytes) {
    ASSIGN_OR_RETURN(ValidatePathsView request,
                     ValidatePathsView::Parse(bytes));
    ASSIGN_OR_RETURN(SharedKeySet keys, context.router_keys.Current());

    v1::ValidatePathsResponse tail;
    tail.set_key_set_id(keys->id());
    Plan plan{.tail = tail.SerializeAsString()};
    auto work = std::make_unique<ValidatePathsWork>(context, std::move(request),
                                                    std::move(keys));
    plan.slices = work->routes_.slices.size();
    plan.memory =
        work->routes_.memory() + work->routes_.routes.size() * kMaxResultSize;
    plan.work = std::move(work);
    return plan;
  }

  ValidatePathsWork(PathContext& context, ValidatePathsView request,
                    SharedKeySet keys)
      : context_(context),
        options_(request.options),
        keys_(std::move(keys)),
        routes_{bgpsec::SliceForValidation(
                    request.routes, 4 * context.crypto.backend().slice_size()),
                std::move(request.routes)} {}

  absl::Status Run(size_t slice, size_t worker,
                   SliceOutput& output) const override {
    const Routes routes = routes_[slice];
    PathScratch& scratch = context_.scratch[worker];
    if (!scratch.validator) {
      scratch.validator.emplace(context_.crypto.verifier(worker));
    }
    scratch.results.resize(routes.size());
    scratch.validator->Validate(options_, *keys_, routes,
                                absl::MakeSpan(scratch.results));
    Emit<bgpsec::PathResult>(scratch.results, routes.size() * kMaxResultSize,
                             WriteResult, output);
    return absl::OkStatus();
  }

 private:
  // The entry's header, two enums and two 32-bit numbers.
  static constexpr size_t kMaxResultSize = 6 + 2 * 2 + 2 * 6;
  static_assert(kMaxBatchItems * kMaxResultSize < kMaxResponseBytes);

  static void WriteResult(const bgpsec::PathResult& result,
                          wire::RoomWriter& response) {
    using Message = v1::PathResult;
    wire::RoomWriter entry(response,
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

  PathContext& context_;
  const bgpsec::ValidationOptions options_;
  const SharedKeySet keys_;  // One set for the whole batch.
  const SlicedRoutes routes_;
};

class SignPathsWork final : public SlicedWork {
 public:
  static absl::StatusOr<Plan> Prepare(PathContext& context,
                                      SignPathsView request, SharedKey key) {
    RETURN_IF_ERROR(key->binding.CheckPaths(key->id, request.options.local_as));

    size_t response_size = 0;
    for (const bgpsec::Route& route : request.routes) {
      response_size +=
          FieldSize(BodySize(bgpsec::MaxSignedSize(request.options, route)));
    }
    if (response_size > kMaxResponseBytes) {
      return absl::InvalidArgumentError(
          absl::StrCat("the response could take ", response_size,
                       " bytes, and the limit is ", kMaxResponseBytes,
                       "; send fewer routes in a batch"));
    }

    auto work = std::make_unique<SignPathsWork>(context, std::move(request),
                                                std::move(key));
    Plan plan{.slices = work->routes_.slices.size(),
              .memory = work->routes_.memory() + response_size};
    plan.work = std::move(work);
    return plan;
  }

  SignPathsWork(PathContext& context, SignPathsView request, SharedKey key)
      : context_(context),
        options_(request.options),
        key_(std::move(key)),
        routes_{bgpsec::SliceForSigning(request.routes,
                                        context.crypto.backend().slice_size()),
                std::move(request.routes)} {}

  absl::Status Run(size_t slice, size_t worker,
                   SliceOutput& output) const override {
    ASSIGN_OR_RETURN(const auto results,
                     context_.scratch[worker].signer.Sign(
                         context_.crypto.signer(worker), key_->signing_key(),
                         options_, routes_[slice]));
    size_t room = 0;
    for (const bgpsec::SignedPath& result : results) {
      room += FieldSize(BodySize(result.bgpsec_path.size()));
    }
    Emit(results, room, WriteResult, output);
    return absl::OkStatus();
  }

 private:
  // A result has its state, and then either a path or a reason.
  static size_t BodySize(size_t path_size) { return 2 + FieldSize(path_size); }

  static void WriteResult(const bgpsec::SignedPath& result,
                          wire::RoomWriter& response) {
    using Message = v1::SignedPath;
    const std::string_view path = AsChars(result.bgpsec_path);
    wire::RoomWriter entry(response, v1::SignPathsResponse::kResultsFieldNumber,
                           BodySize(path.size()));
    entry.add_enum(Message::kStateFieldNumber, static_cast<int>(result.state));
    if (path.empty()) {
      entry.add_enum(Message::kReasonFieldNumber,
                     static_cast<int>(result.reason));
    } else {
      entry.add_bytes(Message::kBgpsecPathFieldNumber, path);
    }
  }

  PathContext& context_;
  const bgpsec::SignOptions options_;
  const SharedKey key_;
  const SlicedRoutes routes_;
};

absl::StatusOr<Plan> SignPaths(PathContext& context, const Access& access,
                               const Caller& caller, std::string_view bytes) {
  absl::StatusOr<SignPathsView> request = SignPathsView::Parse(bytes);
  if (!request.ok()) {
    return access.Reject(caller, KeyUse::kSignPaths, request.status());
  }
  return access.UseKey(
      {caller, KeyUse::kSignPaths, request->key_id, request->routes.size()},
      [&](SharedKey key) {
        return SignPathsWork::Prepare(context, *std::move(request),
                                      std::move(key));
      });
}

absl::StatusOr<Feed> OpenWatch(const RouterKeyStore& store, const Caller&,
                               std::string_view request) {
  wire::Reader reader(request);
  for (wire::Field unknown; reader.Next(unknown);) {
  }
  if (!reader.ok()) return MalformedRequest();
  return store.Watch();
}

}  // namespace

Service BgpsecService(WorkerCrypto& crypto, const Access& access,
                      const RouterKeyStore& router_keys) {
  const auto context = std::make_shared<PathContext>(crypto, router_keys);
  return {
      .name = kBgpsecServiceName,
      .unary = {{.name = "ValidatePaths",
                 .plan =
                     [context](const Caller&, std::string_view request) {
                       return ValidatePathsWork::Prepare(*context, request);
                     },
                 .results = {"valid", "not_valid", "unsigned", "malformed"}},
                {.name = "SignPaths",
                 .plan =
                     [context, &access](const Caller& caller,
                                        std::string_view request) {
                       return SignPaths(*context, access, caller, request);
                     },
                 .results = {"signed", "send_unsigned", "malformed"}}},
      .streams = {{.name = "WatchRouterKeys",
                   .open = std::bind_front(OpenWatch, std::cref(router_keys))}},
  };
}

}  // namespace siglane::server
