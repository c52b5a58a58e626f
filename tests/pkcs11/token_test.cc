// The token's sessions and objects, and the standard's error codes.

#include <filesystem>

#include "absl/strings/str_split.h"
#include "base/escape.h"
#include "tests/pkcs11/pkcs11_test.h"

namespace siglane::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Pkcs11LibraryTest, ExportsTheStandardsFunctionsAndNoOthers) {
  const std::string names =
      RunProgram({"nm", "-D", "--defined-only", "-j", SIGLANE_PKCS11}).out;
  const std::vector<std::string> symbols =
      absl::StrSplit(names, '\n', absl::SkipEmpty());
  EXPECT_EQ(symbols.size(), 68);
  EXPECT_THAT(symbols, testing::Each(testing::StartsWith("C_")));
}

TEST_F(Pkcs11Test, IsInitializedOnceAndWithLocksThatItCanUse) {
  Load();
  EXPECT_EQ(token()->C_Initialize(nullptr), CKR_CRYPTOKI_ALREADY_INITIALIZED);
  EXPECT_EQ(token()->C_Finalize(&session_), CKR_ARGUMENTS_BAD);
  ASSERT_EQ(token()->C_Finalize(nullptr), CKR_OK);
  CK_INFO info;
  EXPECT_EQ(token()->C_GetInfo(&info), CKR_CRYPTOKI_NOT_INITIALIZED);
  EXPECT_EQ(token()->C_DigestInit(session_, nullptr),
            CKR_CRYPTOKI_NOT_INITIALIZED);
  EXPECT_EQ(token()->C_Finalize(nullptr), CKR_CRYPTOKI_NOT_INITIALIZED);

  const auto succeed = [](auto) -> CK_RV { return CKR_OK; };
  CK_C_INITIALIZE_ARGS arguments = {succeed, succeed, succeed};
  EXPECT_EQ(token()->C_Initialize(&arguments), CKR_ARGUMENTS_BAD);
  arguments.UnlockMutex = succeed;
  EXPECT_EQ(token()->C_Initialize(&arguments), CKR_CANT_LOCK);
  arguments.flags = CKF_OS_LOCKING_OK;
  setenv("SIGLANE_TIMEOUT_MS", "soon", 1);
  testing::internal::CaptureStderr();
  EXPECT_EQ(token()->C_Initialize(&arguments), CKR_FUNCTION_FAILED);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::StartsWith("siglane pkcs11: timeout-ms"));
  unsetenv("SIGLANE_TIMEOUT_MS");
  EXPECT_EQ(token()->C_Initialize(&arguments), CKR_OK);
  EXPECT_EQ(token()->C_CloseSession(session_), CKR_SESSION_HANDLE_INVALID);
}

TEST_F(Pkcs11Test, NeedsNoPinAndAcceptsAny) {
  Load();
  CK_TOKEN_INFO info;
  ASSERT_EQ(token()->C_GetTokenInfo(0, &info), CKR_OK);
  EXPECT_EQ(info.flags & CKF_LOGIN_REQUIRED, 0);
  EXPECT_EQ(AsChars(info.label), "siglane" + std::string(25, ' '));
  EXPECT_EQ(SignWith(Only(CKO_PRIVATE_KEY)), CKR_OK);

  const auto state = [&] {
    CK_SESSION_INFO session{};
    token()->C_GetSessionInfo(session_, &session);
    return session.state;
  };
  for (const std::string_view pin : {"", "1234", "any other"}) {
    EXPECT_EQ(state(), CKS_RW_PUBLIC_SESSION);
    EXPECT_EQ(token()->C_Login(session_, CKU_USER, AsInput(pin), pin.size()),
              CKR_OK);
    EXPECT_EQ(state(), CKS_RW_USER_FUNCTIONS);
    EXPECT_EQ(token()->C_Login(session_, CKU_USER, nullptr, 0),
              CKR_USER_ALREADY_LOGGED_IN);
    EXPECT_EQ(token()->C_Logout(session_), CKR_OK);
  }
  EXPECT_EQ(token()->C_Logout(session_), CKR_USER_NOT_LOGGED_IN);
  EXPECT_EQ(token()->C_Login(session_, CKU_SO, nullptr, 0),
            CKR_USER_TYPE_INVALID);
}

TEST_F(Pkcs11Test, RefusesWithTheStandardsCodes) {
  Load();
  CK_ULONG count = 1;
  CK_ULONG some[8];
  CK_MECHANISM_INFO info;
  EXPECT_EQ(token()->C_GetMechanismList(0, some, &count), CKR_BUFFER_TOO_SMALL);
  EXPECT_EQ(count, 6);
  EXPECT_EQ(token()->C_GetMechanismList(1, some, &count), CKR_SLOT_ID_INVALID);
  EXPECT_EQ(token()->C_GetMechanismList(0, some, nullptr), CKR_ARGUMENTS_BAD);
  EXPECT_EQ(token()->C_GetMechanismInfo(0, CKM_RSA_PKCS, &info),
            CKR_MECHANISM_INVALID);
  EXPECT_EQ(token()->C_OpenSession(0, 0, nullptr, nullptr, some),
            CKR_SESSION_PARALLEL_NOT_SUPPORTED);
  EXPECT_EQ(token()->C_FindObjects(session_, some, 8, &count),
            CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_EQ(token()->C_FindObjectsInit(session_, nullptr, 1),
            CKR_ARGUMENTS_BAD);
  EXPECT_EQ(token()->C_FindObjectsInit(session_, nullptr, 0), CKR_OK);
  EXPECT_EQ(token()->C_FindObjectsInit(session_, nullptr, 0),
            CKR_OPERATION_ACTIVE);
  EXPECT_EQ(token()->C_FindObjectsFinal(session_), CKR_OK);
  EXPECT_EQ(token()->C_DestroyObject(session_, Only(CKO_PRIVATE_KEY)),
            CKR_ACTION_PROHIBITED);
  EXPECT_EQ(token()->C_DestroyObject(session_, 0), CKR_OBJECT_HANDLE_INVALID);
  EXPECT_EQ(token()->C_CreateObject(session_, nullptr, 0, some),
            CKR_FUNCTION_NOT_SUPPORTED);
  EXPECT_EQ(token()->C_GenerateRandom(session_, nullptr, 0), CKR_RANDOM_NO_RNG);
  EXPECT_EQ(token()->C_CancelFunction(session_), CKR_FUNCTION_NOT_PARALLEL);

  CK_RV code = CKR_OK;
  for (count = 0; code == CKR_OK && count < 100'000; ++count) {
    code =
        token()->C_OpenSession(0, CKF_SERIAL_SESSION, nullptr, nullptr, some);
  }
  EXPECT_EQ(code, CKR_SESSION_COUNT);
  EXPECT_EQ(token()->C_CloseAllSessions(0), CKR_OK);
  EXPECT_EQ(token()->C_Logout(session_), CKR_SESSION_HANDLE_INVALID);
}

TEST_F(Pkcs11Test, ReadsEveryAttributeThatItCanEvenIfOneFails) {
  Load();
  const CK_OBJECT_HANDLE key = Only(CKO_PRIVATE_KEY);
  const std::pair<CK_ATTRIBUTE_TYPE, CK_RV> cases[] = {
      {CKA_VALUE, CKR_ATTRIBUTE_SENSITIVE},
      {CKA_MODULUS, CKR_ATTRIBUTE_TYPE_INVALID},
      {CKA_ID, CKR_BUFFER_TOO_SMALL}};
  for (const auto& [type, code] : cases) {
    char value[19];
    char label[8];
    CK_ATTRIBUTE both[] = {{type, value, sizeof(value)},
                           {CKA_LABEL, label, sizeof(label)}};
    EXPECT_EQ(token()->C_GetAttributeValue(session_, key, both, 2), code);
    EXPECT_EQ(both[0].ulValueLen, CK_UNAVAILABLE_INFORMATION);
    EXPECT_EQ(std::string_view(label, both[1].ulValueLen), "main");
  }
}

TEST_F(Pkcs11Test, ShowsKeysOfNistCurvesWithTheirCertificates) {
  Serve({{"main", key_},
         {"plain", OpenSslKey::On(kP521)},
         {"router", OpenSslKey()},
         {"sm2", OpenSslKey::On(kSm2)},
         {"x25519", OpenSslKey::NewX25519()}},
        {"--bind-key", "router=64496"});
  const std::string der = Certify("main", "/CN=me");
  Load();
  EXPECT_THAT(Labels(CKO_PRIVATE_KEY), ElementsAre("main", "plain"));
  EXPECT_THAT(Labels(CKO_PUBLIC_KEY), ElementsAre("main", "plain"));
  EXPECT_THAT(Labels(CKO_CERTIFICATE), ElementsAre("main"));

  const std::string spki = key_.Spki();
  const std::string ski = OpenSslHash("SHA1", spki.substr(26));
  EXPECT_EQ(
      token().Find(token().OpenSession(), {Attribute(CKA_ID, ski)}).size(), 3);
  EXPECT_EQ(Read(Only(CKO_PRIVATE_KEY), CKA_EC_PARAMS), spki.substr(13, 10));
  EXPECT_EQ(Read(Only(CKO_PUBLIC_KEY), CKA_EC_POINT),
            "\x04\x41" + spki.substr(26));
  EXPECT_THAT(Read(Only(CKO_PUBLIC_KEY, "plain"), CKA_EC_POINT),
              testing::StartsWith("\x04\x81\x85\x04"));
  const CK_OBJECT_HANDLE certificate = Only(CKO_CERTIFICATE);
  EXPECT_EQ(Read(certificate, CKA_VALUE), der);
  EXPECT_EQ(Read(certificate, CKA_SERIAL_NUMBER), "\x02\x02\x01\x02");
  EXPECT_THAT(Read(certificate, CKA_SUBJECT), testing::EndsWith("\x0c\x02me"));
  EXPECT_EQ(Read(certificate, CKA_ISSUER), Read(certificate, CKA_SUBJECT));

  std::filesystem::remove(server_->folder() / "keys/main.crt");
  ReloadKeys(*server_);
  EXPECT_THAT(Labels(CKO_CERTIFICATE), IsEmpty());
}

TEST_F(Pkcs11Test, ShowsOnlyWhatThePolicyLetsItUse) {
  const TempFolder folder;
  const std::string socket = "unix:" + (folder / "socket").string();
  const auto rule = [&](const char* key, const char* method) {
    return absl::StrCat("[[allow]]\nidentities = ['", socket, "']\nkeys = ['",
                        key, "']\nmethods = ['", method, "']\n");
  };
  WriteFile(folder / "policy", "version = 1\n" + rule("main", "SignBatch") +
                                   rule("listed", "ListKeys"));
  Serve({{"main", key_}, {"listed", OpenSslKey()}, {"hidden", OpenSslKey()}},
        {"--listen", socket, "--policy", folder / "policy"});
  Load();
  EXPECT_THAT(Labels(CKO_PRIVATE_KEY), ElementsAre("main"));
  const CK_OBJECT_HANDLE key = Only(CKO_PRIVATE_KEY);

  WriteFile(folder / "policy", "version = 1\n");
  ReloadKeys(*server_);
  EXPECT_EQ(SignWith(key), CKR_KEY_FUNCTION_NOT_PERMITTED);
  EXPECT_THAT(Labels(CKO_PRIVATE_KEY), IsEmpty());

  WriteFile(folder / "policy", "version = 1\n" + rule("main", "SignBatch"));
  ReloadKeys(*server_);
  EXPECT_THAT(Labels(CKO_PRIVATE_KEY), ElementsAre("main"));
  EXPECT_EQ(SignWith(key), CKR_OK);
}

TEST_F(Pkcs11Test, AHandleStaysWithItsVersion) {
  Load();
  const CK_OBJECT_HANDLE first = Only(CKO_PRIVATE_KEY);
  const std::string retired = "main/" + UpperHex(Read(first, CKA_ID));
  RotateKey(*server_, {"main", "--stage"});
  EXPECT_THAT(Labels(CKO_PRIVATE_KEY), ElementsAre("main"));

  RotateKey(*server_, {"main", "--promote"});
  EXPECT_EQ(SignWith(first), CKR_OK);
  EXPECT_THAT(Labels(CKO_PRIVATE_KEY), ElementsAre("main", retired));
  EXPECT_EQ(Only(CKO_PRIVATE_KEY, retired), first);
  EXPECT_EQ(SignWith(first), CKR_OK);
  EXPECT_EQ(SignWith(Only(CKO_PRIVATE_KEY)), CKR_SIGNATURE_INVALID);

  RotateKey(*server_, {"main", "--destroy"});
  EXPECT_EQ(SignWith(first), CKR_KEY_HANDLE_INVALID);
  // A session that stays open comes to see it too.
  EXPECT_TRUE(
      Eventually([&] { return token().Find(session_, {}).size() == 2; }));
}

}  // namespace
}  // namespace siglane::test
