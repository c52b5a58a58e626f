#include "crypto/agreement.h"

#include <algorithm>
#include <cstdlib>

#include "crypto/backends/kernels.h"
#include "crypto/secret/secret_memory.h"

namespace siglane {
namespace {

using Job = ec::PointJob;
using Status = Derivation::Status;

// Calls a kernel on as many jobs at a time as fit in a part of the scratch
// memory. prepare(item, job) says whether the item has a job, and finish(item,
// job) takes its result. It is not inlined, so that WipeStack reaches its
// temporaries.
template <class Prepare, class Finish>
[[gnu::noinline]] void RunJobs(const Backend& backend, const Curve& curve,
                               decltype(&Kernels::multiply_points) kernel,
                               size_t items, const Prepare& prepare,
                               const Finish& finish,
                               absl::Span<uint8_t> scratch) {
  const bool roomy =
      scratch.size() >=
      std::max(Backend::kMaxNonceScratch / 2,
               3 * backend.KernelsFor(curve, items).least_scratch);
  const size_t most = std::min<size_t>(items, roomy ? 256 : 64);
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
    const Kernels& kernels = backend.KernelsFor(curve, count, scratch.size());
    taken = std::max(taken, (kernels.*kernel)({jobs, count}, arena));
    for (size_t i = 0; i < count; ++i) finish(owners[i], jobs[i]);
  }
  Wipe(scratch.data(), scratch.size() - arena.remaining() + taken);
}

Status TakeSecret(const Curve& curve, const Job& job, Derivation& result) {
  // On a Montgomery curve, whether it is zero depends on the peer's key alone.
  // On the others, this coordinate is zero only in a point of order 2.
  const bool by_y = curve.form == Curve::Form::kWeierstrass;
  if (Declassify(MaskIfZero(by_y ? job.y : job.x)) != 0) {
    return curve.signs() ? Status::kFault : Status::kBadPublicKey;
  }
  curve.Write(job.x, result.secret_bytes);
  result.secret_size = curve.bytes();
  return Status::kOk;
}

[[gnu::noinline]] void Publish(const Slots& pairs, size_t item,
                               Derivation& result) {
  result.share_size = pairs.curve().WritePoint(
      Declassify(Number::FromWords(pairs.At(item, 1))),
      Declassify(Number::FromWords(pairs.At(item, 2))), result.share_bytes);
}

// scalar(item) is null if that item has no key.
template <class Scalar>
size_t DeriveEach(const Backend& backend, const Curve& curve,
                  const Scalar& scalar, absl::Span<const ByteView> peers,
                  absl::Span<Derivation> results, absl::Span<uint8_t> scratch) {
  if (peers.size() != results.size() || !curve.agrees()) std::abort();
  const auto prepare = [&](size_t item, Job& job) {
    const auto peer = PublicKey::Parse(curve, peers[item], backend);
    results[item] = {.status = peer ? Status::kFault : Status::kBadPublicKey};
    if (!peer) return false;
    job = {scalar(item), peer->x(), peer->y()};
    // A zero is what fork and spending leave. X25519 would clamp it into a key
    // that everyone knows, and elsewhere it would spoil the shared inversion.
    return job.scalar != nullptr && Declassify(curve.IsScalar(job.scalar));
  };
  const auto finish = [&](size_t item, const Job& job) {
    results[item].status = TakeSecret(curve, job, results[item]);
  };
  RunJobs(backend, curve, &Kernels::multiply_points, peers.size(), prepare,
          finish, scratch);
  return std::ranges::count(results, Status::kFault, &Derivation::status);
}

}  // namespace

void CompleteKeyPairs(const Backend& backend, Slots pairs,
                      absl::Span<uint8_t> scratch) {
  const auto finish = [&](size_t item, const Job& job) {
    job.x.ToWords(pairs.At(item, 1));
    job.y.ToWords(pairs.At(item, 2));
  };
  const auto prepare = [&](size_t item, Job& job) {
    job = {.scalar = pairs.At(item).data()};
    finish(item, job);
    return Declassify(pairs.curve().IsScalar(job.scalar));
  };
  RunJobs(backend, pairs.curve(), &Kernels::multiply_generator, pairs.size(),
          prepare, finish, scratch);
  WipeStackTo(KernelStackBytes(pairs.curve()));
}

size_t Derive(const Backend& backend, const PrivateKey& key,
              absl::Span<const ByteView> peers, absl::Span<Derivation> results,
              absl::Span<uint8_t> scratch) {
  const auto scalar = [&](size_t) { return key.ExposeSecret().data(); };
  const size_t faults =
      DeriveEach(backend, key.curve(), scalar, peers, results, scratch);
  WipeStackTo(KernelStackBytes(key.curve()));
  return faults;
}

size_t Derive(const Backend& backend, Slots pairs,
              absl::Span<const ByteView> peers, absl::Span<Derivation> results,
              absl::Span<uint8_t> scratch) {
  if (pairs.size() != peers.size()) std::abort();
  const auto scalar = [&](size_t item) {
    const uint64_t incomplete =
        MaskIfZero(Number::FromWords(pairs.At(item, 1))) &
        MaskIfZero(Number::FromWords(pairs.At(item, 2)));
    return Declassify(incomplete) == 0 ? pairs.At(item).data() : nullptr;
  };
  const size_t faults =
      DeriveEach(backend, pairs.curve(), scalar, peers, results, scratch);
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (results[i].status == Status::kOk) Publish(pairs, i, results[i]);
  }
  pairs.Wipe();
  WipeStackTo(KernelStackBytes(pairs.curve()));
  return faults;
}

}  // namespace siglane
