// What SM2 has that ECDSA lacks. The other suites run on it too.

#include "crypto/sm2.h"

#include <gtest/gtest.h>
#include <openssl/evp.h>

#include <string>

#include "absl/strings/escaping.h"
#include "crypto/key_file/openssl.h"
#include "tests/crypto/oracle.h"
#include "tests/crypto/public_cases.h"
#include "tests/support/openssl_key.h"

namespace siglane::test {
namespace {

bool OpenSslAcceptsSm2(const PublicKey& key, const std::string& id,
                       const std::string& message, const std::string& der) {
  const OpenSslKey theirs = OpenSslKey::FromSpki(AsChars(key.Spki()));
  const key_file::Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  EVP_PKEY_CTX* of_key = nullptr;
  return EVP_DigestVerifyInit(context.get(), &of_key, EVP_sm3(), nullptr,
                              theirs.get()) == 1 &&
         (id.empty() ||
          EVP_PKEY_CTX_set1_id(of_key, id.data(), id.size()) == 1) &&
         EVP_DigestVerify(context.get(), AsBytes(der).data(), der.size(),
                          AsBytes(message).data(), message.size()) == 1;
}

TEST(Sm2, HashesEveryLengthOfIdentityAsOpenSslDoes) {
  const Oracle oracle(kSm2);
  const PublicKey key = oracle.TimesG({{77}});
  for (const size_t size : {0, 1, 16, 31, 32, 33, int{kMaxSm2IdBytes}}) {
    const std::string id(size, 'i');
    const Digest digest = Sm2Prefix(key, AsBytes(id)).DigestOf(AsBytes("text"));
    const std::string der =
        oracle.Encoded(oracle.SignatureOf({{77}}, {{5}}, digest));
    EXPECT_TRUE(OpenSslAcceptsSm2(key, id, "text", der)) << size;
    EXPECT_FALSE(OpenSslAcceptsSm2(key, "another", "text", der)) << size;
  }
}

TEST(Sm2, GivesThePublishedDigest) {
  const auto cases = PublicCases(kSm2, "", "sm2.json");
  if (!cases) GTEST_SKIP() << "the public test data is absent";
  const auto bytes = [&](const char* name) {
    return absl::HexStringToBytes(cases->at(0).at(name).get<std::string>());
  };
  const Sm2Prefix prefix(PublicKey::Parse(kSm2, AsBytes(bytes("spki"))).value(),
                         AsBytes(kDefaultSm2Id));
  EXPECT_EQ(AsChars(prefix.bytes()), bytes("z"));
  EXPECT_EQ(prefix.DigestOf(AsBytes(bytes("message"))).value,
            Number::FromBigEndian(AsBytes(bytes("digest"))));
}

TEST(Sm2, ACopyOfAHasherCarriesOnByItself) {
  Hasher first(Hash::kSm3);
  Hasher second = first.Update(AsBytes("a"));
  uint8_t digest[DigestSize(Hash::kSm3)];
  first.Update(AsBytes("b")).Finish(digest);
  EXPECT_EQ(AsChars(digest), OpenSslHash("SM3", "ab"));
  second.Update(AsBytes("c")).Finish(digest);
  EXPECT_EQ(AsChars(digest), OpenSslHash("SM3", "ac"));
}

TEST(Sm2, PrivateKeysEndTwoBelowN) {
  const auto load = [](int small) {
    const Number d = Modulo{kSm2.n, 256}.Of(small);
    return PrivateKey::FromBytes(kSm2, AsBytes(BytesOf(d)), Backend::Portable())
        .status();
  };
  EXPECT_EQ(load(-2), absl::OkStatus());
  EXPECT_TRUE(absl::IsInvalidArgument(load(-1)));
}

}  // namespace
}  // namespace siglane::test
