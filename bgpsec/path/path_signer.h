// Originating and extending paths (RFC 8205, section 4) in batches.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "bgpsec/path/attribute.h"
#include "bgpsec/path/prefix.h"
#include "bgpsec/path/route.h"
#include "crypto/hash.h"
#include "crypto/keys/private_key.h"
#include "crypto/signature.h"

namespace siglane {
class Backend;
class Signer;
}  // namespace siglane

namespace siglane::bgpsec {

// The enumerators have the numbers of their namesakes in bgpsec.proto.
enum class Confederation { kNone = 0, kWithin = 1, kLeaving = 2 };
enum class SignState : uint8_t {
  kSigned = 1,
  kSendUnsigned = 2,
  kMalformed = 3
};

// As in SignPathsRequest. To bring a route into a confederation, first sign it
// with kWithin and a pcount of 0, from the confederation's AS to the member's.
struct SignOptions {
  // INVALID_ARGUMENT for AS 0, a pcount over 255 or an unknown confederation.
  absl::Status Check() const;

  uint32_t local_as = 0;
  uint32_t target_as = 0;
  // With it, a path that has hops is malformed; without it, one that has none
  // stays unsigned. Hops that kLeaving strips do not count.
  bool originate = false;
  uint32_t pcount = 1;
  Confederation confederation = Confederation::kNone;
};

struct SignedPath {
  SignState state;
  PathReason reason;
  ByteView bgpsec_path;  // Empty unless signed.
};

// The most octets that signing can give as the route's bgpsec_path: what it
// has with a signature of 72, or 0 if the route will not be signed.
size_t MaxSignedSize(const SignOptions& options, const Route& route);

// Signs on one thread at a time. It keeps memory for the largest call so far,
// so give it slices (slices.h).
class PathSigner {
 public:
  // One result for each route, good until this object's next call; or the error
  // of options.Check() or of `signer`, and none.
  absl::StatusOr<absl::Span<const SignedPath>> Sign(
      Signer& signer, const PrivateKey& key, const SignOptions& options,
      absl::Span<const Route> routes);

  // The two halves of Sign, for a caller that makes the signatures itself.
  // Prepare takes checked options, and gives the SHA-256 digests of the routes
  // that are to be signed. Finish takes a signature for each, and reads the
  // routes' bytes again.
  absl::Span<const Digest> Prepare(const Backend& backend,
                                   const SignOptions& options,
                                   absl::Span<const Route> routes);
  absl::Span<const SignedPath> Finish(const Ski& ski,
                                      absl::Span<const Signature> signatures);

  // How many routes the last call signed.
  size_t signed_count() const { return digests_.size(); }

 private:
  PathSegment segment_{};
  std::vector<SignedPath> results_;
  // These five have an element for each route that is signed.
  std::vector<Path> paths_;
  std::vector<Prefix> prefixes_;
  std::vector<HashJob> hash_jobs_;
  std::vector<Digest> digests_;
  std::vector<Signature> signatures_;
  std::vector<uint8_t> octets_;
  std::vector<uint8_t> output_;
};

}  // namespace siglane::bgpsec
