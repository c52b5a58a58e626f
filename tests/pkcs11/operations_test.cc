// Signing, verifying and deriving through the module, against OpenSSL.

#include "tests/pkcs11/pkcs11_test.h"

namespace siglane::test {
namespace {

class Pkcs11CurveTest : public Pkcs11Test,
                        public testing::WithParamInterface<const Curve*> {
 protected:
  Pkcs11CurveTest() {
    Serve({{"main", own_}, {"ecdh", agreeing_}}, {"--agreement-key", "ecdh"});
    Load();
  }

  CK_RV Verify(CK_MECHANISM_TYPE type, std::string_view input,
               std::string_view signature) const {
    CK_MECHANISM mechanism = {type};
    Pkcs11Module::Check(
        token()->C_VerifyInit(session_, &mechanism, Only(CKO_PUBLIC_KEY)));
    return token()->C_Verify(session_, AsInput(input), input.size(),
                             AsInput(signature), signature.size());
  }

  // Sets `secret_`.
  CK_RV Derive(std::string_view point, std::vector<CK_ATTRIBUTE> wanted = {},
               CK_ULONG kdf = CKD_NULL, const std::string& label = "ecdh") {
    CK_ECDH1_DERIVE_PARAMS parameters = {kdf, 0, nullptr, point.size(),
                                         AsInput(point)};
    CK_MECHANISM mechanism = {CKM_ECDH1_DERIVE, &parameters,
                              sizeof(parameters)};
    return token()->C_DeriveKey(session_, &mechanism,
                                Only(CKO_PRIVATE_KEY, label), wanted.data(),
                                wanted.size(), &secret_);
  }

  CK_RV ReadSecret() const {
    CK_ATTRIBUTE value = {CKA_VALUE};
    return token()->C_GetAttributeValue(session_, secret_, &value, 1);
  }

  const Curve& curve_ = *GetParam();
  const OpenSslKey own_ = OpenSslKey::On(curve_);
  const OpenSslKey agreeing_ = OpenSslKey::On(curve_);
  const std::string point_{AsChars(own_.public_key().Point())};
  CK_OBJECT_HANDLE secret_ = 0;
};

INSTANTIATE_TEST_SUITE_P(Nist, Pkcs11CurveTest,
                         testing::Values(&kP256, &kP384, &kP521),
                         [](const auto& curve) {
                           return absl::StrCat("P", curve.param->order_bits);
                         });

TEST_P(Pkcs11CurveTest, SignsAndVerifiesDigestsOfAnyLength) {
  const CK_OBJECT_HANDLE key = Only(CKO_PRIVATE_KEY);
  std::string digest;
  std::string signature;
  EXPECT_EQ(token().Sign(session_, key, digest, signature), CKR_DATA_LEN_RANGE);
  while (digest.size() < 80) {
    digest += static_cast<char>(0xff - digest.size());
    const bool fits = &curve_ != &kP521 || digest.size() <= 64;
    ASSERT_EQ(token().Sign(session_, key, digest, signature),
              fits ? CKR_OK : CKR_DATA_LEN_RANGE);
    if (!fits) continue;
    ASSERT_TRUE(HoldsRaw(own_, curve_, digest, signature)) << digest.size();
    EXPECT_EQ(Verify(CKM_ECDSA, digest, signature), CKR_OK);
    EXPECT_EQ(Verify(CKM_ECDSA, "x" + digest.substr(1), signature),
              CKR_SIGNATURE_INVALID);
    EXPECT_EQ(Verify(CKM_ECDSA, digest, signature.substr(1)),
              CKR_SIGNATURE_LEN_RANGE);
  }
}

TEST_P(Pkcs11CurveTest, HashesMessagesWholeOrInParts) {
  const CK_OBJECT_HANDLE key = Only(CKO_PRIVATE_KEY);
  const std::string message(100'000, 'm');
  for (const auto& [type, hash] : {std::pair(CKM_ECDSA_SHA224, "SHA224"),
                                   std::pair(CKM_ECDSA_SHA256, "SHA256"),
                                   std::pair(CKM_ECDSA_SHA384, "SHA384"),
                                   std::pair(CKM_ECDSA_SHA512, "SHA512")}) {
    std::string signature;
    ASSERT_EQ(token().Sign(session_, key, "", signature, type), CKR_OK);
    EXPECT_TRUE(HoldsRaw(own_, curve_, OpenSslHash(hash, ""), signature));

    CK_MECHANISM mechanism = {type};
    CK_ULONG size = signature.size();
    ASSERT_EQ(token()->C_SignInit(session_, &mechanism, key), CKR_OK);
    ASSERT_EQ(token()->C_SignUpdate(session_, AsInput(message), 7), CKR_OK);
    ASSERT_EQ(
        token()->C_SignUpdate(session_, AsInput(message), message.size() - 7),
        CKR_OK);
    ASSERT_EQ(token()->C_SignFinal(session_, AsInput(signature), &size),
              CKR_OK);
    EXPECT_TRUE(HoldsRaw(own_, curve_, OpenSslHash(hash, message), signature));

    EXPECT_EQ(Verify(type, "other", signature), CKR_SIGNATURE_INVALID);
    ASSERT_EQ(token()->C_VerifyInit(session_, &mechanism, Only(CKO_PUBLIC_KEY)),
              CKR_OK);
    ASSERT_EQ(
        token()->C_VerifyUpdate(session_, AsInput(message), message.size()),
        CKR_OK);
    EXPECT_EQ(token()->C_VerifyFinal(session_, AsInput(signature), size),
              CKR_OK);
  }
}

TEST_P(Pkcs11CurveTest, DerivesWhatOpenSslDoes) {
  const std::string shared = own_.Derive(agreeing_);
  const std::string compressed = static_cast<char>(2 + (point_.back() & 1)) +
                                 point_.substr(1, shared.size());
  for (const std::string& point :
       {point_, compressed, Read(Only(CKO_PUBLIC_KEY), CKA_EC_POINT)}) {
    ASSERT_EQ(Derive(point), CKR_OK);
    EXPECT_EQ(Read(secret_, CKA_VALUE), shared);
  }
  EXPECT_THAT(token().Find(session_, {Attribute(CKA_VALUE, shared)}),
              testing::IsEmpty());
  EXPECT_EQ(token()->C_DestroyObject(session_, secret_), CKR_OK);
  EXPECT_EQ(ReadSecret(), CKR_OBJECT_HANDLE_INVALID);

  const std::string label = "session key";
  ASSERT_EQ(Derive(point_, {Attribute(CKA_CLASS, CKO_SECRET_KEY),
                            Attribute(CKA_KEY_TYPE, CKK_AES),
                            Attribute(CKA_VALUE_LEN, CK_ULONG{16}),
                            Attribute(CKA_LABEL, label)}),
            CKR_OK);
  EXPECT_EQ(Read(Only(CKO_SECRET_KEY, label), CKA_VALUE),
            shared.substr(shared.size() - 16));
  for (const CK_ATTRIBUTE& hidden :
       {Attribute(CKA_SENSITIVE, kYes), Attribute(CKA_EXTRACTABLE, kNo)}) {
    ASSERT_EQ(Derive(point_, {hidden}), CKR_OK);
    EXPECT_EQ(ReadSecret(), CKR_ATTRIBUTE_SENSITIVE);
  }
  token()->C_CloseSession(session_);
  EXPECT_THAT(Labels(CKO_SECRET_KEY), testing::IsEmpty());
}

TEST_P(Pkcs11CurveTest, RefusesABadDerivation) {
  std::string off_curve = point_;
  off_curve.back() ^= 1;
  EXPECT_EQ(Derive(off_curve), CKR_MECHANISM_PARAM_INVALID);
  EXPECT_EQ(Derive(point_ + "x"), CKR_MECHANISM_PARAM_INVALID);
  EXPECT_EQ(Derive(point_, {}, CKD_NULL + 1), CKR_MECHANISM_PARAM_INVALID);
  EXPECT_EQ(Derive(point_, {}, CKD_NULL, "main"),
            CKR_KEY_FUNCTION_NOT_PERMITTED);
  EXPECT_EQ(SignWith(Only(CKO_PRIVATE_KEY, "ecdh")),
            CKR_KEY_FUNCTION_NOT_PERMITTED);
  EXPECT_EQ(Derive(point_, {Attribute(CKA_TOKEN, kYes)}),
            CKR_TOKEN_WRITE_PROTECTED);
  EXPECT_EQ(Derive(point_, {Attribute(CKA_CLASS, CKO_DATA)}),
            CKR_TEMPLATE_INCONSISTENT);
  EXPECT_EQ(Derive(point_, {Attribute(CKA_KEY_TYPE, CKK_AES)}),
            CKR_TEMPLATE_INCOMPLETE);
  EXPECT_EQ(Derive(point_, {Attribute(CKA_VALUE_LEN, CK_ULONG{67})}),
            CKR_KEY_SIZE_RANGE);
  EXPECT_EQ(Derive(point_, {Attribute(CKA_VALUE_LEN, kYes)}),
            CKR_ATTRIBUTE_VALUE_INVALID);
  EXPECT_EQ(Derive(point_, {Attribute(CKA_VALUE, point_)}),
            CKR_ATTRIBUTE_READ_ONLY);
  EXPECT_EQ(Derive(point_, {Attribute(CKA_MODULUS, point_)}),
            CKR_ATTRIBUTE_TYPE_INVALID);
  EXPECT_THAT(Labels(CKO_SECRET_KEY), testing::IsEmpty());
}

TEST_F(Pkcs11Test, OnlyAQuestionOfSizeLeavesASigningOpen) {
  Load();
  const CK_OBJECT_HANDLE key = Only(CKO_PRIVATE_KEY);
  CK_MECHANISM mechanism = {CKM_ECDSA_SHA256};
  std::string signature(64, '\0');
  CK_ULONG size = 0;
  const auto sign = [&](CK_BYTE* out) {
    return token()->C_Sign(session_, AsInput("abc"), 3, out, &size);
  };
  EXPECT_EQ(sign(nullptr), CKR_OPERATION_NOT_INITIALIZED);
  ASSERT_EQ(token()->C_SignInit(session_, &mechanism, key), CKR_OK);
  EXPECT_EQ(token()->C_SignInit(session_, &mechanism, key),
            CKR_OPERATION_ACTIVE);
  EXPECT_EQ(sign(nullptr), CKR_OK);
  EXPECT_EQ(size--, 64);
  EXPECT_EQ(sign(AsInput(signature)), CKR_BUFFER_TOO_SMALL);
  EXPECT_EQ(sign(AsInput(signature)), CKR_OK);
  EXPECT_TRUE(HoldsRaw(key_, kP256, OpenSslHash("SHA256", "abc"), signature));
  EXPECT_EQ(sign(nullptr), CKR_OPERATION_NOT_INITIALIZED);

  ASSERT_EQ(token()->C_SignInit(session_, &mechanism, key), CKR_OK);
  EXPECT_EQ(token()->C_SignUpdate(session_, nullptr, 1), CKR_ARGUMENTS_BAD);
  EXPECT_EQ(sign(nullptr), CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_EQ(token().Sign(session_, key, "", signature, CKM_ECDSA_SHA1),
            CKR_MECHANISM_INVALID);
  EXPECT_EQ(SignWith(Only(CKO_PUBLIC_KEY)), CKR_KEY_FUNCTION_NOT_PERMITTED);
  EXPECT_EQ(SignWith(0), CKR_KEY_HANDLE_INVALID);
  EXPECT_EQ(SignWith(key, session_ + 1), CKR_SESSION_HANDLE_INVALID);
}

}  // namespace
}  // namespace siglane::test
