#include "crypto/agreement.h"

#include <algorithm>
#include <cstdlib>

#include "crypto/backends/kernels.h"
#include "crypto/curves/p256.h"
#include "crypto/secret/secret_memory.h"
#include "crypto/x25519/kernels.h"

namespace siglane {
namespace {

using Job = ec::PointJob<Int256>;
using Status = Derivation::Status;

// Calls a kernel on as many jobs at a time as fit in a part of the scratch
// memory. prepare(item, job) says whether the item has a job, and finish(item,
// job) takes its result. Returns how much of the memory holds secrets. It is
// not inlined, so that WipeStack reaches its temporaries.
template <class Kernel, class Prepare, class Finish>
[[gnu::noinline]] size_t RunJobs(size_t items, const Kernel& kernel,
                                 const Prepare& prepare, const Finish& finish,
                                 absl::Span<uint8_t> scratch) {
  const size_t most = std::min(
      items, scratch.size() < Backend::kMaxNonceScratch / 2 ? size_t{64}
                                                            : size_t{256});
  ec::Arena arena(scratch);
  Job* jobs = arena.Take<Job>(most);
  auto* owners = arena.Take<size_t>(most);
  size_t taken = 0;
  for (size_t item = 0; item < items;) {
    size_t count = 0;
    for (; item < items && count < most; ++item) {
      if (prepare(item, jobs[count])) owners[count++] = item;
    }
    if (count == 0) break;
    taken = std::max(taken, kernel(absl::MakeSpan(jobs, count), arena));
    for (size_t i = 0; i < count; ++i) finish(owners[i], jobs[i]);
  }
  return scratch.size() - arena.remaining() + taken;
}

// A zero is what fork and spending leave, and X25519 would clamp it into a key
// that everyone knows. On P-256 it would spoil the shared inversion.
bool IsUsable(Curve curve, const Int256& scalar) {
  return Declassify(curve == Curve::kP256
                        ? MaskIfInRange(scalar, p256::Order::kValue)
                        : ~MaskIfZero(scalar)) != 0;
}

Status TakeSecret(Curve curve, const Job& job, Derivation& result) {
  if (curve == Curve::kP256) {
    if (Declassify(MaskIfZero(job.y)) != 0) return Status::kFault;
    job.x.ToBigEndian(result.secret);
  } else {
    // Whether it is zero depends on the peer's key alone.
    if (Declassify(MaskIfZero(job.x)) != 0) return Status::kBadPublicKey;
    job.x.ToLittleEndian(result.secret);
  }
  return Status::kOk;
}

[[gnu::noinline]] void Publish(Curve curve, const KeyPair& pair,
                               Derivation& result) {
  result.share_size = EncodeShare(curve, Declassify(pair.x), Declassify(pair.y),
                                  result.share_bytes);
}

// scalar(item) is null if that item's key is not fit for use.
template <class Scalar>
[[gnu::noinline]] size_t DeriveEach(const Backend& backend, Curve curve,
                                    const Scalar& scalar,
                                    absl::Span<const ByteView> peers,
                                    absl::Span<Derivation> results,
                                    absl::Span<uint8_t> scratch) {
  if (peers.size() != results.size()) std::abort();
  const auto kernel = [&](absl::Span<Job> jobs, ec::Arena arena) {
    const p256::Kernels& kernels = backend.KernelsFor(jobs.size());
    return curve == Curve::kP256 ? kernels.multiply_points(jobs, arena)
                                 : kernels.x25519->multiply_points(jobs, arena);
  };
  const auto prepare = [&](size_t item, Job& job) {
    const auto peer = AgreementPublicKey::Parse(curve, peers[item], backend);
    results[item] = {.status = peer ? Status::kFault : Status::kBadPublicKey};
    if (!peer) return false;
    job = {scalar(item), peer->x(), peer->y()};
    return job.scalar != nullptr;
  };
  const auto finish = [&](size_t item, const Job& job) {
    results[item].status = TakeSecret(curve, job, results[item]);
  };
  Wipe(scratch.data(), RunJobs(peers.size(), kernel, prepare, finish, scratch));
  return std::ranges::count(results, Status::kFault, &Derivation::status);
}

}  // namespace

void CompleteKeyPairs(const Backend& backend, Curve curve,
                      absl::Span<KeyPair> pairs, absl::Span<uint8_t> scratch) {
  const auto kernel = [&](absl::Span<Job> jobs, ec::Arena arena) {
    const p256::Kernels& kernels = backend.KernelsFor(jobs.size());
    return curve == Curve::kP256 ? kernels.multiply_generator(jobs, arena)
                                 : kernels.x25519->multiply_base(jobs, arena);
  };
  const auto prepare = [&](size_t item, Job& job) {
    pairs[item].x = pairs[item].y = {};
    job = {.scalar = &pairs[item].scalar};
    return IsUsable(curve, pairs[item].scalar);
  };
  const auto finish = [&](size_t item, const Job& job) {
    pairs[item].x = job.x;
    pairs[item].y = job.y;
  };
  Wipe(scratch.data(), RunJobs(pairs.size(), kernel, prepare, finish, scratch));
  WipeStack();
}

size_t Derive(const Backend& backend, const AgreementKey& key,
              absl::Span<const ByteView> peers, absl::Span<Derivation> results,
              absl::Span<uint8_t> scratch) {
  const auto scalar = [&](size_t) {
    return IsUsable(key.curve(), key.ExposeSecret()) ? &key.ExposeSecret()
                                                     : nullptr;
  };
  const size_t faults =
      DeriveEach(backend, key.curve(), scalar, peers, results, scratch);
  WipeStack();
  return faults;
}

size_t Derive(const Backend& backend, Curve curve, absl::Span<KeyPair> pairs,
              absl::Span<const ByteView> peers, absl::Span<Derivation> results,
              absl::Span<uint8_t> scratch) {
  if (pairs.size() != peers.size()) std::abort();
  const auto scalar = [&](size_t item) {
    const KeyPair& pair = pairs[item];
    const bool complete =
        Declassify(MaskIfZero(pair.x) & MaskIfZero(pair.y)) == 0;
    return complete && IsUsable(curve, pair.scalar) ? &pair.scalar : nullptr;
  };
  const size_t faults =
      DeriveEach(backend, curve, scalar, peers, results, scratch);
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (results[i].status == Status::kOk) Publish(curve, pairs[i], results[i]);
  }
  Wipe(pairs.data(), pairs.size() * sizeof(KeyPair));
  WipeStack();
  return faults;
}

}  // namespace siglane
