// Signatures in batches, on one of the arithmetic back ends.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "crypto/ec/types.h"
#include "crypto/hash.h"
#include "crypto/keys/private_key.h"
#include "crypto/keys/public_key.h"
#include "crypto/secret/slots.h"
#include "crypto/signature.h"

namespace siglane {

struct Kernels;

using ec::TableBlock;
using KeyTable = ec::Table;

struct VerifyItem {
  const PublicKey* key;
  Digest digest;
  Signature signature;
};

// One thread's working memory for verifying and building tables.
class VerifyWorkspace {
 public:
  VerifyWorkspace();
  ~VerifyWorkspace();

 private:
  friend class Backend;
  struct Memory;
  std::unique_ptr<Memory> memory_;
};

// Immutable, and shared by any number of threads. Giving it a key of a curve
// that it lacks, or that cannot do what is asked, ends the process.
class Backend {
 public:
  // A name in backends/table.h, or "auto" for the fastest that this CPU runs.
  // The back end has passed its self-test on P-256 and X25519, and lives as
  // long as the process. FAILED_PRECONDITION if the CPU lacks it;
  // INVALID_ARGUMENT for other names.
  static absl::StatusOr<const Backend*> Select(std::string_view name = "auto");

  // The names of the back ends that this CPU runs, slowest first.
  static std::vector<std::string_view> Supported();

  // Not self-tested, for checking a point where speed does not matter.
  static const Backend& Portable();

  // `wide` does the bulk of a batch; `narrow`, which has one lane, does
  // items that are too few to pay for a group of wide's lanes.
  struct CurveKernels {
    const Kernels* wide;
    const Kernels* narrow;
    size_t least_group = 2;  // The fewest that do pay.
  };
  Backend(std::string_view name, std::vector<CurveKernels> kernels);

  // The verdict of the curve's self-test, which runs at the first call. That
  // also builds the generator's tables, which may take a tenth of a second.
  absl::Status SelfTestOnce(const Curve& curve) const;

  std::string_view name() const { return name_; }
  // Those that it was given kernels for. It has the binary curves too.
  std::vector<const Curve*> curves() const;
  size_t lanes() const;
  // The batch size beyond which an item gets no cheaper. Longer work is best
  // cut into slices of this size.
  size_t slice_size() const { return std::max<size_t>(128, 64 * lanes()); }

  // Bounds on the scratch memory of CompleteNonces. More is faster.
  static constexpr size_t kMinNonceScratch = size_t{64} << 10;
  static constexpr size_t kMaxNonceScratch = size_t{448} << 10;

  // Given each nonce's k in [1, n - 1], computes 1/k and r. If k*G is not on
  // the curve, r is zero and the nonce will not sign. `scratch` is secret
  // memory aligned to 64 bytes, and is left wiped.
  void CompleteNonces(Slots nonces, absl::Span<uint8_t> scratch) const;

  // Signs each digest with its nonce, and wipes the nonces. Where a nonce was
  // spent or damaged, or gave s = 0, the signature is all zeros, and the digest
  // needs another. Returns the number of those.
  [[nodiscard]] size_t Sign(const PrivateKey& key,
                            absl::Span<const Digest> digests, Slots nonces,
                            absl::Span<Signature> signatures) const;

  // scalar*G, for a secret that Curve::IsScalar accepts. Nothing after a fault.
  std::optional<PublicKey> MultiplyGenerator(const Curve& curve,
                                             const uint64_t* scalar) const;

  // As Digest::OfMessage with SHA-256, for each job.
  void HashEachVartime(const Curve& curve,
                       absl::Span<const HashJob> jobs) const;

  // Beside KeyTable::kSmall.
  static constexpr int kMinTableWidth = 4;
  static constexpr int kMaxTableWidth = 13;

  // Fills each key's table, whose width and blocks are set. Only this back end
  // can read the result.
  void BuildTablesVartime(absl::Span<const PublicKey* const> keys,
                          absl::Span<const KeyTable> tables,
                          VerifyWorkspace& workspace) const;

  // The keys may be of any curves. `tables` is empty, or has for each item its
  // key's table or null.
  void VerifyVartime(absl::Span<const VerifyItem> items,
                     absl::Span<const KeyTable* const> tables,
                     absl::Span<bool> valid, VerifyWorkspace& workspace) const;

  // The kernels that take a batch of this size, with this much scratch memory.
  const Kernels& KernelsFor(const Curve& curve, size_t items,
                            size_t scratch = kMaxNonceScratch) const;

 private:
  struct SelfTests;

  CurveKernels KernelsOf(const Curve& curve) const;

  std::string_view name_;
  std::vector<CurveKernels> kernels_;
  std::shared_ptr<SelfTests> self_tests_;
};

}  // namespace siglane
