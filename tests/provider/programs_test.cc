// Unmodified programs with the provider: openssl, OpenSSH, and nginx with curl.

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "absl/strings/str_split.h"
#include "crypto/curves/p384.h"
#include "tests/provider/site.h"

namespace siglane::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr char kSigned[] =
    R"(siglane_items_total{method="SignBatch",result="ok"})";

// Gives what it wrote, on either stream.
std::string Succeeds(const std::vector<std::string>& command,
                     const ProcessOptions& options = {}) {
  const Outcome outcome = RunProgram(command, options);
  EXPECT_EQ(outcome.exit_code, 0) << command[1] << ": " << outcome.err;
  return outcome.out + outcome.err;
}

class OpensslCommandTest : public Site {
 protected:
  OpensslCommandTest() { StartService(key_); }

  std::vector<std::string> Keys() const {
    return {"siglane:web", File("web.stub")};
  }
};

TEST_F(OpensslCommandTest, KeysWritesTheStub) {
  const Outcome stub = Siglane({"keys", "web", "--stub"});
  EXPECT_EQ(stub.out, ReadFile(File("web.stub"))) << stub.err;
  const Outcome refused = Siglane({"keys", "absent", "--stub"});
  EXPECT_NE(refused.exit_code, 0);
  EXPECT_EQ(refused.out, "");
}

TEST_F(OpensslCommandTest, AUriHoldsOneKeyAndNoCertificate) {
  EXPECT_EQ(Succeeds({"openssl", "storeutl", "-noout", "siglane:web"},
                     WithProvider()),
            "0: Pkey\nTotal found: 1\n");
  EXPECT_EQ(Succeeds({"openssl", "storeutl", "-certs", "siglane:web"},
                     WithProvider()),
            "Total found: 0\n");
}

TEST_F(OpensslCommandTest, DgstSigns) {
  WriteFile(File("message"), "a message");
  for (const std::string& key : Keys()) {
    Succeeds({"openssl", "dgst", "-sign", key, "-out", File("signature"),
              File("message")},
             WithProvider());
    EXPECT_TRUE(key_.VerifyDigest(OpenSslHash("SHA256", "a message"),
                                  ReadFile(File("signature"))));
  }
  Succeeds({"openssl", "dgst", "-verify", "siglane:web", "-signature",
            File("signature"), File("message")},
           WithProvider());
}

TEST_F(OpensslCommandTest, FlagsAndTheEnvironmentNeedNoConfigurationFile) {
  const Outcome signature = RunProgram(
      {"openssl", "pkeyutl", "-provider-path",
       std::filesystem::path(ModulePath()).parent_path(), "-provider",
       "siglane", "-provider", "default", "-sign", "-inkey", "siglane:web"},
      {.input = std::string(32, 'd'),
       .environment = {"SIGLANE_SERVER=unix:" + File("socket"),
                       "SIGLANE_TIMEOUT_MS=60000"}});
  EXPECT_TRUE(key_.VerifyDigest(std::string(32, 'd'), signature.out))
      << signature.err;
}

TEST_F(OpensslCommandTest, ReqAndX509MakeRequestsAndCertificates) {
  for (const std::string& key : Keys()) {
    Succeeds({"openssl", "req", "-new", "-key", key, "-sha384", "-subj",
              "/CN=leaf", "-out", File("request")},
             WithProvider());
    const std::string request = Succeeds(
        {"openssl", "req", "-in", File("request"), "-verify", "-text"});
    EXPECT_THAT(request, HasSubstr("verify OK"));
    EXPECT_THAT(request, HasSubstr("ecdsa-with-SHA384"));

    Succeeds({"openssl", "req", "-x509", "-key", key, "-subj", "/CN=authority",
              "-addext", "basicConstraints=CA:TRUE", "-out", File("ca")},
             WithProvider());
    Succeeds({"openssl", "x509", "-req", "-in", File("request"), "-CA",
              File("ca"), "-CAkey", key, "-out", File("leaf")},
             WithProvider());
    Succeeds({"openssl", "verify", "-check_ss_sig", "-CAfile", File("ca"),
              File("leaf")});
  }
}

TEST_F(OpensslCommandTest, SServerServesBothVersionsOfTls) {
  Certify("web", key_);
  for (const std::string& key : Keys()) {
    const Process server({"openssl", "s_server", "-accept", "127.0.0.1:0",
                          "-www", "-cert", File("web.crt"), "-key", key},
                         WithProvider());
    std::string address;
    ASSERT_TRUE(Eventually([&] {
      const std::string out = server.out();
      const size_t start = out.find("127.0.0.1:");
      if (start == std::string::npos || !out.ends_with('\n')) return false;
      address = out.substr(start, out.find('\n', start) - start);
      return true;
    })) << server.err();
    for (const std::string minor : {"2", "3"}) {
      EXPECT_THAT(Succeeds({"openssl", "s_client", "-connect", address,
                            "-brief", "-tls1_" + minor, "-CAfile",
                            File("web.crt"), "-verify_return_error"}),
                  HasSubstr("Protocol version: TLSv1." + minor));
    }
  }
  EXPECT_EQ(Metric(kSigned), 4);
}

TEST_F(OpensslCommandTest, AnErrorShowsNoControlOrDirectionCharacter) {
  EXPECT_THAT(RunProgram({"openssl", "pkey", "-in", "siglane:%C2%9B%E2%80%AE"},
                         WithProvider())
                  .err,
              HasSubstr(R"(key "\xc2\x9b\xe2\x80\xae")"));
}

using OpenSshTest = Site;

TEST_F(OpenSshTest, RefusesAStubAndStillReadsOrdinaryKeys) {
  if (RunProgram({"sh", "-c", "command -v ssh-keygen"}).exit_code != 0) {
    GTEST_SKIP() << "no ssh-keygen on the PATH";
  }
  Certify("web", key_);
  std::filesystem::permissions(File("web.stub"),
                               std::filesystem::perms::owner_all);
  for (const bool first : {false, true}) {
    provider_comes_first_ = first;
    Configure();
    const Outcome stub = RunProgram(
        {"ssh-keygen", "-y", "-f", File("web.stub")}, WithProvider());
    EXPECT_EQ(stub.exit_code, 255);
    EXPECT_THAT(stub.err, HasSubstr("Load key"));
    EXPECT_EQ(
        Succeeds({"ssh-keygen", "-y", "-f", File("web.key")}, WithProvider()),
        Succeeds({"ssh-keygen", "-y", "-f", File("web.key")}));
  }
}

// Programs that look a key up before they use it.
class ForbiddenKeyTest : public Site {
 protected:
  // Besides "web" it has the key "two words?", which no one may use.
  void StartGrantingWebTo(const std::string& socket) {
    std::filesystem::remove(File("audit"));
    WriteFile(File("policy.toml"),
              "version = 1\n[[allow]]\nidentities = ['unix:" + File(socket) +
                  "']\nkeys = ['web']\nmethods = ['SignBatch']\n");
    StartService(
        key_, {"--policy", File("policy.toml"), "--audit-log", File("audit")});
  }

  bool DenialsReach(int count, const std::string& method) const {
    const std::string denial =
        R"("method":")" + method +
        R"(","key":"two words?","count":1,"outcome":"permission_denied")";
    return Eventually([&] {
      const std::vector<std::string> parts =
          absl::StrSplit(ReadFile(File("audit")), denial);
      return std::ssize(parts) == count + 1;
    });
  }
};

TEST_F(ForbiddenKeyTest, EachAttemptLeavesALineThatNamesTheKey) {
  const std::string id = "two words?";
  WriteFile(File("peer"), key_.Spki());
  // A caller that no rule names cannot even list the keys.
  for (const char* socket : {"socket", "elsewhere"}) {
    StartGrantingWebTo(socket);
    int denials = 0;
    for (const auto& command : std::vector<std::vector<std::string>>{
             {"sign", "--key", id, File("peer")},
             {"verify", "--key", id, File("peer")},
             {"keys", "--stub", id}}) {
      const Outcome outcome = Siglane(command);
      EXPECT_EQ(outcome.exit_code, 3);
      EXPECT_THAT(outcome.err, HasSubstr("the policy does not let"));
      ASSERT_TRUE(DenialsReach(++denials, "SignBatch")) << command[0];
    }
    EXPECT_EQ(Siglane({"derive", "--key", id, File("peer")}).exit_code, 3);
    ASSERT_TRUE(DenialsReach(1, "DeriveBatch"));
    EXPECT_NE(RunProgram({"openssl", "dgst", "-sign", "siglane:two words%3F",
                          File("peer")},
                         WithProvider())
                  .exit_code,
              0);
    ASSERT_TRUE(DenialsReach(++denials, "SignBatch"));
  }
}

std::string FreePort() {
  sockaddr_in address{.sin_family = AF_INET,
                      .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  EXPECT_EQ(bind(probe, reinterpret_cast<sockaddr*>(&address), size), 0);
  getsockname(probe, reinterpret_cast<sockaddr*>(&address), &size);
  close(probe);
  return std::to_string(ntohs(address.sin_port));
}

class NginxTest : public Site {
 protected:
  void SetUp() override {
    if (std::getenv("SIGLANE_NGINX") == nullptr) {
      GTEST_SKIP() << "SIGLANE_NGINX does not name an nginx binary";
    }
    Certify("web", key_);
  }

  // Killing the master would leave its workers.
  void TearDown() override {
    if (!nginx_) return;
    nginx_->Signal(SIGTERM);
    EXPECT_EQ(nginx_->Wait(), 0);
    EXPECT_THAT(Log(), Not(HasSubstr("[alert]")));
  }

  // Under root, the workers become nobody unless they must `keep_user`.
  void WriteConfiguration(const std::string& greeting, bool keep_user = true) {
    std::string text = keep_user && geteuid() == 0 ? "user root;\n" : "";
    text += R"(daemon off; worker_processes 2; pid nginx.pid;
error_log stderr notice; events {}
http {
  access_log off;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  server {
    ssl_protocols TLSv1.2 TLSv1.3;
    ssl_certificate web.crt;
    ssl_certificate_key web.stub;
    listen 127.0.0.1:)";
    WriteFile(File("nginx.conf"), text + port_ + " ssl; return 200 '" +
                                      greeting + " $ssl_protocol'; }\n}\n");
  }

  void StartNginx() {
    nginx_.emplace(
        std::vector<std::string>{"setpriv", "--pdeathsig", "TERM",
                                 std::getenv("SIGLANE_NGINX"), "-e", "stderr",
                                 "-p", File(""), "-c", File("nginx.conf")},
        WithProvider());
    Eventually([&] { return Logged("start worker") || !nginx_->running(); });
    ASSERT_TRUE(nginx_->running()) << Log();
  }

  void Reload(const std::string& greeting) {
    WriteConfiguration(greeting);
    const size_t before = Log().size();
    nginx_->Signal(SIGHUP);
    ASSERT_TRUE(Eventually([&] {
      const std::string log = Log().substr(before);
      return log.find("exited with") != log.rfind("exited with");
    })) << Log();
  }

  Outcome Curl(const std::string& version) const {
    return RunProgram({"curl", "--disable", "--silent", "--show-error",
                       "--noproxy", "*", "--tlsv" + version, "--tls-max",
                       version, "--cacert", File("web.crt"), "--resolve",
                       "localhost:" + port_ + ":127.0.0.1",
                       "https://localhost:" + port_});
  }

  void ExpectServing(const std::string& greeting) const {
    for (const char* version : {"1.2", "1.3"}) {
      const Outcome page = Curl(version);
      EXPECT_EQ(page.out, greeting + " TLSv" + version) << page.err << Log();
    }
  }

  void ExpectFailing(const std::string& cause) const {
    for (const char* version : {"1.2", "1.3"}) {
      const size_t before = Log().size();
      EXPECT_THAT(Curl(version).err, HasSubstr("alert internal error"));
      EXPECT_TRUE(Eventually([&] { return Logged(cause, before); })) << Log();
    }
  }

 private:
  std::string Log() const { return nginx_->err(); }
  bool Logged(const std::string& text, size_t from = 0) const {
    return Log().find(text, from) != std::string::npos;
  }

  const std::string port_ = FreePort();
  std::optional<Process> nginx_;
};

TEST_F(NginxTest, StartsWithoutTheServiceAndOutlivesItsRestarts) {
  WriteConfiguration("hello");
  ASSERT_NO_FATAL_FAILURE(StartNginx());
  for (int outage = 0; outage < 2; ++outage) {
    ExpectFailing("signing service unavailable");
    StartService(key_);
    ExpectServing("hello");
    EXPECT_EQ(Metric(kSigned), 2);
    StopService();
  }
}

TEST_F(NginxTest, ServesAfterAReloadAndFollowsARotatedKey) {
  StartService(key_);
  WriteConfiguration("first");
  ASSERT_NO_FATAL_FAILURE(StartNginx());
  ExpectServing("first");
  Reload("second");
  ExpectServing("second");

  const OpenSslKey next;
  StartService(next);
  ExpectFailing("key has changed");
  Certify("web", next);
  WriteFile(File("web.stub"), Siglane({"keys", "web", "--stub"}).out);
  Reload("third");
  ExpectServing("third");
}

TEST_F(NginxTest, ServesAP384CertificateUntilItsKeyIsDestroyed) {
  const OpenSslKey web = OpenSslKey::On(kP384);
  StartService(web);
  Certify("web", web);
  WriteFile(File("web.stub"), Siglane({"keys", "web", "--stub"}).out);
  WriteConfiguration("hello");
  ASSERT_NO_FATAL_FAILURE(StartNginx());
  ExpectServing("hello");
  Rotate({"web"});
  ExpectServing("hello");
  EXPECT_EQ(Metric(kSigned), 4);
  Rotate({"web", "--destroy"});
  ExpectFailing("key has changed");
}

TEST_F(NginxTest, WorkersOfAnotherUserNeedTheSocketsGroup) {
  if (geteuid() != 0) GTEST_SKIP() << "only root's workers change their user";
  std::filesystem::permissions(
      File(""),
      std::filesystem::perms::others_exec | std::filesystem::perms::group_exec,
      std::filesystem::perm_options::add);
  WriteConfiguration("hello", /*keep_user=*/false);
  ASSERT_NO_FATAL_FAILURE(StartNginx());
  StartService(key_);
  ExpectFailing("Permission denied");
  StartService(key_, {"--socket-mode", "660", "--socket-group", "nogroup"});
  ExpectServing("hello");
}

TEST_F(NginxTest, WorkersUseMutualTlsWithFilesThatTheMasterRead) {
  Configure(StartServiceWithMutualTls());
  WriteConfiguration("hello", /*keep_user=*/false);
  ASSERT_NO_FATAL_FAILURE(StartNginx());
  ExpectServing("hello");
}

}  // namespace
}  // namespace siglane::test
