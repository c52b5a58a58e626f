#include "loadtest/table/table_workloads.h"

#include <algorithm>
#include <random>
#include <utility>

#include "bgpsec/path/hashed_octets.h"
#include "crypto/hash.h"
#include "loadtest/signatures/signature_audit.h"
#include "siglane/v1/bgpsec.pb.h"

namespace siglane::loadtest {
namespace {

using bgpsec::Path;

// About how many returned signatures are kept, to verify after the run.
constexpr size_t kSampleSize = 65'536;

class TablePass : public Workload {
 public:
  TablePass(const char* method, Operation operation,
            absl::Span<const RouteBatch> batches)
      : batches_(batches) {
    kinds_ = {{method, batches[0].routes, operation}};
  }

  std::optional<Request> Next() override {
    if (next_ == batches_.size()) return std::nullopt;
    const RouteBatch& batch = batches_[next_];
    return Request{0, batch.message, batch.signatures, next_++};
  }

 protected:
  template <class Response>
  bool Parse(const Request& request, std::string_view bytes,
             Response& response) {
    const size_t routes = batches_[request.tag].routes;
    if (response.ParseFromArray(bytes.data(), bytes.size()) &&
        static_cast<size_t>(response.results_size()) == routes) {
      return true;
    }
    checks_.Fail(routes, "a response does not have one result for each route");
    return false;
  }

  const absl::Span<const RouteBatch> batches_;
  size_t next_ = 0;
};

class Validation : public TablePass {
 public:
  Validation(absl::Span<const RouteBatch> batches, uint64_t key_set_id)
      : TablePass(kValidatePaths, Operation::kVerify, batches),
        key_set_id_(key_set_id) {}

  void Check(const Request& request, std::string_view response) override {
    if (!Parse(request, response, response_)) return;
    const RouteBatch& batch = batches_[request.tag];
    if (response_.key_set_id() != key_set_id_) {
      checks_.Fail(batch.routes, "the server's router keys have changed");
      return;
    }
    checks_.verdicts += batch.routes;
    auto forgery = batch.forgeries.begin();
    for (size_t i = 0; i < batch.routes; ++i) {
      const v1::PathResult& result = response_.results(i);
      if (forgery != batch.forgeries.end() && forgery->route == i) {
        CheckForged(result, *forgery++);
      } else if (result.state() != v1::PATH_STATE_VALID ||
                 result.reason() != v1::PATH_REASON_UNSPECIFIED) {
        checks_.Fail(1, "a good route was not reported valid");
      }
    }
  }

 private:
  void CheckForged(const v1::PathResult& result, const Forgery& forgery) {
    if (result.state() != v1::PATH_STATE_NOT_VALID) {
      checks_.Fail(1, "a forged route was not reported as not valid");
    } else if (result.reason() != v1::PATH_REASON_BAD_SIGNATURE ||
               result.hop() != forgery.hop || result.asn() != forgery.asn) {
      checks_.Fail(1, "a forged route was given the wrong reason or hop");
    } else {
      ++checks_.tampered_caught;
    }
  }

  const uint64_t key_set_id_;
  v1::ValidatePathsResponse response_;
};

constexpr char kUnreadableRequest[] = "a request cannot be read back";

class Signing : public TablePass {
 public:
  // Moving a vector leaves its elements where the base class sees them.
  Signing(std::vector<RouteBatch> batches, const SigningKey& key,
          uint32_t local_as, uint32_t target_as)
      : TablePass(kSignPaths, Operation::kSign, batches),
        owned_(std::move(batches)),
        key_(key.public_key) {
    sent_.set_key_id(key.id);
    sent_.set_local_as(local_as);
    sent_.set_target_as(target_as);
    v1::ValidatePathsRequest received;
    for (RouteBatch& batch : owned_) {
      if (!received.ParseFromString(batch.message)) {
        checks_.Fail(batch.routes, kUnreadableRequest);
      }
      sent_.mutable_routes()->Swap(received.mutable_routes());
      batch.message = sent_.SerializeAsString();
      batch.signatures = batch.routes;
      routes_ += batch.routes;
    }
  }

  void Check(const Request& request, std::string_view response) override {
    if (!Parse(request, response, response_)) return;
    if (!sent_.ParseFromArray(request.message.data(), request.message.size())) {
      checks_.Fail(batches_[request.tag].routes, kUnreadableRequest);
      return;
    }
    for (int i = 0; i < sent_.routes_size(); ++i) {
      CheckRoute(sent_.routes(i), response_.results(i));
    }
  }

  Checks Finish() override {
    if (!sample_.empty()) AuditSignatures(key_, sample_, checks_);
    return checks_;
  }

 private:
  void CheckRoute(const v1::Route& route, const v1::SignedPath& result) {
    Path path;
    if (result.state() != v1::SIGN_STATE_SIGNED ||
        Path::Parse(AsBytes(result.bgpsec_path()), path) !=
            bgpsec::PathFault::kNone ||
        path.empty() || !path.supported()) {
      checks_.Fail(1, "a route did not come back as a signed path");
      return;
    }
    Path received;
    if (Path::Parse(AsBytes(route.bgpsec_path()), received) !=
        bgpsec::PathFault::kNone) {
      checks_.Fail(1, "a malformed route was signed");
      return;
    }
    const bgpsec::PathSegment segment = {.pcount = 1, .asn = sent_.local_as()};
    const ByteView signature = path.newest_signature().signature();
    if (signature.size() > MaxSignatureSize(kP256) ||
        !Signature::Parse(kP256, Encoding::kDer, signature)) {
      checks_.Fail(1, "a signature is not minimal DER");
      return;
    }
    octets_.resize(ExtendedSize(received, signature.size()));
    WriteExtended(received, segment, ski_, signature, octets_.data());
    if (AsChars(octets_) != result.bgpsec_path()) {
      checks_.Fail(1, "a signed path is not the one sent, plus our hop");
      return;
    }
    if (random_() % routes_ >= kSampleSize) return;

    const bgpsec::Prefix prefix = *bgpsec::Prefix::FromNlri(
        route.afi(), route.safi(), AsBytes(route.nlri()));
    octets_.resize(HashedSize(received, prefix));
    ReturnedSignature& kept = sample_.emplace_back();
    Hasher(Hash::kSha256)
        .Update(LayOutHashedOctets(received, segment, sent_.target_as(), prefix,
                                   octets_.data()))
        .Finish(kept.digest.data());
    kept.signature.size = signature.size();
    std::ranges::copy(signature, kept.signature.bytes.begin());
  }

  std::vector<RouteBatch> owned_;
  const PublicKey key_;
  const Ski ski_ = key_.ComputeSki();
  size_t routes_ = 0;

  v1::SignPathsRequest sent_;
  v1::SignPathsResponse response_;
  std::vector<uint8_t> octets_;
  std::mt19937_64 random_{std::random_device()()};
  std::vector<ReturnedSignature> sample_;
};

}  // namespace

std::unique_ptr<Workload> MakeTableValidation(
    absl::Span<const RouteBatch> batches, uint64_t key_set_id) {
  return std::make_unique<Validation>(batches, key_set_id);
}

std::unique_ptr<Workload> MakeTableSigning(std::vector<RouteBatch> batches,
                                           const SigningKey& key,
                                           uint32_t local_as,
                                           uint32_t target_as) {
  return std::make_unique<Signing>(std::move(batches), key, local_as,
                                   target_as);
}

}  // namespace siglane::loadtest
