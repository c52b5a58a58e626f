#include "crypto/backends/self_test.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "crypto/agreement.h"
#include "crypto/backends/kernels.h"
#include "crypto/huge_pages.h"

namespace siglane {
namespace {

Int256 FromHex(const char* hex) {
  return Int256::FromBigEndian(AsBytes(absl::HexStringToBytes(hex)).data());
}

// RFC 6979, appendix A.2.5: SHA-256 of "sample". The key is a published one.
struct Example {
  Int256 secret = FromHex(
      "c9afa9d845ba75166b5c215767b1d6934e50c3db36e89b127b8a622b120f6721");
  Int256 x = FromHex(
      "60fed4ba255a9d31c961eb74c6356d68c049b8923b61fa6ce669622e60f29fb6");
  Int256 y = FromHex(
      "7903fe1008b8bc99a41ae9e95628bc64f2f1b20c2d7e9f5177a3c294d4462299");
  Int256 k = FromHex(
      "a6e3c57dd01abe90086538398355dd4c3b17aa873382b0f24d6129493d8aad60");
  Signature signature = {
      FromHex(
          "efd48b2aacb6a8fd1140dd9cd45e81d69d2c877b56aaf991c34d0ea84eaf3716"),
      FromHex(
          "f7cb1c942d657c41d436c7a1b6e29f65f3e900dbb9aff4064dc4ab2f843acda8")};
  Digest digest = Digest::OfMessage(Hash::kSha256, AsBytes("sample"));
};

// One item takes the short paths. The larger size fills three groups of eight,
// which is enough for affine additions, and leaves one item over.
constexpr size_t kSizes[] = {1, 25};
constexpr size_t kMostItems = 25;

bool Signs(const Backend& backend, const Example& example, size_t size) {
  const HugePages scratch = HugePages::Require(Backend::kMaxNonceScratch);
  std::vector<Nonce> nonces(size);
  for (Nonce& nonce : nonces) nonce.k = example.k;
  backend.CompleteNonces(absl::MakeSpan(nonces), scratch.bytes());

  const std::vector<Digest> digests(size, example.digest);
  std::vector<Signature> signatures(size);
  backend.KernelsFor(size).compute_s(example.secret, digests, nonces,
                                     absl::MakeSpan(signatures));
  for (size_t i = 0; i < size; ++i) {
    if (Signature{nonces[i].r, signatures[i].s} != example.signature)
      return false;
  }
  return true;
}

// Every other item is forged: first the even ones, then the odd.
bool Verifies(const Backend& backend, const Example& example,
              const PublicKey& key, const KeyTable* table, size_t size,
              VerifyWorkspace& workspace) {
  for (const size_t forged : {0, 1}) {
    std::vector<VerifyItem> items(size,
                                  {&key, example.digest, example.signature});
    for (size_t i = forged; i < size; i += 2)
      items[i].digest.value.word[0] ^= 1;
    std::array<bool, kMostItems> valid;
    backend.VerifyVartime(items, std::vector(size, table), {valid.data(), size},
                          workspace);
    for (size_t i = 0; i < size; ++i) {
      if (valid[i] != (i % 2 != forged)) return false;
    }
  }
  return true;
}

// Our scalar as a number, and then as they are sent: its public key, the
// peer's, and their secret.
struct Exchange {
  Curve curve;
  const char* scalar;
  const char* share;
  const char* peer;
  const char* secret;
};

// RFC 5903, section 8.1, and RFC 7748, section 6.1.
constexpr Exchange kExchanges[] = {
    {Curve::kP256,
     "c88f01f510d9ac3f70a292daa2316de544e9aab8afe84049c62a9c57862d1433",
     "04dad0b65394221cf9b051e1feca5787d098dfe637fc90b9ef945d0c3772581180"
     "5271a0461cdb8252d61f1c456fa3e59ab1f45b33accf5f58389e0577b8990bb3",
     "04d12dfb5289c8d4f81208b70270398c342296970a0bccb74c736fc7554494bf63"
     "56fbf3ca366cc23e8157854c13c58d6aac23f046ada30f8353e74f33039872ab",
     "d6840f6b42f6edafd13116e0e12565202fef8e9ece7dce03812464d04b9442de"},
    {Curve::kX25519,
     "2a2cb91da5fb77b12a99c0eb872f4cdf4566b25172c1163c7da518730a6d0777",
     "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a",
     "de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f",
     "4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742"}};

bool Agrees(const Backend& backend, const Exchange& exchange, size_t size) {
  const HugePages scratch = HugePages::Require(Backend::kMaxNonceScratch);
  std::vector<KeyPair> pairs(size);
  for (KeyPair& pair : pairs) pair.scalar = FromHex(exchange.scalar);
  CompleteKeyPairs(backend, exchange.curve, absl::MakeSpan(pairs),
                   scratch.bytes());

  const std::string peer = absl::HexStringToBytes(exchange.peer);
  std::vector<Derivation> results(size);
  return Derive(backend, exchange.curve, absl::MakeSpan(pairs),
                std::vector(size, AsBytes(peer)), absl::MakeSpan(results),
                scratch.bytes()) == 0 &&
         std::ranges::all_of(results, [&](const Derivation& result) {
           return AsChars(result.share()) ==
                      absl::HexStringToBytes(exchange.share) &&
                  AsChars(result.secret) ==
                      absl::HexStringToBytes(exchange.secret);
         });
}

}  // namespace

absl::Status SelfTest(const Backend& backend) {
  const auto failure = [&](const char* step) {
    return absl::InternalError(
        absl::StrCat("the ", std::string(backend.name()),
                     " back end failed its self-test of ", step));
  };
  const Example example;
  const std::optional<PublicKey> key =
      backend.MultiplyGenerator(example.secret);
  if (!key || key->x() != example.x || key->y() != example.y) {
    return failure("key derivation");
  }

  VerifyWorkspace workspace;
  static_assert(KeyTable::Blocks(Backend::kMinTableWidth) == 1);
  const auto block = std::make_unique<TableBlock>();
  TableBlock* const blocks[] = {block.get()};
  const KeyTable table = {Backend::kMinTableWidth, blocks};
  backend.BuildTablesVartime({&*key}, {table}, workspace);

  for (const size_t size : kSizes) {
    if (!Signs(backend, example, size)) return failure("signing");
    for (const Exchange& exchange : kExchanges) {
      if (!Agrees(backend, exchange, size)) return failure("key agreement");
    }
    if (!Verifies(backend, example, *key, nullptr, size, workspace)) {
      return failure("verifying without a table");
    }
    if (!Verifies(backend, example, *key, &table, size, workspace)) {
      return failure("verifying with a table");
    }
  }
  return absl::OkStatus();
}

}  // namespace siglane
