// Versions in a key folder, with the names written out: they are a stored
// format.

#include <gmock/gmock.h>
#include <poll.h>
#include <sys/stat.h>

#include <future>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/escape.h"
#include "base/pem_writer.h"
#include "crypto/backend.h"
#include "server/keys/key_store.h"
#include "tests/faults/obstacles.h"
#include "tests/server/error_of.h"
#include "tests/support/process.h"

namespace siglane::server {
namespace {

namespace fs = std::filesystem;
using test::OpenSslKey;
using testing::ElementsAre;
using testing::HasSubstr;

std::string SkiOf(const OpenSslKey& key) {
  return test::OpenSslHash("SHA1", key.Spki().substr(key.Spki().size() - 65));
}

class VersionsTest : public testing::Test {
 protected:
  static std::string Next(const OpenSslKey& key, const std::string& id = "k") {
    return absl::StrCat(id, ".next-", UpperHex(SkiOf(key)));
  }
  static std::string Retired(const OpenSslKey& key, int year,
                             const std::string& id = "k") {
    return absl::StrCat(id, ".retired-", year, "0102T030405Z-",
                        UpperHex(SkiOf(key)));
  }
  void Write(const std::string& name, const std::string& content) const {
    test::WriteFile(folder_ / name, content);
    fs::permissions(folder_ / name, fs::perms(0600));
  }
  // a is current, b next, c retired, and d retired before it and destroyed.
  void WriteEveryState() const {
    Write("k.pem", a_.PrivatePem());
    Write(Next(b_), b_.PrivatePem());
    Write(Retired(c_, 2026), c_.PrivatePem());
    Write(Retired(c_, 2026) + ".pub", c_.Spki());
    Write(Retired(d_, 2025) + ".pub", d_.Spki());
  }
  absl::StatusOr<KeyStore> Load(const KeyRoles& roles = {},
                                const KeyStore& before = KeyStore()) const {
    return KeyStore::Load(folder_.path(), {}, *Backend::Select().value(), roles,
                          before);
  }
  // As in "c retired usable".
  std::vector<std::string> Versions(const KeyStore& store,
                                    const std::string& id = "k") const {
    const std::map<std::string, const char*> letters = {
        {a_.Spki(), "a"}, {b_.Spki(), "b"}, {c_.Spki(), "c"}, {d_.Spki(), "d"}};
    std::vector<std::string> versions;
    for (const SharedKey& key : store.VersionsOf(id)) {
      versions.push_back(absl::StrCat(letters.at(key->spki), " ",
                                      NameOf(key->state),
                                      key->usable() ? " usable" : ""));
    }
    return versions;
  }
  static std::string CertificateOf(const OpenSslKey& key, const char* form,
                                   const std::string& comment = "none") {
    const test::TempFolder folder;
    test::WriteFile(folder / "key", key.PrivatePem());
    return test::RunProgram({"openssl", "req", "-x509", "-key", folder / "key",
                             "-subj", "/CN=k", "-addext",
                             "nsComment=" + comment, "-outform", form})
        .out;
  }

  const test::TempFolder folder_;
  const OpenSslKey a_, b_, c_, d_;
};

TEST_F(VersionsTest, OnlyTheCurrentAndIntactRetiredOnesAreFound) {
  WriteEveryState();
  const KeyStore store = Load().value();
  EXPECT_THAT(Versions(store), ElementsAre("a current usable", "b next",
                                           "c retired usable", "d retired"));
  EXPECT_EQ(store.keys().size(), 1U);
  EXPECT_EQ(store.Find("k").value()->spki, a_.Spki());
  EXPECT_EQ(store.Find("k", SkiOf(a_)).value()->spki, a_.Spki());
  EXPECT_EQ(store.Find("k", SkiOf(c_)).value()->spki, c_.Spki());
  for (const auto& [ski, cause] : std::map<std::string, const char*>{
           {SkiOf(b_), "not yet promoted"},
           {SkiOf(d_), "lost its private half"},
           {SkiOf(OpenSslKey()), "does not exist"},
           {UpperHex(SkiOf(a_)), "of 40 bytes"}}) {
    const absl::Status status = store.Find("k", ski).status();
    EXPECT_TRUE(absl::IsNotFound(status)) << cause;
    EXPECT_THAT(std::string(status.message()), HasSubstr(cause));
  }
}

TEST_F(VersionsTest, AnSkiDoesNotReachAnotherIdsKey) {
  WriteEveryState();
  Write("other.pem", OpenSslKey().PrivatePem());
  const KeyStore store = Load().value();
  EXPECT_FALSE(store.Find("other", SkiOf(a_)).ok());
  EXPECT_FALSE(store.Find("other", SkiOf(c_)).ok());
}

TEST_F(VersionsTest, NamesThatOnlyResembleVersionsKeepTheirIds) {
  const std::string ski = UpperHex(SkiOf(a_));
  const std::map<std::string, std::string> ids = {
      {"k.pem", "k"},
      {"k.next.pem", "k.next"},
      {"k.retired.1.pem", "k.retired.1"},
      {Next(a_) + ".pem", Next(a_)},
      {"m.next", "m"},
      {"n.retired-20260102", "n"},
      {"o.retired-20261302T030405Z-" + ski, "o"},
      {"p.next-" + ski.substr(1), "p"},
      {"next-" + ski, "next-" + ski}};
  for (const auto& [name, id] : ids) Write(name, a_.PrivatePem());
  Write("k.next.pub", "not a key");
  const KeyStore store = Load().value();
  EXPECT_EQ(store.AllVersions().size(), ids.size());
  for (const auto& [name, id] : ids) EXPECT_TRUE(store.Find(id).ok()) << name;
}

TEST_F(VersionsTest, AnIdWithDotsHasItsOwnVersions) {
  Write("k.pem", a_.PrivatePem());
  Write("k.clé.key", b_.PrivatePem());
  Write(Retired(c_, 2026, "k.clé"), c_.PrivatePem());
  const KeyStore store = Load().value();
  EXPECT_THAT(Versions(store), ElementsAre("a current usable"));
  EXPECT_THAT(Versions(store, "k.clé"),
              ElementsAre("b current usable", "c retired usable"));
}

TEST_F(VersionsTest, AVersionThatIsNotWhatItsNameSaysStopsTheLoad) {
  Write("k.pem", a_.PrivatePem());
  Write(Next(b_), c_.PrivatePem());
  EXPECT_THAT(ErrorOf(Load()), HasSubstr("not the one in its name"));
  Write(Next(b_), "");
  EXPECT_THAT(ErrorOf(Load()), HasSubstr(Next(b_)));
  Write(Next(b_), b_.PrivatePem());
  Write("k.pem",
        test::RunProgram({"openssl", "genpkey", "-algorithm", "X25519"}).out);
  EXPECT_THAT(ErrorOf(Load()), HasSubstr("have one curve"));
}

TEST_F(VersionsTest, RemovingTheCurrentFileWithdrawsThemAll) {
  WriteEveryState();
  const KeyStore before = Load().value();
  fs::remove(folder_ / "k.pem");
  EXPECT_THAT(ErrorOf(Load()), HasSubstr("no key files"));
  Write("other.pem", OpenSslKey().PrivatePem());
  EXPECT_THAT(Versions(Load().value()), ElementsAre());
  EXPECT_THAT(Versions(before.LimitedTo(ListKeyNames(folder_.path()))),
              ElementsAre());
}

TEST_F(VersionsTest, BindingsAndPurposesHoldForEveryVersion) {
  WriteEveryState();
  const KeyRoles bound{.bindings = {{"k", {.asns = {1}}}}};
  const KeyRoles agreeing{.for_agreement = {"k"}};
  const KeyStore before = Load(bound).value();
  for (const SharedKey& key : before.AllVersions()) {
    EXPECT_THAT(key->binding.asns, ElementsAre(1));
  }
  for (const SharedKey& key : Load(agreeing).value().AllVersions()) {
    EXPECT_TRUE(key->for_agreement());
  }
  Write("free.pem", c_.PrivatePem());
  EXPECT_THAT(ErrorOf(Load(bound, before)), HasSubstr("would be unbound"));
  EXPECT_THAT(ErrorOf(Load(agreeing)), HasSubstr("only one purpose"));
}

TEST_F(VersionsTest, APrivateHalfIsKeptOnceAndGoesWithItsFile) {
  WriteEveryState();
  // Only then are the files' contents remembered.
  std::this_thread::sleep_for(std::chrono::milliseconds(2100));
  KeyStore store = Load().value();
  const auto of_a = store.Find("k").value()->secret();
  const auto of_c = store.Find("k", SkiOf(c_)).value()->secret();

  fs::remove(folder_ / Retired(c_, 2026));
  fs::remove(folder_ / (Retired(d_, 2025) + ".pub"));
  fs::copy_file(folder_ / "k.pem", folder_ / Retired(a_, 2027));
  fs::rename(folder_ / Next(b_), folder_ / "k.pem");
  store = store.LimitedTo(ListKeyNames(folder_.path()));
  EXPECT_THAT(Versions(store),
              ElementsAre("a current usable", "b next", "c retired"));
  EXPECT_TRUE(of_c.expired());

  store = Load({}, store).value();
  EXPECT_THAT(Versions(store),
              ElementsAre("b current usable", "a retired usable", "c retired"));
  EXPECT_EQ(store.Find("k", SkiOf(a_)).value()->secret().lock(), of_a.lock());
  fs::remove(folder_ / Retired(a_, 2027));
  store = Load({}, store).value();
  EXPECT_TRUE(of_a.expired());
}

TEST_F(VersionsTest, ARotationBetweenListingAndReadingLosesNoVersion) {
  Write("k.pem", a_.PrivatePem());
  // Reading this one waits for its passphrase.
  Write("early.pem", test::RunProgram({"openssl", "pkcs8", "-topk8", "-passout",
                                       "pass:word"},
                                      {.input = OpenSslKey().PrivatePem()})
                         .out);
  const fs::path passphrase = folder_ / ".passphrase";
  std::optional<test::NamedPipe> pipe(std::in_place, passphrase);
  pipe->Write("w");
  auto loading = std::async(std::launch::async, [&] {
    return KeyStore::Load(folder_.path(), passphrase,
                          *Backend::Select().value());
  });
  {
    const OwnedDescriptor end(open(passphrase.c_str(), O_RDWR | O_CLOEXEC));
    pollfd unread{.fd = end.get(), .events = POLLIN};
    EXPECT_TRUE(test::Soon([&] { return poll(&unread, 1, 0) == 0; }));
  }
  Write(Retired(a_, 2026), a_.PrivatePem());
  Write("k.pem", b_.PrivatePem());
  fs::remove(passphrase);
  Write(".passphrase", "word");
  pipe->Write("ord");
  pipe.reset();
  EXPECT_THAT(Versions(loading.get().value()),
              ElementsAre("b current usable", "a retired usable"));
}

TEST_F(VersionsTest, ACertificateGoesToTheVersionWhoseKeyItHas) {
  WriteEveryState();
  const std::string of_c = CertificateOf(c_, "DER");
  const std::string of_b = CertificateOf(b_, "DER");
  Write("k.crt", of_c);
  Write(Retired(c_, 2026) + ".crt", CertificateOf(c_, "DER", "older"));
  Write(Next(b_) + ".crt", "\xEF\xBB\xBF" + b_.PrivatePem() +
                               ToPem("CERTIFICATE", of_b) +
                               CertificateOf(a_, "PEM"));
  std::vector<std::string> served;
  for (const SharedKey& key : Load().value().AllVersions()) {
    served.push_back(key->certificate);
  }
  EXPECT_THAT(served, ElementsAre("", of_b, of_c, ""));
}

TEST_F(VersionsTest, NoCertificateFileStopsALoad) {
  Write("k.pem", a_.PrivatePem());
  const auto served = [&] {
    return Load().value().Find("k").value()->certificate;
  };
  for (const std::string& content :
       {std::string(), std::string(2 << 20, 'x'), a_.PrivatePem(),
        CertificateOf(b_, "PEM"), CertificateOf(a_, "PEM").substr(0, 300),
        CertificateOf(a_, "PEM", std::string(kMaxCertificateBytes, 'x'))}) {
    Write("k.crt", content);
    EXPECT_EQ(served(), "");
  }
  fs::remove(folder_ / "k.crt");
  fs::create_symlink("gone", folder_ / "k.crt");
  ASSERT_EQ(mkfifo((folder_ / "k.CRT").c_str(), 0600), 0);
  EXPECT_EQ(served(), "");
  Write("k.Crt", CertificateOf(a_, "PEM"));
  EXPECT_NE(served(), "");
}

TEST_F(VersionsTest, AnOptionThatTheCurveCannotServeStopsTheLoad) {
  Write("k.pem", OpenSslKey::On(kSm2).PrivatePem());
  EXPECT_THAT(ErrorOf(Load({.for_agreement = {"k"}})), HasSubstr("only signs"));
  Write("k.pem", OpenSslKey::On(kP384).PrivatePem());
  EXPECT_TRUE(Load({.for_agreement = {"k"}}).ok());
  EXPECT_THAT(ErrorOf(Load({.bindings = {{"k", {.asns = {1}}}}})),
              HasSubstr("only with P-256"));
}

TEST_F(VersionsTest, AKeyHasABoundedNumberOfVersions) {
  Write("k.pem", a_.PrivatePem());
  const auto add = [&] {
    const OpenSslKey key;
    Write(Retired(key, 2026) + ".pub", key.Spki());
  };
  for (size_t i = 1; i < kMaxVersionsOfKey; ++i) add();
  EXPECT_EQ(Load().value().AllVersions().size(), kMaxVersionsOfKey);
  add();
  EXPECT_THAT(ErrorOf(Load()), HasSubstr("rotate --drop"));
}

}  // namespace
}  // namespace siglane::server
