#include "tests/crypto/oracle.h"

#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/obj_mac.h>

#include <cstdlib>
#include <memory>
#include <stdexcept>

#include "absl/strings/escaping.h"
#include "tests/support/openssl_key.h"

namespace siglane {

std::ostream& operator<<(std::ostream& out, const Int256& a) {
  return out << absl::BytesToHexString(test::BytesOf(a));
}

std::ostream& operator<<(std::ostream& out, const Signature& signature) {
  return out << "(" << signature.r << ", " << signature.s << ")";
}

}  // namespace siglane

namespace siglane::test {
namespace {

using Big = std::unique_ptr<BIGNUM, decltype(&BN_free)>;
using Point = std::unique_ptr<EC_POINT, decltype(&EC_POINT_free)>;

void Require(bool ok) {
  if (!ok) throw std::runtime_error("OpenSSL refused an operation");
}

BN_CTX* Context() {
  thread_local const std::unique_ptr<BN_CTX, decltype(&BN_CTX_free)> kContext(
      BN_CTX_new(), BN_CTX_free);
  return kContext.get();
}

Big ToBig(const Int256& a) {
  return {BN_bin2bn(AsBytes(BytesOf(a)).data(), 32, nullptr), BN_free};
}

Int256 FromBig(const Big& a) {
  uint8_t bytes[32];
  Require(BN_bn2binpad(a.get(), bytes, 32) == 32);
  return Int256::FromBigEndian(bytes);
}

Int256 Apply(decltype(&BN_mod_add) op, const Int256& a, const Int256& b,
             const Int256& m) {
  const Big result = ToBig({});
  Require(op(result.get(), ToBig(a).get(), ToBig(b).get(), ToBig(m).get(),
             Context()) == 1);
  return FromBig(result);
}

}  // namespace

Int256 FromHex(std::string_view hex) {
  const std::string padded = std::string(64 - hex.size(), '0').append(hex);
  return Int256::FromBigEndian(AsBytes(absl::HexStringToBytes(padded)).data());
}

std::string BytesOf(const Int256& a) {
  uint8_t bytes[32];
  a.ToBigEndian(bytes);
  return std::string(AsChars(bytes));
}

Int256 Modulo::Add(const Int256& a, const Int256& b) const {
  return Apply(BN_mod_add, a, b, modulus);
}

Int256 Modulo::Subtract(const Int256& a, const Int256& b) const {
  return Apply(BN_mod_sub, a, b, modulus);
}

Int256 Modulo::Multiply(const Int256& a, const Int256& b) const {
  return Apply(BN_mod_mul, a, b, modulus);
}

Int256 Modulo::Divide(const Int256& a, const Int256& b) const {
  const Big inverse = ToBig({});
  Require(BN_mod_inverse(inverse.get(), ToBig(b).get(), ToBig(modulus).get(),
                         Context()) != nullptr);
  return Multiply(a, FromBig(inverse));
}

Int256 Modulo::Of(int64_t small, int shift) const {
  const Big value = ToBig({{static_cast<uint64_t>(std::abs(small))}});
  Require(BN_mod_lshift(value.get(), value.get(), shift, ToBig(modulus).get(),
                        Context()) == 1);
  return small < 0 ? Subtract({}, FromBig(value)) : FromBig(value);
}

Int256 Modulo::Random(std::mt19937_64& random) const {
  return Add({{random(), random(), random(), random()}}, {});
}

Int256 Modulo::Lumpy(std::mt19937_64& random) const {
  Int256 value = {};
  uint64_t bit = random() & 1;
  for (int i = 0; i < 256; ++i) {
    if (random() % 40 == 0) bit ^= 1;
    value.word[i / 64] |= bit << i % 64;
  }
  return Add(value, {});
}

std::vector<Int256> Modulo::Edges() const {
  std::vector<Int256> centres = {{}, Divide(Of(1), Of(2)), p256::Order::kValue};
  for (const int bits :
       {32, 52, 64, 96, 104, 128, 156, 192, 208, 224, 255, 256}) {
    centres.push_back(Of(1, bits));
    centres.push_back(Of(-1, bits));
  }
  std::vector<Int256> edges;
  for (const Int256& centre : centres) {
    for (const int offset : {-1, 0, 1})
      edges.push_back(Add(centre, Of(offset)));
  }
  return edges;
}

std::optional<PublicKey> Combine(const Int256& a, const Int256& b,
                                 const PublicKey* point) {
  static const EC_GROUP* const kGroup =
      EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1);
  const Point base(point ? EC_POINT_new(kGroup) : nullptr, EC_POINT_free);
  const Point sum(EC_POINT_new(kGroup), EC_POINT_free);
  Require(!point ||
          EC_POINT_oct2point(kGroup, base.get(), point->Point().data(), 65,
                             Context()) == 1);
  Require(EC_POINT_mul(kGroup, sum.get(), ToBig(a).get(), base.get(),
                       point ? ToBig(b).get() : nullptr, Context()) == 1);
  if (EC_POINT_is_at_infinity(kGroup, sum.get()) == 1) return std::nullopt;
  uint8_t bytes[65];
  Require(EC_POINT_point2oct(kGroup, sum.get(), POINT_CONVERSION_UNCOMPRESSED,
                             bytes, 65, Context()) == 65);
  std::optional<PublicKey> key = PublicKey::Parse(bytes);
  Require(key.has_value());
  return key;
}

std::optional<std::string> OpenSslX25519(const Int256& scalar,
                                         std::string_view u) {
  uint8_t bytes[Int256::kBytes];
  scalar.ToLittleEndian(bytes);
  using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
  const Key ours(EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nullptr, bytes,
                                              sizeof(bytes)),
                 EVP_PKEY_free);
  const Key peer(EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr,
                                             AsBytes(u).data(), u.size()),
                 EVP_PKEY_free);
  EVP_PKEY_CTX* context = EVP_PKEY_CTX_new(ours.get(), nullptr);
  uint8_t secret[32];
  size_t size = sizeof(secret);
  const bool derived = peer && EVP_PKEY_derive_init(context) == 1 &&
                       EVP_PKEY_derive_set_peer(context, peer.get()) == 1 &&
                       EVP_PKEY_derive(context, secret, &size) == 1;
  EVP_PKEY_CTX_free(context);
  if (!derived) return std::nullopt;
  return std::string(AsChars(secret));
}

Signature SignatureOf(const Int256& d, const Int256& k, const Digest& digest) {
  const Int256 r = kModN.Add(TimesG(k).x(), {});
  return {r, kModN.Divide(kModN.Add(digest.value, kModN.Multiply(r, d)), k)};
}

bool OpenSslAccepts(const VerifyItem& item) {
  return OpenSslKey::FromSpki(AsChars(item.key->Spki()))
      .VerifyDigest(BytesOf(item.digest.value), Encoded(item.signature));
}

std::string Encoded(const Signature& signature, Encoding encoding) {
  uint8_t bytes[kMaxSignatureSize];
  return std::string(AsChars({bytes, signature.Encode(encoding, bytes)}));
}

OwnedTable::OwnedTable(int width) : blocks_(KeyTable::Blocks(width)) {
  // Backwards, since nothing may assume that blocks are adjacent.
  for (size_t i = blocks_.size(); i-- > 0;) pointers_.push_back(&blocks_[i]);
  table_ = {width, pointers_.data()};
}

OwnedTable::OwnedTable(const Backend& backend, const PublicKey& key, int width)
    : OwnedTable(width) {
  thread_local VerifyWorkspace workspace;
  backend.BuildTablesVartime({&key}, {table_}, workspace);
}

}  // namespace siglane::test
