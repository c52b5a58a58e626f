#include "crypto/backend.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "crypto/backends/kernels.h"
#include "crypto/curves/p256.h"
#include "crypto/huge_pages.h"
#include "crypto/secret/secret_memory.h"

namespace siglane {
namespace {

using p256::VerifyJob;

constexpr const Int256& kOrder = p256::Order::kValue;

// A mismatch would sign or judge the wrong items, so it is never let pass.
void RequireEqualSizes(size_t a, size_t b) {
  if (a != b) std::abort();
}

}  // namespace

struct VerifyWorkspace::Memory {
  ec::Arena arena() const { return ec::Arena(pages.bytes()); }

  HugePages pages = HugePages::Require(p256::kPublicArenaBytes);
  std::vector<VerifyJob> jobs;
  // By the width of the key's table; 0 for none.
  std::array<std::vector<VerifyJob*>, Backend::kMaxTableWidth + 1> by_width;
  std::vector<p256::TableJob> table_jobs;
};

VerifyWorkspace::VerifyWorkspace() : memory_(std::make_unique<Memory>()) {}
VerifyWorkspace::~VerifyWorkspace() = default;

size_t Backend::lanes() const { return wide_.lanes; }

void Backend::CompleteNonces(absl::Span<Nonce> nonces,
                             absl::Span<uint8_t> scratch) const {
  if (nonces.empty()) return;
  Wipe(scratch.data(),
       KernelsFor(nonces.size()).complete_nonces(nonces, ec::Arena(scratch)));
  WipeStack();
}

size_t Backend::Sign(const PrivateKey& key, absl::Span<const Digest> digests,
                     absl::Span<Nonce> nonces,
                     absl::Span<Signature> signatures) const {
  RequireEqualSizes(digests.size(), nonces.size());
  RequireEqualSizes(digests.size(), signatures.size());
  if (digests.empty()) return 0;
  const Int256& secret = key.ExposeSecret();
  // So little is left to do that a part of a group would not pay for wiping
  // the vector kernel's deeper stack.
  const p256::Kernels& kernels = digests.size() < lanes() ? narrow_ : wide_;
  kernels.compute_s(secret, digests, nonces, signatures);

  // With a key that fork has wiped, s = e/k would give away k.
  const uint64_t key_lost = MaskIfZero(secret);
  size_t failures = 0;
  for (size_t i = 0; i < digests.size(); ++i) {
    Signature& signature = signatures[i];
    // The digest is fixed now, so r and s become public.
    if (Declassify(MaskIfZero(signature.s) | key_lost) != 0) {
      signature = {};
      ++failures;
    } else {
      signature.r = nonces[i].r;
      DeclassifyBytes(&signature, sizeof(signature));
    }
  }
  Wipe(nonces.data(), nonces.size() * sizeof(Nonce));
  WipeStackTo(kernels.lanes > 1 ? 24 << 10 : 4 << 10);
  return failures;
}

std::optional<PublicKey> Backend::MultiplyGenerator(
    const Int256& scalar) const {
  alignas(ec::Arena::kAlignment) uint8_t scratch[8192];
  p256::PointJob job = {.scalar = &scalar};
  Wipe(scratch, narrow_.multiply_generator({&job, 1}, ec::Arena(scratch)));
  WipeStack();
  const p256::PointJob point = Declassify(job);
  std::array<uint8_t, 65> encoded = {4};
  point.x.ToBigEndian(&encoded[1]);
  point.y.ToBigEndian(&encoded[33]);
  return PublicKey::Parse(encoded, *this);
}

void Backend::BuildTablesVartime(absl::Span<const PublicKey* const> keys,
                                 absl::Span<const KeyTable> tables,
                                 VerifyWorkspace& workspace) const {
  RequireEqualSizes(keys.size(), tables.size());
  std::vector<p256::TableJob>& jobs = workspace.memory_->table_jobs;
  for (int width = kMinTableWidth; width <= kMaxTableWidth; ++width) {
    jobs.clear();
    for (size_t i = 0; i < keys.size(); ++i) {
      if (tables[i].width != width) continue;
      jobs.push_back({&keys[i]->x(), &keys[i]->y(), tables[i]});
    }
    for (size_t first = 0; first < jobs.size(); first += lanes()) {
      wide_.build_tables_vartime(absl::MakeSpan(jobs).subspan(first, lanes()),
                                 workspace.memory_->arena());
    }
  }
}

void Backend::VerifyVartime(absl::Span<const VerifyItem> items,
                            absl::Span<const KeyTable* const> tables,
                            absl::Span<bool> valid,
                            VerifyWorkspace& workspace) const {
  RequireEqualSizes(items.size(), valid.size());
  if (!tables.empty()) RequireEqualSizes(items.size(), tables.size());
  VerifyWorkspace::Memory& memory = *workspace.memory_;

  for (size_t first = 0; first < items.size(); first += p256::kMaxVerifyJobs) {
    const size_t end = std::min(items.size(), first + p256::kMaxVerifyJobs);
    memory.jobs.clear();
    for (size_t i = first; i < end; ++i) {
      const auto& [key, digest, signature] = items[i];
      valid[i] = false;
      // An s of zero would spoil the inversion that the others share.
      if (!signature.InRange()) continue;
      memory.jobs.push_back({.u1 = ReduceOnce(digest.value, kOrder),
                             .u2 = signature.s,
                             .r = signature.r,
                             .key_x = &key->x(),
                             .key_y = &key->y(),
                             .table = tables.empty() ? nullptr : tables[i],
                             .valid = &valid[i]});
    }
    if (memory.jobs.empty()) continue;
    KernelsFor(memory.jobs.size())
        .compute_scalars_vartime(absl::MakeSpan(memory.jobs), memory.arena());

    for (VerifyJob& job : memory.jobs) {
      memory.by_width[job.table ? job.table->width : 0].push_back(&job);
    }
    std::vector<VerifyJob*>& untabled = memory.by_width[0];
    if (untabled.size() % lanes() == 1) {
      narrow_.verify_vartime({&untabled.back(), 1}, memory.arena());
      untabled.pop_back();
    }
    for (std::vector<VerifyJob*>& jobs : memory.by_width) {
      if (!jobs.empty()) wide_.verify_vartime(jobs, memory.arena());
      jobs.clear();
    }
  }
}

}  // namespace siglane
