#include "tests/crypto/oracle.h"

#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/evp.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <stdexcept>

#include "absl/strings/escaping.h"
#include "crypto/key_file/openssl.h"
#include "tests/crypto/tested_backends.h"
#include "tests/support/openssl_key.h"

namespace siglane {

std::ostream& operator<<(std::ostream& out, const Number& a) {
  uint8_t bytes[sizeof(a)];
  a.ToBigEndian(bytes);
  const std::string hex = absl::BytesToHexString(std::string(AsChars(bytes)));
  return out << hex.substr(
             std::min(hex.find_first_not_of('0'), hex.size() - 1));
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

const EC_GROUP* GroupOf(const Curve& curve) {
  using Group = std::unique_ptr<EC_GROUP, decltype(&EC_GROUP_free)>;
  thread_local std::map<const Curve*, Group> groups;
  if (!groups.contains(&curve)) {
    groups.try_emplace(&curve,
                       EC_GROUP_new_by_curve_name(key_file::NidOf(curve)),
                       EC_GROUP_free);
  }
  return groups.at(&curve).get();
}

Big ToBig(const Number& a) {
  return {BN_lebin2bn(reinterpret_cast<const uint8_t*>(&a), sizeof(a), nullptr),
          BN_free};
}

Number FromBig(const Big& a) {
  Number value;
  Require(BN_bn2lebinpad(a.get(), reinterpret_cast<uint8_t*>(&value),
                         sizeof(value)) > 0);
  return value;
}

Number Apply(decltype(&BN_mod_add) op, const Number& a, const Number& b,
             const Number& m) {
  const Big result = ToBig({});
  Require(op(result.get(), ToBig(a).get(), ToBig(b).get(), ToBig(m).get(),
             Context()) == 1);
  return FromBig(result);
}

}  // namespace

Number Modulo::Add(const Number& a, const Number& b) const {
  return Apply(BN_mod_add, a, b, modulus);
}

Number Modulo::Subtract(const Number& a, const Number& b) const {
  return Apply(BN_mod_sub, a, b, modulus);
}

Number Modulo::Multiply(const Number& a, const Number& b) const {
  return Apply(BN_mod_mul, a, b, modulus);
}

Number Modulo::Divide(const Number& a, const Number& b) const {
  const Big inverse = ToBig({});
  Require(BN_mod_inverse(inverse.get(), ToBig(b).get(), ToBig(modulus).get(),
                         Context()) != nullptr);
  return Multiply(a, FromBig(inverse));
}

Number Modulo::Of(int64_t small, int shift) const {
  const Big value = ToBig({{static_cast<uint64_t>(std::abs(small))}});
  Require(BN_mod_lshift(value.get(), value.get(), shift, ToBig(modulus).get(),
                        Context()) == 1);
  return small < 0 ? Subtract({}, FromBig(value)) : FromBig(value);
}

Number Modulo::Random(std::mt19937_64& random) const {
  Number value = {};
  for (int i = 0; 64 * i < bits; ++i) value.word[i] = random();
  return Add(value, {});
}

Number Modulo::Lumpy(std::mt19937_64& random) const {
  Number value = {};
  uint64_t bit = random() & 1;
  for (int i = 0; i < bits; ++i) {
    if (random() % 40 == 0) bit ^= 1;
    value.word[i / 64] |= bit << i % 64;
  }
  return Add(value, {});
}

std::vector<Number> Modulo::Edges() const {
  std::vector<Number> centres = {{}, Divide(Of(1), Of(2)), kP256.n};
  for (int at = 1; at <= bits; ++at) {
    if (at % 32 != 0 && at % 52 != 0 && at < bits - 1) continue;
    centres.push_back(Of(1, at));
    centres.push_back(Of(-1, at));
  }
  std::vector<Number> edges;
  for (const Number& centre : centres) {
    for (const int offset : {-1, 0, 1})
      edges.push_back(Add(centre, Of(offset)));
  }
  return edges;
}

std::string Oracle::BytesOf(const Number& a) const {
  Bytes bytes(curve_.bytes());
  Require(BN_bn2binpad(ToBig(a).get(), bytes.data(), bytes.size()) > 0);
  return std::string(AsChars(bytes));
}

std::string Oracle::ScalarBytesOf(const Number& a) const {
  return BytesOf(a).substr(curve_.bytes() - curve_.scalar_bytes());
}

Number Oracle::AllOnes() const {
  Number ones = {};
  for (size_t i = 0; i < curve_.bits; ++i) ones.word[i / 64] |= 1UL << i % 64;
  return ones;
}

Number Oracle::XOffTheCurve() const {
  const key_file::ErrorMark mark;
  const Point point(EC_POINT_new(GroupOf(curve_)), EC_POINT_free);
  Number x = {};
  while (EC_POINT_set_compressed_coordinates(
             GroupOf(curve_), point.get(), ToBig(x).get(), 0, Context()) == 1) {
    ++x.word[0];
  }
  return x;
}

std::optional<PublicKey> Oracle::ParsePoint(std::string_view bytes) const {
  return PublicKey::Parse(curve_, AsBytes(bytes), *TestedBackend("portable"));
}

std::string Oracle::Encoded(const Signature& signature,
                            Encoding encoding) const {
  Bytes bytes(MaxSignatureSize(curve_));
  bytes.resize(signature.Encode(curve_, encoding, bytes.data()));
  return std::string(AsChars(bytes));
}

std::optional<PublicKey> Oracle::Combine(const Number& a, const Number& b,
                                         const PublicKey* point) const {
  const EC_GROUP* group = GroupOf(curve_);
  const Point base(point ? EC_POINT_new(group) : nullptr, EC_POINT_free);
  const Point sum(EC_POINT_new(group), EC_POINT_free);
  Bytes bytes = point ? point->Point() : Bytes(curve_.point_bytes());
  Require(!point || EC_POINT_oct2point(group, base.get(), bytes.data(),
                                       bytes.size(), Context()) == 1);
  Require(EC_POINT_mul(group, sum.get(), ToBig(a).get(), base.get(),
                       point ? ToBig(b).get() : nullptr, Context()) == 1);
  if (EC_POINT_is_at_infinity(group, sum.get()) == 1) return std::nullopt;
  Require(EC_POINT_point2oct(group, sum.get(), POINT_CONVERSION_UNCOMPRESSED,
                             bytes.data(), bytes.size(), Context()) != 0);
  std::optional<PublicKey> key = ParsePoint(AsChars(bytes));
  Require(key.has_value());
  return key;
}

Signature Oracle::SignatureOf(const Number& d, const Number& k,
                              const Digest& digest) const {
  const Number r = n_.Add(TimesG(k).x(), curve_.sm2 ? digest.value : Number{});
  const Number rd = n_.Multiply(r, d);
  return {r, curve_.sm2 ? n_.Divide(n_.Subtract(k, rd), n_.Add(d, {{1}}))
                        : n_.Divide(n_.Add(digest.value, rd), k)};
}

VerifyItem Oracle::ItemWith(const PublicKey& key, const Number& u1,
                            const Number& u2, const Number& x) const {
  if (curve_.sm2) {
    const Number r = n_.Subtract(u2, u1);
    return {&key, {n_.Subtract(r, x)}, {r, n_.Add(u1, {})}};
  }
  const Number s = n_.Divide(x, u2);
  return {&key, {n_.Multiply(u1, s)}, {n_.Add(x, {}), s}};
}

std::optional<std::string> OpenSslX25519(const Number& scalar,
                                         std::string_view u) {
  uint8_t bytes[kX25519.bytes()];
  kX25519.Write(scalar, bytes);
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

bool OpenSslAccepts(const VerifyItem& item) {
  const Curve& curve = item.key->curve();
  const Oracle oracle(curve);
  // OpenSSL will drop the bits of the last byte that the curve lacks.
  Number digest = item.digest.value;
  for (size_t i = curve.order_bits; i % 8 != 0; ++i)
    AddCarry(digest, digest, digest);
  return OpenSslKey::FromSpki(AsChars(item.key->Spki()))
      .VerifyDigest(oracle.ScalarBytesOf(digest),
                    oracle.Encoded(item.signature));
}

OwnedTable::OwnedTable(const Curve& curve, int width)
    : blocks_(KeyTable::Blocks(curve, width)) {
  // Backwards, since nothing may assume that blocks are adjacent.
  for (size_t i = blocks_.size(); i-- > 0;) pointers_.push_back(&blocks_[i]);
  table_ = {width, pointers_.data()};
}

OwnedTable::OwnedTable(const Backend& backend, const PublicKey& key, int width)
    : OwnedTable(key.curve(), width) {
  thread_local VerifyWorkspace workspace;
  backend.BuildTablesVartime({&key}, {table_}, workspace);
}

}  // namespace siglane::test
