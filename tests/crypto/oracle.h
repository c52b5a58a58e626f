// OpenSSL's big numbers and curve arithmetic on our types, and awkward inputs.

#pragma once

#include <cstdint>
#include <optional>
#include <ostream>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "crypto/backend.h"
#include "tests/crypto/owned_slots.h"

namespace siglane {

std::ostream& operator<<(std::ostream& out, const Number& a);
std::ostream& operator<<(std::ostream& out, const Signature& signature);

}  // namespace siglane

namespace siglane::test {

// Operands may be any numbers.
struct Modulo {
  Number Add(const Number& a, const Number& b) const;
  Number Subtract(const Number& a, const Number& b) const;
  Number Multiply(const Number& a, const Number& b) const;
  Number Divide(const Number& a, const Number& b) const;
  // small * 2^shift.
  Number Of(int64_t small, int shift = 0) const;

  // Not zero.
  Number Random(std::mt19937_64& random) const;
  // With long runs of ones and zeros, which is where carries go wrong.
  Number Lumpy(std::mt19937_64& random) const;
  // Values next to 0, the modulus, its half, and every limb boundary.
  std::vector<Number> Edges() const;

  Number modulus;
  int bits;
};

// For a curve that signs.
class Oracle {
 public:
  constexpr explicit Oracle(const Curve& curve)
      : curve_(curve),
        p_{curve.p, static_cast<int>(curve.bits)},
        n_{curve.n, static_cast<int>(curve.order_bits)} {}

  std::string BytesOf(const Number& a) const;  // As a coordinate.
  std::string ScalarBytesOf(const Number& a) const;
  Number AllOnes() const;       // As many as the curve has bits.
  Number XOffTheCurve() const;  // The least.
  // Our own parser's verdict, on the portable back end.
  std::optional<PublicKey> ParsePoint(std::string_view bytes) const;
  std::string Encoded(const Signature& signature,
                      Encoding encoding = Encoding::kDer) const;

  // a*G + b*point. Nothing for infinity.
  std::optional<PublicKey> Combine(const Number& a, const Number& b,
                                   const PublicKey* point) const;
  PublicKey TimesG(const Number& k) const {
    return Combine(k, {}, nullptr).value();
  }
  // The signature that the key d and the nonce k give.
  Signature SignatureOf(const Number& d, const Number& k,
                        const Digest& digest) const;
  // An item that is verified with u1 and u2, and holds if their sum's x is
  // `x`, mod n. On SM2 its r or s is 0 if u1 is u2 or 0.
  VerifyItem ItemWith(const PublicKey& key, const Number& u1, const Number& u2,
                      const Number& x) const;

 protected:
  const Curve& curve_;
  const Modulo p_;
  const Modulo n_;
};

// The same for P-256.
inline constexpr Modulo kModP = {kP256.p, 256};
inline constexpr Modulo kModN = {kP256.n, 256};
inline constexpr Oracle kOracle(kP256);
inline std::string BytesOf(const Number& a) { return kOracle.BytesOf(a); }
inline PublicKey TimesG(const Number& k) { return kOracle.TimesG(k); }

// Nothing if `u` has the wrong size or low order.
std::optional<std::string> OpenSslX25519(const Number& scalar,
                                         std::string_view u);

bool OpenSslAccepts(const VerifyItem& item);

// A key's table, with its memory.
class OwnedTable {
 public:
  OwnedTable(const Backend& backend, const PublicKey& key, int width);
  OwnedTable(const Curve& curve, int width);
  OwnedTable(OwnedTable&&) = default;

  const KeyTable& table() const { return table_; }

 private:
  std::vector<TableBlock> blocks_;
  std::vector<TableBlock*> pointers_;
  KeyTable table_;
};

}  // namespace siglane::test
