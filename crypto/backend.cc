#include "crypto/backend.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <mutex>

#include "absl/container/inlined_vector.h"
#include "crypto/backends/kernels.h"
#include "crypto/backends/self_test.h"
#include "crypto/binary/kernels.h"
#include "crypto/huge_pages.h"
#include "crypto/secret/secret_memory.h"

namespace siglane {
namespace {

using ec::VerifyJob;

// A mismatch would sign or judge the wrong items, so it is never let pass.
void Require(bool matches) {
  if (!matches) std::abort();
}

}  // namespace

struct VerifyWorkspace::Memory {
  ec::Arena ArenaFor(const Curve& curve) {
    if (!pages || pages->bytes().size() < PublicArenaBytes(curve)) {
      pages = HugePages::Require(PublicArenaBytes(curve));
    }
    return ec::Arena(pages->bytes());
  }

  void VerifyJobsVartime(const Backend::CurveKernels& kernels);

  std::optional<HugePages> pages;
  std::vector<VerifyJob> jobs;
  std::vector<uint64_t> scalars;
  // By the width of the key's table; 0 for none.
  std::array<std::vector<VerifyJob*>, Backend::kMaxTableWidth + 1> by_width;
  std::vector<ec::TableJob> table_jobs;
};

VerifyWorkspace::VerifyWorkspace() : memory_(std::make_unique<Memory>()) {}
VerifyWorkspace::~VerifyWorkspace() = default;

struct Backend::SelfTests {
  struct Verdict {
    std::once_flag tested;
    absl::Status status;
  };
  std::mutex mutex;
  std::map<const Curve*, Verdict> by_curve;
};

Backend::Backend(std::string_view name, std::vector<CurveKernels> kernels)
    : name_(name),
      kernels_(std::move(kernels)),
      self_tests_(std::make_shared<SelfTests>()) {}

absl::Status Backend::SelfTestOnce(const Curve& curve) const {
  // Not held during a test, so that one curve's does not keep another waiting.
  std::unique_lock lock(self_tests_->mutex);
  SelfTests::Verdict& verdict = self_tests_->by_curve[&curve];
  lock.unlock();
  std::call_once(verdict.tested,
                 [&] { verdict.status = SelfTest(*this, curve); });
  return verdict.status;
}

std::vector<const Curve*> Backend::curves() const {
  std::vector<const Curve*> all;
  all.reserve(kernels_.size());
  for (const CurveKernels& one : kernels_) all.push_back(one.wide->curve);
  return all;
}

size_t Backend::lanes() const { return kernels_.front().wide->lanes; }

Backend::CurveKernels Backend::KernelsOf(const Curve& curve) const {
  for (const CurveKernels& kernels : kernels_) {
    if (*kernels.wide->curve == curve) return kernels;
  }
  const Kernels& binary = BinaryKernels(curve, name_ == "portable");
  return {&binary, &binary, 1};
}

const Kernels& Backend::KernelsFor(const Curve& curve, size_t items,
                                   size_t scratch) const {
  const auto [wide, narrow, least_group] = KernelsOf(curve);
  return items >= least_group && scratch >= wide->least_scratch ? *wide
                                                                : *narrow;
}

void Backend::CompleteNonces(Slots nonces, absl::Span<uint8_t> scratch) const {
  Require(nonces.curve().signs());
  if (nonces.empty()) return;
  Wipe(scratch.data(), KernelsFor(nonces.curve(), nonces.size(), scratch.size())
                           .complete_nonces(nonces, ec::Arena(scratch)));
  WipeStackTo(KernelStackBytes(nonces.curve()));
}

size_t Backend::Sign(const PrivateKey& key, absl::Span<const Digest> digests,
                     Slots nonces, absl::Span<Signature> signatures) const {
  const Curve& curve = key.curve();
  const size_t count = digests.size();
  Require(curve.signs() && nonces.curve() == curve && nonces.size() == count &&
          signatures.size() == count);
  if (count == 0) return 0;
  // So little is left to do that a few items would not pay for wiping a vector
  // kernel's deeper stack.
  const Kernels& wide = KernelsFor(curve, count);
  const Kernels& kernels =
      count < wide.least_to_sign ? KernelsFor(curve, 1) : wide;
  const size_t failures =
      kernels.compute_s(key.ExposeSecret().data(), digests, nonces, signatures);
  nonces.Wipe();
  WipeStackTo(curve.words() * (kernels.lanes > 1 ? 6 << 10 : 1 << 10));
  return failures;
}

std::optional<PublicKey> Backend::MultiplyGenerator(
    const Curve& curve, const uint64_t* scalar) const {
  alignas(ec::Arena::kAlignment) uint8_t scratch[24 << 10];
  ec::PointJob job = {.scalar = scalar};
  Wipe(scratch,
       KernelsFor(curve, 1).multiply_generator({&job, 1}, ec::Arena(scratch)));
  WipeStackTo(KernelStackBytes(curve));
  job = Declassify(job);
  if (job.x == Number{} && job.y == Number{}) return std::nullopt;
  uint8_t point[kMaxPointBytes];
  return PublicKey::Parse(curve, {point, curve.WritePoint(job.x, job.y, point)},
                          *this);
}

void Backend::HashEachVartime(const Curve& curve,
                              absl::Span<const HashJob> jobs) const {
  if (const auto in_lanes = KernelsFor(curve, jobs.size()).hash_each_vartime) {
    return in_lanes(jobs);
  }
  for (const auto& [message, digest] : jobs) {
    *digest = Digest::OfMessage(curve, Hash::kSha256, message);
  }
}

void Backend::BuildTablesVartime(absl::Span<const PublicKey* const> keys,
                                 absl::Span<const KeyTable> tables,
                                 VerifyWorkspace& workspace) const {
  Require(keys.size() == tables.size());
  std::vector<ec::TableJob>& jobs = workspace.memory_->table_jobs;
  size_t built = 0;
  for (const auto& [wide, narrow, least_group] : kernels_) {
    if (built == keys.size()) break;
    const Curve& curve = *wide->curve;
    if (!curve.has_tables()) continue;
    for (int width = KeyTable::kSmall; width <= kMaxTableWidth; ++width) {
      jobs.clear();
      for (size_t i = 0; i < keys.size(); ++i) {
        if (tables[i].width != width || keys[i]->curve() != curve) continue;
        jobs.push_back({keys[i]->words(), tables[i]});
      }
      const size_t most =
          width == KeyTable::kSmall ? kMaxSmallTableJobs : wide->lanes;
      for (size_t first = 0; first < jobs.size(); first += most) {
        wide->build_tables_vartime(absl::MakeSpan(jobs).subspan(first, most),
                                   workspace.memory_->ArenaFor(curve));
      }
      built += jobs.size();
    }
  }
  Require(built == keys.size());
}

void VerifyWorkspace::Memory::VerifyJobsVartime(
    const Backend::CurveKernels& kernels) {
  const Kernels& wide = *kernels.wide;
  const Kernels& narrow = *kernels.narrow;
  const ec::Arena arena = ArenaFor(*wide.curve);
  const size_t stride = 2 * wide.curve->words();
  scalars.resize(std::max(scalars.size(), jobs.size() * stride));
  for (size_t i = 0; i < jobs.size(); ++i) {
    jobs[i].scalars = &scalars[i * stride];
    by_width[jobs[i].table ? jobs[i].table->width : 0].push_back(&jobs[i]);
  }
  (jobs.size() >= kernels.least_group ? wide : narrow)
      .compute_scalars_vartime(absl::MakeSpan(jobs), arena);

  // A group with small tables costs a third of one without.
  std::vector<VerifyJob*>& untabled = by_width[0];
  std::vector<VerifyJob*>& small = by_width[KeyTable::kSmall];
  if (small.size() % wide.lanes == 1 && wide.lanes > 4 &&
      kernels.least_group > 3) {
    small.back()->table = nullptr;
    untabled.push_back(small.back());
    small.pop_back();
  }
  const size_t over = untabled.size() % wide.lanes;
  if (over > 0 && over < kernels.least_group) {
    narrow.verify_vartime(absl::MakeSpan(untabled).last(over), arena);
    untabled.resize(untabled.size() - over);
  }
  for (std::vector<VerifyJob*>& alike : by_width) {
    if (!alike.empty()) wide.verify_vartime(alike, arena);
    alike.clear();
  }
  jobs.clear();
}

void Backend::VerifyVartime(absl::Span<const VerifyItem> items,
                            absl::Span<const KeyTable* const> tables,
                            absl::Span<bool> valid,
                            VerifyWorkspace& workspace) const {
  Require(items.size() == valid.size() &&
          (tables.empty() || items.size() == tables.size()));
  VerifyWorkspace::Memory& memory = *workspace.memory_;
  if (items.empty()) return;
  // A pass for each curve. The first finds the others.
  absl::InlinedVector<const Curve*, 4> curves = {&items[0].key->curve()};
  for (size_t pass = 0; pass < curves.size(); ++pass) {
    const Curve& curve = *curves[pass];
    Require(curve.signs());
    const CurveKernels kernels = KernelsOf(curve);
    for (size_t i = 0; i < items.size(); ++i) {
      const auto& [key, digest, signature] = items[i];
      if (key->curve() != curve) {
        if (std::ranges::count(curves, &key->curve()) == 0)
          curves.push_back(&key->curve());
        continue;
      }
      valid[i] = false;
      // An s of zero would spoil the inversion that the others share.
      if (!signature.InRange(curve)) continue;
      memory.jobs.push_back({.digest = &digest.value,
                             .signature = &signature,
                             .key = key->words(),
                             .table = tables.empty() ? nullptr : tables[i],
                             .valid = &valid[i]});
      if (memory.jobs.size() == kMaxVerifyJobs) {
        memory.VerifyJobsVartime(kernels);
      }
    }
    if (!memory.jobs.empty()) memory.VerifyJobsVartime(kernels);
  }
}

}  // namespace siglane
