// Reading options, policies and key folders, without a server.

#include "server/config/configuration.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "crypto/backend.h"
#include "server/access/policy.h"
#include "server/keys/key_store.h"
#include "tests/server/error_of.h"
#include "tests/support/files.h"
#include "tests/support/openssl_key.h"

namespace siglane::server {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class FilesTest : public testing::Test {
 protected:
  fs::path Write(const std::string& name, const std::string& content) const {
    fs::create_directories((folder_ / name).parent_path());
    test::WriteFile(folder_ / name, content);
    fs::permissions(folder_ / name, fs::perms(0600));
    return folder_ / name;
  }

  const test::TempFolder folder_;
};

class ConfigurationTest : public FilesTest {
 protected:
  absl::StatusOr<Options> Read(Flags flags, std::vector<const char*> variables,
                               const std::string& file) const {
    flags.insert({"config", {Write("c.toml", file)}});
    variables.push_back(nullptr);
    Options options;
    absl::Status status = Configure(flags, variables.data(), options);
    if (!status.ok()) return status;
    return options;
  }
};

TEST_F(ConfigurationTest, AFlagBeatsTheEnvironmentWhichBeatsTheFile) {
  const Options options =
      Read({{"workers", {"1"}}, {"insecure", {"false"}}},
           {"SIGLANE_SERVE_WORKERS=2", "SIGLANE_SERVE_KEY_CACHE_MIB=020",
            "SIGLANE_SERVE_RTR= a:1\n b:2", "SIGLANE_SERVER=x",
            "SIGLANE_SERVICE_PORT=7443"},
           R"(workers = 3
              key-cache-mib = 30
              nonces = 'hedged'  # A comment.
              insecure = true
              rtr = "c:3"
              bind-key = []
              listen = [
                "[::1]:7443",
                "unix:run/socket",
              ]
              slurm = "slurm.json"
              policy = "/etc/policy.toml"
              audit-log = "-")")
          .value();
  EXPECT_EQ(options.workers, 1);
  EXPECT_EQ(options.key_cache_mib, 20);
  EXPECT_EQ(options.nonces, NonceMode::kHedged);
  EXPECT_FALSE(options.insecure);
  EXPECT_THAT(options.rtr, ElementsAre("a:1", "b:2"));
  EXPECT_THAT(
      options.listen,
      ElementsAre("[::1]:7443", "unix:" + (folder_ / "run/socket").string()));
  EXPECT_EQ(options.slurm, folder_ / "slurm.json");
  EXPECT_EQ(options.policy, "/etc/policy.toml");
  EXPECT_EQ(options.audit_log, "-");
}

TEST_F(ConfigurationTest, EveryOptionHasAVariableAKeyAndARowInTheManual) {
  const std::string manual =
      test::ReadFile(SIGLANE_DOCS_DIR "/configuration.md");
  for (const OptionSpec& option : AllOptions()) {
    const std::string row = "\n| `--" + option.name;
    EXPECT_THAT(manual, testing::ContainsRegex("\n\\" + row.substr(1) + "[ `]"))
        << option.name;
    if (option.only_from != OptionSpec::kAnywhere) continue;
    const std::string name =
        "SIGLANE_SERVE_" +
        absl::AsciiStrToUpper(absl::StrReplaceAll(option.name, {{"-", "_"}}));
    const std::string value = option.kind == OptionSpec::Kind::kSwitch ? "true"
                              : option.name == "nonces"                ? "pool"
                              : option.name == "log-format"            ? "json"
                                                                       : "1";
    const bool bare = option.kind == OptionSpec::Kind::kSwitch ||
                      option.kind == OptionSpec::Kind::kNumber;
    const Flags flags = option.needs_keys ? Flags{{"keys", {"k"}}} : Flags();
    const std::string variable = (name + "=").append(value);
    EXPECT_EQ(Read(flags, {variable.c_str()}, "#").value().origins[option.name],
              name);
    EXPECT_THAT(Read(flags, {},
                     option.name + " = " + (bare ? value : "'" + value + "'"))
                    .value()
                    .origins[option.name],
                HasSubstr("c.toml, line 1"));
  }
}

TEST_F(ConfigurationTest, AMistakeIsNamedWithItsSource) {
  for (const auto& [file, error] : std::map<std::string, std::string>{
           {"\nwrokers = 2", "c.toml, line 2: \"wrokers\" is not an option"},
           {"tls_cert = 'a'", "write tls-cert"},
           {"", "c.toml is empty"},
           {"[serve]\nworkers = 2", "no sections"},
           {"workers = 0", "line 1: workers: \"0\" is not a number from 1"},
           {"workers = '2'", "workers: expected a whole number"},
           {"workers = 1\nworkers = 1", "line 2: not TOML"},
           {"socket-mode = 660", "socket-mode: expected one value, in quotes"},
           {"insecure = 'no'", "insecure: expected true or false"},
           {"keys = ['a', 'b']", "keys: expected one value"},
           {"keys = /etc/keys", "line 1: not TOML"},
           {"keys = ''", "keys: the value is empty"},
           {R"(keys = "a\u0000b")", "NUL"},
           {"rtr = ['a:1', 2]", "rtr: expected"},
           {"check = true", "check cannot be set in the file"},
           {"config = 'c.toml'", "config cannot be set in the file"},
           {"bind-key = 'a=1'", "line 1: bind-key needs --keys"},
           {std::string(5 << 20, '#'), "over 4 MiB"},
       }) {
    // Even where a flag overrides it.
    EXPECT_THAT(ErrorOf(Read({{"workers", {"1"}}}, {}, file)),
                HasSubstr(error));
  }
  for (const auto& [variable, error] : std::map<std::string, std::string>{
           {"SIGLANE_SERVE_WROKERS=2", "WROKERS\" in the environment is not"},
           {"SIGLANE_SERVE_WORKERS=2x", "SIGLANE_SERVE_WORKERS: \"2x\""},
           {"SIGLANE_SERVE_POLICY=",
            "SIGLANE_SERVE_POLICY: the value is empty"},
           {"SIGLANE_SERVE_INSECURE=no", "\"no\" is not one of true, false"},
           {"SIGLANE_SERVE_CHECK=true", "only the flag"},
       }) {
    EXPECT_THAT(ErrorOf(Read({}, {variable.c_str()}, "#")), HasSubstr(error));
  }
  EXPECT_THAT(ErrorOf(Read({{"config", {folder_ / "none"}}}, {}, "#")),
              HasSubstr("none: No such file"));
  EXPECT_THAT(ErrorOf(Read({{"config", {folder_.path()}}}, {}, "#")),
              HasSubstr("Is a directory"));
}

TEST_F(ConfigurationTest, FilesAreReadAsWindowsSavesThem) {
  const std::u16string wide = u"\uFEFF# A note\r\nkeys = \"/cl\u00E9s\"\r\n";
  std::string little;
  std::string big;
  for (const char16_t unit : wide) {
    little += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
    big += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
  }
  for (const std::string& file : {std::string("\uFEFFkeys = \"/clés\"\r\n"),
                                  little, big, little.substr(2)}) {
    EXPECT_EQ(Read({}, {}, file).value().keys, "/clés");
  }
  EXPECT_THAT(ErrorOf(Read({}, {}, "keys = \"/cl\xe9s\"")), HasSubstr("utf-8"));
}

class PolicyFileTest : public FilesTest {
 protected:
  absl::StatusOr<Policy> Read(const std::string& text,
                              bool insecure = false) const {
    return Policy::Load(Write("p.toml", text), insecure);
  }
};

TEST_F(PolicyFileTest, AGrantNeedsIdentityKeyAndMethodInOneRule) {
  const Policy policy = Read(R"(version = 1
      [[allow]]
      identities = ["dns:A.test", "unix:/s"]
      keys = ["one", "web-*"]
      methods = ["SignBatch"]
      [[allow]]
      identities = ["dns:a.test", "spiffe://test/b"]
      keys = "two"
      methods = ["SignPaths", "DeriveBatch"])")
                            .value();
  const auto may = [&](std::vector<std::string> names, KeyUse use,
                       std::optional<std::string_view> key) {
    const Caller caller{Caller::Via::kTls, std::move(names)};
    const std::string* name = policy.Grantee(caller, use, key);
    return name != nullptr ? *name : "";
  };
  using enum KeyUse;
  EXPECT_EQ(may({"dns:x", "dns:a.test"}, kSignBatch, "one"), "dns:a.test");
  EXPECT_EQ(may({"dns:a.test"}, kSignBatch, "web-7"), "dns:a.test");
  EXPECT_EQ(may({"dns:a.test"}, kSignPaths, "two"), "dns:a.test");
  EXPECT_EQ(may({"spiffe://test/b"}, kDeriveBatch, {}), "spiffe://test/b");
  for (const char* key : {"two", "on", "one1", "web", "x-web-", "", "*"}) {
    EXPECT_EQ(may({"dns:a.test"}, kSignBatch, key), "") << key;
  }
  EXPECT_EQ(may({"dns:a.test"}, kSignPaths, "one"), "");
  EXPECT_EQ(may({"dns:b.a.test", "dns:*.test"}, kSignBatch, "one"), "");
  EXPECT_EQ(may({"spiffe://test/B", "spiffe://test/b/c"}, kSignPaths, "two"),
            "");
  EXPECT_EQ(may({"unix:/s"}, kDeriveBatch, {}), "");
  EXPECT_EQ(may({}, kSignBatch, "one"), "");
  EXPECT_FALSE(
      Read("version = 1")->HasGrants({Caller::Via::kUnixSocket, {"unix:/s"}}));
}

TEST_F(PolicyFileTest, AMistakeIsNamedWithItsLine) {
  const std::string rule = "version = 1\n[[allow]]\n";
  for (const auto& [text, error] : std::map<std::string, std::string>{
           {"", "begins with version = 1"},
           {"deny = 1\nversion = 2", "line 2: this release reads only"},
           {"version = '1'", "without quotes"},
           {"version = 1\n[[deny]]", "line 2: \"deny\" is not"},
           {"version = 1\n[allow]", "begins with [[allow]]"},
           {"version = 1\nallow = [{}, 1]", "begins with [[allow]]"},
           {rule + "key = 'a'", "line 3: \"key\" is not"},
           {rule + "keys = [1]", "expected an array of strings"},
           {rule + "keys = 'a*b'", "not at its end"},
           {rule + "methods = 'VerifyBatch'", "no other method needs"},
           {rule + "identities = 'a.test'", "is not dns:NAME"},
           {rule + "identities = 'dns:*.test'", "matched exactly"},
           {rule + "identities = 'dns: a'", "has a space"},
           {rule + "identities = 'anonymous'", "needs --insecure"},
           {rule + "identities = 'dns:a'\nmethods = []",
            "line 2: the rule lacks keys"},
       }) {
    EXPECT_THAT(ErrorOf(Read(text)),
                AllOf(HasSubstr("p.toml"), HasSubstr(error)));
  }
}

class KeyFolderTest : public FilesTest {
 protected:
  absl::StatusOr<KeyStore> Load(const KeyRoles& roles = {},
                                const KeyStore& before = KeyStore()) const {
    return KeyStore::Load(folder_.path(), {}, *Backend::Select().value(), roles,
                          before);
  }

  const test::OpenSslKey key_;
};

TEST_F(KeyFolderTest, AKubernetesMountLoadsAndTheRestIsPassedOver) {
  Write("..2026_01_01/tls.key", key_.PrivatePem());
  fs::create_directory_symlink("..2026_01_01", folder_ / "..data");
  fs::create_symlink("..data/tls.key", folder_ / "tls.key");
  for (const char* name : {"bare", "as64496.2026.pem", "clé.pem"}) {
    Write(name, test::OpenSslKey().PrivatePem());
  }
  for (const char* name : {"tls.crt", "tls.pub", "tls.key.pub", "TLS.CSR",
                           ".tls.key.swp", "old/tls.key"}) {
    Write(name, "not a key");
  }
  ASSERT_EQ(mkfifo((folder_ / "pipe").c_str(), 0600), 0);

  const KeyStore store = Load().value();
  std::vector<std::string> ids;
  for (const auto& [id, key] : store.keys()) ids.push_back(id);
  EXPECT_THAT(ids, ElementsAre("as64496.2026", "bare", "clé", "tls"));
  EXPECT_EQ(store.Find("tls").value()->spki, key_.Spki());
  EXPECT_TRUE(absl::IsNotFound(store.Find("tls.key").status()));
}

TEST_F(KeyFolderTest, TwoFilesWithOneIdAreBothNamed) {
  Write("a.pem", key_.PrivatePem());
  Write("a.key", key_.PrivatePem());
  EXPECT_THAT(ErrorOf(Load()), AllOf(HasSubstr("a.pem"), HasSubstr("a.key")));
}

TEST_F(KeyFolderTest, OneBadFileStopsTheLoad) {
  EXPECT_THAT(ErrorOf(Load()), HasSubstr("no key files"));
  Write("a.pem", key_.PrivatePem());
  Write("b.pem", "");
  EXPECT_THAT(ErrorOf(Load()), HasSubstr("b.pem"));
  fs::remove(folder_ / "b.pem");
  fs::create_symlink("gone", folder_ / "c.pem");
  EXPECT_THAT(ErrorOf(Load()), HasSubstr("c.pem"));
  fs::remove(folder_ / "c.pem");
  for (const char* name : {"\xe9.pem", "\xc0\x80.pem", "\xed\xa0\x80.pem"}) {
    Write(name, key_.PrivatePem());
    EXPECT_THAT(ErrorOf(Load()), HasSubstr("UTF-8"));
    fs::remove(folder_ / name);
  }
  EXPECT_THAT(ErrorOf(KeyStore::Load(folder_ / "a.pem", {},
                                     *Backend::Select().value())),
              HasSubstr("needs a folder"));
}

TEST_F(KeyFolderTest, AKeyHasOnePurposeUnderAllItsIdsAndAcrossAReload) {
  const KeyRoles roles{.for_agreement = {"a"}};
  Write("b.pem", key_.PrivatePem());
  EXPECT_THAT(ErrorOf(Load(roles)), HasSubstr("--agreement-key: no key"));
  Write("a.pem", key_.PrivatePem());
  EXPECT_THAT(ErrorOf(Load(roles)), HasSubstr("only one purpose"));
  EXPECT_TRUE(Load({.for_agreement = {"a", "b"}}).ok());
  fs::remove(folder_ / "b.pem");
  EXPECT_THAT(ErrorOf(Load({{{"a", {.asns = {1}}}}, {"a"}})),
              HasSubstr("signs nothing"));

  const KeyStore before = Load(roles).value();
  fs::rename(folder_ / "a.pem", folder_ / "b.pem");
  EXPECT_THAT(ErrorOf(Load(roles, before)), HasSubstr("only one purpose"));
}

TEST_F(KeyFolderTest, ABoundKeyCanBeWithdrawnButNotUnboundByRenaming) {
  const KeyRoles roles{.bindings = {{"a", {.asns = {1}}}}};
  Write("a.pem", key_.PrivatePem());
  const KeyStore before = Load(roles).value();
  fs::rename(folder_ / "a.pem", folder_ / "old.pem");
  EXPECT_THAT(ErrorOf(Load(roles, before)), HasSubstr("would be unbound"));
  Write("old.pem", test::OpenSslKey().PrivatePem());
  const KeyStore without = Load(roles, before).value();
  Write("a.pem", test::OpenSslKey().PrivatePem());
  const KeyStore with = Load(roles, without).value();
  EXPECT_THAT(with.Find("a").value()->binding.asns, ElementsAre(1));
  EXPECT_EQ(with.Find("old").value(), without.Find("old").value());
}

}  // namespace
}  // namespace siglane::server
