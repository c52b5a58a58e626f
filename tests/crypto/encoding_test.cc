// Signatures, public keys and digests as bytes.

#include <gtest/gtest.h>
#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/evp.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "crypto/binary/curves.h"
#include "tests/crypto/backends.h"
#include "tests/crypto/oracle.h"
#include "tests/support/openssl_key.h"

namespace siglane::test {
namespace {

class Encodings : public testing::TestWithParam<const Curve*>, public Oracle {
 protected:
  Encodings() : Oracle(*GetParam()) {}

  std::string OpenSslDer(const Signature& signature) const {
    const auto big = [&](const Number& a) {
      return BN_bin2bn(AsBytes(BytesOf(a)).data(), curve_.bytes(), nullptr);
    };
    ECDSA_SIG* converted = ECDSA_SIG_new();
    ECDSA_SIG_set0(converted, big(signature.r), big(signature.s));
    uint8_t der[MaxSignatureSize(kP521)];
    uint8_t* end = der;
    const size_t size = i2d_ECDSA_SIG(converted, &end);
    ECDSA_SIG_free(converted);
    return std::string(AsChars({der, size}));
  }

  std::optional<Signature> ParseDer(const std::string& hex) const {
    return Signature::Parse(curve_, Encoding::kDer,
                            AsBytes(absl::HexStringToBytes(hex)));
  }
};
INSTANTIATE_TEST_SUITE_P(Of, Encodings, testing::Values(&kP256, &kP384, &kP521),
                         [](const auto& named) {
                           return std::to_string(named.param->bits) + "Bits";
                         });

TEST_P(Encodings, IsMinimalAtEveryLength) {
  for (int bits = 0; bits < p_.bits; ++bits) {
    const Number power = p_.Of(1, bits);
    const Number ones = p_.Subtract(power, {{1}});
    for (const Signature& signature :
         {Signature{power, ones}, Signature{ones, power},
          Signature{n_.Of(-1), power}}) {
      const std::string der = Encoded(signature);
      const std::string raw = Encoded(signature, Encoding::kRaw);
      ASSERT_EQ(der, OpenSslDer(signature)) << signature;
      ASSERT_EQ(raw, BytesOf(signature.r) + BytesOf(signature.s));
      ASSERT_EQ(Signature::Parse(curve_, Encoding::kDer, AsBytes(der)),
                signature);
      ASSERT_EQ(Signature::Parse(curve_, Encoding::kRaw, AsBytes(raw)),
                signature);
    }
  }
}

TEST_P(Encodings, RefusesAllButDer) {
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
  const std::string der = Encoded({n_.Of(-1), n_.Of(-2)});
  for (size_t size = 0; size < der.size(); ++size) {
    EXPECT_EQ(
        Signature::Parse(curve_, Encoding::kDer, AsBytes(der).first(size)),
        std::nullopt);
  }
}

TEST_P(Encodings, AnOversizedIntegerIsWellFormedAndOutOfRange) {
  const std::string huge = "0242" + std::string(132, '1');
  // Were its top dropped, r would be 1.
  const auto length = [&](size_t more) {
    return absl::StrCat(absl::Hex(curve_.bytes() + more, absl::kZeroPad2));
  };
  for (const std::string& hex :
       {"30" + length(6) + "02" + length(1) + "01" +
            absl::BytesToHexString(BytesOf({{1}})) + "020101",
        std::string("308188").append(huge).append(huge)}) {
    const std::optional<Signature> signature = ParseDer(hex);
    ASSERT_TRUE(signature) << hex;
    EXPECT_FALSE(signature->InRange(curve_));
  }
}

TEST_P(Encodings, RawIsNeverGuessedToBeDer) {
  // This signature's DER happens to be as long as a raw one.
  const Number r = n_.Of(1, 8 * (curve_.bytes() - 4));
  const std::string der =
      Encoded({r, curve_.bytes() < 64 ? r : ShiftRight(r, 8)});
  ASSERT_EQ(der.size(), 2 * curve_.bytes());
  EXPECT_EQ(
      Encoded(Signature::Parse(curve_, Encoding::kRaw, AsBytes(der)).value(),
              Encoding::kRaw),
      der);
  EXPECT_EQ(Signature::Parse(curve_, Encoding::kRaw, AsBytes(der + "x")),
            std::nullopt);
  EXPECT_EQ(Signature::Parse(curve_, Encoding::kRaw, AsBytes(der.substr(1))),
            std::nullopt);
}

TEST_P(Encodings, LowSEndsAtHalfOfN) {
  const Signature low = {{{1}}, n_.Divide(n_.Of(-1), {{2}})};
  const Signature high = {{{1}}, n_.Add(low.s, {{1}})};
  EXPECT_TRUE(low.HasLowS(curve_));
  EXPECT_FALSE(high.HasLowS(curve_));
  EXPECT_FALSE((Signature{{{1}}, p_.modulus}.HasLowS(curve_)));
  EXPECT_EQ(low.WithLowS(curve_), low);
  EXPECT_EQ(high.WithLowS(curve_), low);
}

class PublicKeyEncoding : public BackendTest {};
SIGLANE_ON_EVERY_BACKEND(PublicKeyEncoding);

TEST_P(PublicKeyEncoding, ReadsEveryForm) {
  const auto header = [](char tag, size_t size) {
    return std::string{tag, static_cast<char>(size)};
  };
  const std::string compressed_head =
      header(0x30, curve_.algorithm.size() + 4 + curve_.bytes()) +
      std::string(curve_.algorithm) + header(3, 2 + curve_.bytes()) + '\0';
  for (int i = 0; i < 20; ++i) {
    const std::string spki = OpenSslKey::On(curve_).Spki();
    const std::string point = spki.substr(spki.size() - curve_.point_bytes());
    const std::string compressed = static_cast<char>(2 + (point.back() & 1)) +
                                   point.substr(1, curve_.bytes());
    for (const std::string& form :
         {spki, point, compressed, compressed_head + compressed}) {
      const std::optional<PublicKey> key =
          PublicKey::Parse(curve_, AsBytes(form), backend());
      ASSERT_TRUE(key);
      EXPECT_EQ(AsChars(key->Spki()), spki);
      EXPECT_EQ(AsChars(key->ComputeSki()), OpenSslHash("SHA1", point));
    }
  }
}

TEST_P(PublicKeyEncoding, RefusesAllElse) {
  const std::string spki = OpenSslKey::On(curve_).Spki();
  for (size_t i = 0; i < spki.size(); ++i) {
    std::string changed = spki;
    changed[i] ^= 2;
    EXPECT_FALSE(PublicKey::Parse(curve_, AsBytes(changed), backend())) << i;
    EXPECT_FALSE(PublicKey::Parse(curve_, AsBytes(spki).first(i), backend()))
        << i;
  }
  // There is a point with x = 0.
  const PublicKey zero = ParsePoint("\x02" + BytesOf({})).value();
  for (const std::string& bad :
       {spki + '\0', std::string(1, '\0'),
        "\x04" + std::string(2 * curve_.bytes(), '\0'),
        "\x02" + BytesOf(XOffTheCurve()), "\x02" + BytesOf(p_.modulus),
        "\x04" + BytesOf(p_.modulus) + BytesOf(zero.y())}) {
    EXPECT_FALSE(PublicKey::Parse(curve_, AsBytes(bad), backend()))
        << absl::BytesToHexString(bad);
  }
}

TEST(BinaryEncodings, SizesFollowTheOrderAndNotTheField) {
  const Bytes ones(32, 0xff);
  EXPECT_EQ(Digest::Leftmost(kSect233k1, ones).value,
            HexNumber(std::string(58, 'f')));
  EXPECT_EQ(Digest::Leftmost(kSect163r1, ones).value,
            HexNumber("3" + std::string(40, 'f')));
  const Signature signature = {kSect233k1.example.r, kSect233k1.example.s};
  const std::string raw = Oracle(kSect233k1).Encoded(signature, Encoding::kRaw);
  EXPECT_EQ(raw.size(), 2U * 29);
  EXPECT_EQ(Signature::Parse(kSect233k1, Encoding::kRaw, AsBytes(raw)),
            signature);
}

class BinaryKeys : public BackendTest {};
SIGLANE_ON_BINARY_CURVES(BinaryKeys);

TEST_P(BinaryKeys, AreReadInEveryFormThatOpenSslWrites) {
  EXPECT_EQ(backend().SelfTestOnce(curve_), absl::OkStatus());
  for (int i = 0; i < 4; ++i) {
    const OpenSslKey theirs = OpenSslKey::On(curve_);
    const std::optional<PublicKey> key =
        PublicKey::Parse(curve_, AsBytes(theirs.Spki()), backend());
    ASSERT_TRUE(key);
    for (const char* form : {"compressed", "uncompressed"}) {
      for (const char* encoding : {"named_curve", "explicit"}) {
        ASSERT_EQ(
            EVP_PKEY_set_utf8_string_param(theirs.get(), "point-format", form),
            1);
        ASSERT_EQ(
            EVP_PKEY_set_utf8_string_param(theirs.get(), "encoding", encoding),
            1);
        const std::string spki = theirs.Spki();
        EXPECT_EQ(PublicKey::Parse(curve_, AsBytes(spki), backend()), key);
        EXPECT_FALSE(
            PublicKey::Parse(curve_ == kSect163k1 ? kSect163r2 : kSect163k1,
                             AsBytes(spki), backend()));
      }
    }
    Bytes beyond_the_field = key->Point();
    beyond_the_field[1] |= 0x80;
    EXPECT_FALSE(PublicKey::Parse(curve_, beyond_the_field, backend()));
  }
}

TEST_P(Encodings, ADigestGivesItsLeftmostBits) {
  for (const auto& [hash, name] :
       {std::pair(Hash::kSha224, "SHA224"), std::pair(Hash::kSha256, "SHA256"),
        std::pair(Hash::kSha384, "SHA384"),
        std::pair(Hash::kSha512, "SHA512")}) {
    for (const size_t size : {0, 55, 56, 300}) {
      const std::string message(size, 'm');
      const std::string digest = OpenSslHash(name, message);
      EXPECT_EQ(
          Digest::OfMessage(curve_, hash, AsBytes(message)).value,
          HexNumber(absl::BytesToHexString(digest.substr(0, curve_.bytes()))));
      EXPECT_FALSE(Digest::FromBytes(curve_, hash, AsBytes(digest + "x")));
      EXPECT_FALSE(Digest::FromBytes(curve_, hash, AsBytes(digest.substr(1))));
    }
  }
  const std::string leading_zeros = BytesOf({{9 << 7}}) + std::string(16, 'x');
  EXPECT_EQ(Digest::Leftmost(curve_, AsBytes(leading_zeros)).value,
            Number{{curve_.bits == 521 ? 9U : 9U << 7}});
}

class Hashing : public BackendTest {};
SIGLANE_ON_EVERY_BACKEND(Hashing);

// The whole list fills groups of one length; its short parts make mixed ones.
TEST_P(Hashing, MessagesOfEveryLengthAreHashedTogether) {
  std::mt19937_64 random(5);
  std::vector<std::string> messages;
  for (size_t size = 0; size <= 1100; ++size) {
    std::string& message = messages.emplace_back(size, '\0');
    for (char& c : message) c = static_cast<char>(random());
  }
  std::ranges::shuffle(messages, random);
  for (const size_t part : {1, 7, 17, 40, 1101}) {
    std::vector<Digest> got(messages.size(), {kP521.p});
    std::vector<HashJob> jobs;
    for (size_t i = 0; i < messages.size(); ++i) {
      jobs.push_back({AsBytes(messages[i]), &got[i]});
      if (jobs.size() < part && i + 1 < messages.size()) continue;
      backend().HashEachVartime(curve_, jobs);
      jobs.clear();
    }
    for (size_t i = 0; i < messages.size(); ++i) {
      ASSERT_EQ(got[i].value, Number::FromBigEndian(
                                  AsBytes(OpenSslHash("SHA256", messages[i]))))
          << messages[i].size() << " bytes, among " << part;
    }
  }
}

}  // namespace
}  // namespace siglane::test
