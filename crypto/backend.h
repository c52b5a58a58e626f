// ECDSA on P-256 in batches, on one of the arithmetic back ends.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "crypto/ec/types.h"
#include "crypto/hash.h"
#include "crypto/keys/private_key.h"
#include "crypto/keys/public_key.h"
#include "crypto/signature.h"

namespace siglane {

namespace p256 {
struct Kernels;
}

using Nonce = ec::Nonce<Int256>;
using TableBlock = ec::TableBlock<Int256>;
using KeyTable = ec::Table<Int256, 256>;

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

// Immutable, and shared by any number of threads.
class Backend {
 public:
  // "portable", "adx", "ifma", or "auto" for the fastest that this CPU runs.
  // The back end has passed its self-test, and lives as long as the process.
  // FAILED_PRECONDITION if the CPU lacks it; INVALID_ARGUMENT for other names.
  static absl::StatusOr<const Backend*> Select(std::string_view name = "auto");

  // The names of the back ends that this CPU runs, slowest first.
  static std::vector<std::string_view> Supported();

  // `wide` does the bulk of a batch; `narrow`, which has one lane, does an
  // item that would be alone in wide's lanes.
  Backend(std::string_view name, const p256::Kernels& wide,
          const p256::Kernels& narrow)
      : name_(name), wide_(wide), narrow_(narrow) {}

  std::string_view name() const { return name_; }
  size_t lanes() const;
  // The batch size beyond which an item gets no cheaper. Longer work is best
  // cut into slices of this size.
  size_t slice_size() const { return lanes() > 1 ? 512 : 128; }

  // Bounds on the scratch memory of CompleteNonces. More is faster.
  static constexpr size_t kMinNonceScratch = size_t{64} << 10;
  static constexpr size_t kMaxNonceScratch = size_t{448} << 10;

  // Given each nonce's k in [1, n - 1], computes 1/k and r. If k*G is not on
  // the curve, r is zero and the nonce will not sign. `scratch` is secret
  // memory aligned to 64 bytes, and is left wiped.
  void CompleteNonces(absl::Span<Nonce> nonces,
                      absl::Span<uint8_t> scratch) const;

  // Signs each digest with its nonce, and wipes the nonces. Where a nonce was
  // spent or damaged, or gave s = 0, the signature is all zeros, and the digest
  // needs another. Returns the number of those.
  [[nodiscard]] size_t Sign(const PrivateKey& key,
                            absl::Span<const Digest> digests,
                            absl::Span<Nonce> nonces,
                            absl::Span<Signature> signatures) const;

  // scalar*G, for a secret scalar in [1, n - 1]. Nothing after a fault.
  std::optional<PublicKey> MultiplyGenerator(const Int256& scalar) const;

  static constexpr int kMinTableWidth = 4;
  static constexpr int kMaxTableWidth = 13;

  // Fills each key's table, whose width and blocks are set. Only this back end
  // can read the result.
  void BuildTablesVartime(absl::Span<const PublicKey* const> keys,
                          absl::Span<const KeyTable> tables,
                          VerifyWorkspace& workspace) const;

  // `tables` is empty, or has for each item its key's table or null.
  void VerifyVartime(absl::Span<const VerifyItem> items,
                     absl::Span<const KeyTable* const> tables,
                     absl::Span<bool> valid, VerifyWorkspace& workspace) const;

  // The kernels that take a batch of this size.
  const p256::Kernels& KernelsFor(size_t items) const {
    return items > 1 ? wide_ : narrow_;
  }

 private:
  std::string_view name_;
  const p256::Kernels& wide_;
  const p256::Kernels& narrow_;
};

}  // namespace siglane
