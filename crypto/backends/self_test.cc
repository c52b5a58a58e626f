#include "crypto/backends/self_test.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "crypto/agreement.h"
#include "crypto/backends/kernels.h"
#include "crypto/huge_pages.h"

namespace siglane {
namespace {

// One item takes the short paths. The larger size fills three groups of eight,
// which is enough for affine additions, and leaves one item over.
constexpr size_t kMostItems = 25;
constexpr size_t kSizes[] = {1, kMostItems};

class CurveTest {
 public:
  CurveTest(const Backend& backend, const Curve& curve)
      : backend_(backend), curve_(curve), example_(curve.example) {}

  // The step that gives a wrong answer, or null.
  const char* Failure() {
    const std::optional<PublicKey> key =
        backend_.MultiplyGenerator(curve_, example_.secret.word);
    if (!key || key->x() != example_.x || key->y() != example_.y) {
      return "key derivation";
    }
    for (const size_t size : kSizes) {
      if (curve_.signs() && !Signs(size)) return "signing";
      if (curve_.agrees() && !Agrees(*key, size)) return "key agreement";
    }
    if (!curve_.signs()) return nullptr;

    std::vector<TableBlock> memory(
        KeyTable::Blocks(curve_, Backend::kMinTableWidth));
    std::vector<TableBlock*> blocks;
    blocks.reserve(memory.size());
    for (TableBlock& block : memory) blocks.push_back(&block);
    for (const int width : {0, Backend::kMinTableWidth, KeyTable::kSmall}) {
      if (width != 0 && !curve_.has_tables()) break;
      const KeyTable table = {width, blocks.data()};
      if (width != 0) backend_.BuildTablesVartime({&*key}, {table}, workspace_);
      for (const size_t size : kSizes) {
        if (Verifies(*key, width != 0 ? &table : nullptr, size)) continue;
        return width != 0 ? "verifying with a table"
                          : "verifying without a table";
      }
    }
    return nullptr;
  }

 private:
  Slots SlotsOf(const Number& scalar, size_t size) {
    const Slots slots = Slots(curve_, slots_.bytes()).Take(size);
    for (size_t i = 0; i < size; ++i) scalar.ToWords(slots.At(i));
    return slots;
  }

  bool Signs(size_t size) {
    const Slots nonces = SlotsOf(example_.k, size);
    backend_.CompleteNonces(nonces, scratch_.bytes());
    std::vector<Signature> signatures(size);
    backend_.KernelsFor(curve_, size)
        .compute_s(example_.secret.word, std::vector(size, digest_), nonces,
                   absl::MakeSpan(signatures));
    return signatures == std::vector(size, signature_);
  }

  // Every other item is forged: first the even ones, then the odd.
  bool Verifies(const PublicKey& key, const KeyTable* table, size_t size) {
    for (const size_t forged : {0, 1}) {
      std::vector<VerifyItem> items(size, {&key, digest_, signature_});
      for (size_t i = forged; i < size; i += 2)
        items[i].digest.value.word[0] ^= 1;
      std::array<bool, kMostItems> valid;
      backend_.VerifyVartime(items, std::vector(size, table),
                             {valid.data(), size}, workspace_);
      for (size_t i = 0; i < size; ++i) {
        if (valid[i] != (i % 2 != forged)) return false;
      }
    }
    return true;
  }

  bool Agrees(const PublicKey& key, size_t size) {
    const Slots pairs = SlotsOf(example_.secret, size);
    CompleteKeyPairs(backend_, pairs, scratch_.bytes());
    const Bytes share = key.Point();
    std::vector<Derivation> results(size);
    return Derive(backend_, pairs, std::vector<ByteView>(size, share),
                  absl::MakeSpan(results), scratch_.bytes()) == 0 &&
           std::ranges::all_of(results, [&](const Derivation& result) {
             return result.share() == ByteView(share) &&
                    curve_.Read(result.secret_bytes) == example_.agreed;
           });
  }

  const Backend& backend_;
  const Curve& curve_;
  const Curve::Example& example_;
  const Digest digest_ =
      Digest::OfMessage(curve_, Hash::kSha256, AsBytes("sample"));
  const Signature signature_ = {example_.r, example_.s};
  const HugePages slots_ =
      HugePages::Require(kMostItems * Slots::BytesEach(curve_));
  const HugePages scratch_ = HugePages::Require(Backend::kMaxNonceScratch);
  VerifyWorkspace workspace_;
};

}  // namespace

absl::Status SelfTest(const Backend& backend, const Curve& curve) {
  if (curve.sm2 && !HasSm3()) {
    return absl::FailedPreconditionError(
        "SM2 needs SM3, which this system's OpenSSL lacks");
  }
  const char* step = CurveTest(backend, curve).Failure();
  if (step == nullptr) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("on ", curve.name, ", the ", std::string(backend.name()),
                   " back end failed its self-test of ", step));
}

}  // namespace siglane
