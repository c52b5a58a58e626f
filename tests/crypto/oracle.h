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
#include "crypto/curves/p256.h"

namespace siglane {

std::ostream& operator<<(std::ostream& out, const Int256& a);
std::ostream& operator<<(std::ostream& out, const Signature& signature);

}  // namespace siglane

namespace siglane::test {

Int256 FromHex(std::string_view hex);
std::string BytesOf(const Int256& a);

// Operands may be any 256-bit integers.
struct Modulo {
  Int256 Add(const Int256& a, const Int256& b) const;
  Int256 Subtract(const Int256& a, const Int256& b) const;
  Int256 Multiply(const Int256& a, const Int256& b) const;
  Int256 Divide(const Int256& a, const Int256& b) const;
  // small * 2^shift.
  Int256 Of(int64_t small, int shift = 0) const;

  // Not zero.
  Int256 Random(std::mt19937_64& random) const;
  // With long runs of ones and zeros, which is where carries go wrong.
  Int256 Lumpy(std::mt19937_64& random) const;
  // Values next to 0, the modulus, its half, and every limb boundary.
  std::vector<Int256> Edges() const;

  Int256 modulus;
};

inline constexpr Modulo kModP = {p256::Prime::kValue};
inline constexpr Modulo kModN = {p256::Order::kValue};

// a*G + b*point. Nothing for infinity.
std::optional<PublicKey> Combine(const Int256& a, const Int256& b,
                                 const PublicKey* point);
inline PublicKey TimesG(const Int256& k) {
  return Combine(k, {}, nullptr).value();
}

// Nothing if `u` has the wrong size or low order.
std::optional<std::string> OpenSslX25519(const Int256& scalar,
                                         std::string_view u);

// The signature that the key d and the nonce k give.
Signature SignatureOf(const Int256& d, const Int256& k, const Digest& digest);
bool OpenSslAccepts(const VerifyItem& item);
std::string Encoded(const Signature& signature,
                    Encoding encoding = Encoding::kDer);

// A key's table, with its memory.
class OwnedTable {
 public:
  OwnedTable(const Backend& backend, const PublicKey& key, int width);
  explicit OwnedTable(int width);
  OwnedTable(OwnedTable&&) = default;

  const KeyTable& table() const { return table_; }

 private:
  std::vector<TableBlock> blocks_;
  std::vector<TableBlock*> pointers_;
  KeyTable table_;
};

}  // namespace siglane::test
