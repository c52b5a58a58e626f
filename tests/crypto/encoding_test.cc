// Signatures, public keys and digests as bytes.

#include <gtest/gtest.h>
#include <openssl/bn.h>
#include <openssl/ec.h>

#include <string>

#include "absl/strings/escaping.h"
#include "tests/crypto/backends.h"
#include "tests/crypto/oracle.h"
#include "tests/support/openssl_key.h"

namespace siglane::test {
namespace {

std::string OpenSslDer(const Signature& signature) {
  ECDSA_SIG* converted = ECDSA_SIG_new();
  ECDSA_SIG_set0(converted,
                 BN_bin2bn(AsBytes(BytesOf(signature.r)).data(), 32, nullptr),
                 BN_bin2bn(AsBytes(BytesOf(signature.s)).data(), 32, nullptr));
  uint8_t der[kMaxSignatureSize];
  uint8_t* end = der;
  const size_t size = i2d_ECDSA_SIG(converted, &end);
  ECDSA_SIG_free(converted);
  return std::string(AsChars({der, size}));
}

std::optional<Signature> ParseDer(const std::string& hex) {
  return Signature::Parse(Encoding::kDer, AsBytes(absl::HexStringToBytes(hex)));
}

TEST(SignatureEncoding, IsMinimalAtEveryLength) {
  for (int bits = 0; bits < 256; ++bits) {
    const Int256 power = kModP.Of(1, bits);
    const Int256 ones = kModP.Subtract(power, {{1}});
    for (const Signature& signature :
         {Signature{power, ones}, Signature{ones, power},
          Signature{kModN.Of(-1), power}}) {
      const std::string der = Encoded(signature);
      const std::string raw = Encoded(signature, Encoding::kRaw);
      ASSERT_EQ(der, OpenSslDer(signature)) << signature;
      ASSERT_EQ(raw, BytesOf(signature.r) + BytesOf(signature.s));
      ASSERT_EQ(Signature::Parse(Encoding::kDer, AsBytes(der)), signature);
      ASSERT_EQ(Signature::Parse(Encoding::kRaw, AsBytes(raw)), signature);
    }
  }
}

TEST(SignatureEncoding, RefusesAllButDer) {
  ASSERT_EQ(ParseDer("3006020101020102"), (Signature{{{1}}, {{2}}}));
  for (const char* hex : {
           "",
           "300602010102010200",      // A trailing byte.
           "300702010102010200",      // One inside the sequence.
           "308106020101020102",      // A long length where a short one fits.
           "300702810101020102",      // The same for an integer.
           "30800201010201020000",    // An indefinite length.
           "300702020001020102",      // A needless zero.
           "3006020181020102",        // Negative.
           "30050200020102",          // An empty integer.
           "3003020101",              // One integer.
           "3009020101020102020103",  // Three.
           "3106020101020102",        // A set.
           "3006030101020102",        // A bit string.
           "3088ffffffffffffffff",    // An absurd length.
       }) {
    EXPECT_EQ(ParseDer(hex), std::nullopt) << hex;
  }
  const std::string der = Encoded({kModN.Of(-1), kModN.Of(-2)});
  for (size_t size = 0; size < der.size(); ++size) {
    EXPECT_EQ(Signature::Parse(Encoding::kDer, AsBytes(der).first(size)),
              std::nullopt);
  }
}

TEST(SignatureEncoding, AnOversizedIntegerIsWellFormedAndOutOfRange) {
  const std::string huge = "02420" + std::string(131, '1');
  for (const std::string& hex :
       {"3026022101" + std::string(63, '0') + "1020101",
        std::string("308188").append(huge).append(huge)}) {
    const std::optional<Signature> signature = ParseDer(hex);
    ASSERT_TRUE(signature) << hex;
    EXPECT_FALSE(signature->InRange());
  }
}

TEST(SignatureEncoding, RawIsNeverGuessedToBeDer) {
  // This signature's DER happens to be 64 bytes long.
  const std::string der = Encoded({kModN.Of(1, 230), kModN.Of(1, 230)});
  ASSERT_EQ(der.size(), 64U);
  EXPECT_EQ(Encoded(Signature::Parse(Encoding::kRaw, AsBytes(der)).value(),
                    Encoding::kRaw),
            der);
  EXPECT_EQ(Signature::Parse(Encoding::kRaw, AsBytes(der + "x")), std::nullopt);
  EXPECT_EQ(Signature::Parse(Encoding::kRaw, AsBytes(der.substr(1))),
            std::nullopt);
}

TEST(SignatureEncoding, LowSEndsAtHalfOfN) {
  const Signature low = {{{1}}, kModN.Divide(kModN.Of(-1), {{2}})};
  const Signature high = {{{1}}, kModN.Add(low.s, {{1}})};
  EXPECT_TRUE(low.HasLowS());
  EXPECT_FALSE(high.HasLowS());
  EXPECT_FALSE((Signature{{{1}}, kModP.modulus}.HasLowS()));
  EXPECT_EQ(low.WithLowS(), low);
  EXPECT_EQ(high.WithLowS(), low);
}

class PublicKeyEncoding : public BackendTest {};
SIGLANE_ON_EVERY_BACKEND(PublicKeyEncoding);

TEST_P(PublicKeyEncoding, ReadsEveryForm) {
  const std::string compressed_head = absl::HexStringToBytes(
      "3039301306072a8648ce3d020106082a8648ce3d030107032200");
  for (int i = 0; i < 20; ++i) {
    const std::string spki = OpenSslKey().Spki();
    const std::string point = spki.substr(26);
    const std::string compressed =
        static_cast<char>(2 + (point.back() & 1)) + point.substr(1, 32);
    for (const std::string& form :
         {spki, point, compressed, compressed_head + compressed}) {
      const std::optional<PublicKey> key =
          PublicKey::Parse(AsBytes(form), backend());
      ASSERT_TRUE(key);
      EXPECT_EQ(AsChars(key->Spki()), spki);
      EXPECT_EQ(AsChars(key->ComputeSki()), OpenSslHash("SHA1", point));
    }
  }
}

TEST_P(PublicKeyEncoding, RefusesAllElse) {
  const std::string spki = OpenSslKey().Spki();
  for (size_t i = 0; i < spki.size(); ++i) {
    std::string changed = spki;
    changed[i] ^= 2;
    EXPECT_FALSE(PublicKey::Parse(AsBytes(changed), backend())) << i;
    EXPECT_FALSE(PublicKey::Parse(AsBytes(spki).first(i), backend())) << i;
  }
  // There is a point with x = 0, and none with x = 1.
  const PublicKey zero =
      PublicKey::Parse(AsBytes("\x02" + BytesOf({}))).value();
  for (const std::string& bad :
       {spki + '\0', std::string(1, '\0'), "\x04" + std::string(64, '\0'),
        "\x02" + BytesOf({{1}}), "\x02" + BytesOf(kModP.modulus),
        "\x04" + BytesOf(kModP.modulus) + BytesOf(zero.y())}) {
    EXPECT_FALSE(PublicKey::Parse(AsBytes(bad), backend()))
        << absl::BytesToHexString(bad);
  }
}

TEST(DigestEncoding, TakesTheLeftmost256Bits) {
  for (const auto& [hash, name] :
       {std::pair(Hash::kSha224, "SHA224"), std::pair(Hash::kSha256, "SHA256"),
        std::pair(Hash::kSha384, "SHA384"),
        std::pair(Hash::kSha512, "SHA512")}) {
    for (const size_t size : {0, 55, 56, 300}) {
      const std::string message(size, 'm');
      const std::string digest = OpenSslHash(name, message);
      EXPECT_EQ(Digest::OfMessage(hash, AsBytes(message)).value,
                FromHex(absl::BytesToHexString(digest.substr(0, 32))));
      EXPECT_FALSE(Digest::FromBytes(hash, AsBytes(digest + "x")));
      EXPECT_FALSE(Digest::FromBytes(hash, AsBytes(digest.substr(1))));
    }
  }
  const std::string leading_zeros = BytesOf({{9}}) + std::string(16, 'x');
  EXPECT_EQ(Digest::FromBytes(Hash::kSha384, AsBytes(leading_zeros))->value,
            Int256{{9}});
}

}  // namespace
}  // namespace siglane::test
