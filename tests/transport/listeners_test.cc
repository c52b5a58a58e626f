// Listeners, TLS and the reloading of certificates, with the real binary.

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "tests/end_to_end/signature_client.h"
#include "tests/support/certificates.h"

namespace siglane::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

constexpr char kServerNames[] = "DNS:localhost,IP:127.0.0.1";
constexpr char kExpiry[] = "siglane_tls_certificate_expiry_timestamp_seconds";
constexpr char kFailures[] = "siglane_tls_reload_failures_total";

bool Verifies(const std::shared_ptr<grpc::Channel>& channel) {
  grpc::ClientContext context;
  v1::VerifyBatchResponse response;
  return v1::SignatureService::NewStub(channel)
             ->VerifyBatch(&context, VerifyRequest(OpenSslKey(), 1), &response)
             .ok() &&
         response.verdicts().at(0) == v1::VERDICT_VALID;
}

// The log of a server that has refused to start.
std::string Refusal(const Words& flags, int exit_code = 2) {
  ServerProcess server({.flags = flags});
  EXPECT_EQ(server.process().Wait(), exit_code) << server.log();
  return server.log();
}

TEST(ListenersTest, EachIsServedAndSocketsGetTheirModeAndGroup) {
  const TempFolder folder;
  const gid_t group = geteuid() == 0 ? 4242 : getegid();
  Words flags = {"--listen",       "unix:" + (folder / "a").string(),
                 "--listen",       "unix:" + (folder / "b").string(),
                 "--listen",       "127.0.0.1:0",
                 "--socket-group", std::to_string(group)};
  for (const mode_t mode : {0660, 0666}) {
    const RunningServer server({.flags = flags});
    for (size_t i = 0; i < 3; ++i) EXPECT_TRUE(Verifies(server.Connect(i)));
    for (const char* name : {"a", "b"}) {
      struct stat info{};
      ASSERT_EQ(stat((folder / name).c_str(), &info), 0);
      EXPECT_EQ(info.st_mode & 0777, mode);
      EXPECT_EQ(info.st_gid, group);
    }
    flags.insert(flags.end(), {"--socket-mode", "666"});
  }
}

TEST(ListenersTest, MistakesAreNamed) {
  EXPECT_THAT(Refusal({"--socket-mode", "rw"}), HasSubstr("not an octal mode"));
  EXPECT_THAT(Refusal({"--socket-mode", "1777"}), HasSubstr("--socket-mode"));
  EXPECT_THAT(Refusal({"--socket-group", "no such"}), HasSubstr("no group"));
  const TempFolder folder;
  const std::string socket = "unix:" + (folder / "a").string();
  EXPECT_THAT(Refusal({"--listen", socket, "--listen", socket}),
              HasSubstr("given twice"));
}

TEST(ListenersTest, OneAddressInUseStopsTheStartAndLeavesNothingBehind) {
  const TempFolder folder;
  const RunningServer first({.flags = {"--listen", "127.0.0.1:0"}});
  EXPECT_THAT(Refusal({"--listen", "unix:" + (folder / "a").string(),
                       "--listen", first.listening_on()},
                      4),
              HasSubstr("another server is using it"));
  EXPECT_TRUE(fs::is_empty(folder.path()));
  EXPECT_TRUE(Verifies(first.Connect()));
}

TEST(ListenersTest, AgedConnectionsAreRenewedWithoutAFailedCall) {
  const RunningServer server(
      {.flags = {"--listen", "127.0.0.1:0", "--max-connection-age", "1"}});
  const auto channel = server.Connect();
  ASSERT_TRUE(Verifies(channel));
  EXPECT_TRUE(Eventually(
      [&] { return channel->GetState(false) != GRPC_CHANNEL_READY; }));
  EXPECT_TRUE(Verifies(channel));
}

class TlsTest : public testing::Test {
 protected:
  Words Flags() const {
    Words flags = files_.ServerFlags();
    flags.insert(flags.end(), {"--listen", "127.0.0.1:0"});
    return flags;
  }

  const TlsFolder files_;
  const TestCa& ca_ = files_.ca();
  const TestCa other_ca_;
  const Certificate client_ = ca_.Issue("DNS:client.test");
};

TEST_F(TlsTest, OnlyAValidCertificateOfTheAuthorityGetsIn) {
  const RunningServer server({.flags = Flags()});
  EXPECT_FALSE(Verifies(server.Connect()));
  EXPECT_FALSE(Verifies(server.ConnectTls(ca_, {})));
  EXPECT_FALSE(Verifies(server.ConnectTls(ca_, other_ca_.Issue("DNS:a.test"))));
  EXPECT_FALSE(Verifies(
      server.ConnectTls(ca_, ca_.Issue("DNS:a.test", -std::chrono::days(1)))));
  EXPECT_TRUE(Verifies(server.ConnectTls(ca_, client_)));
}

TEST_F(TlsTest, WithoutAnAuthorityAnyoneVerifiesAndNoOneSigns) {
  const RunningServer server(
      {.keys = {{"a", OpenSslKey()}},
       .flags = {"--listen", "127.0.0.1:0", "--tls-cert", files_ / "server.crt",
                 "--tls-key", files_ / "server.key"}});
  EXPECT_TRUE(Verifies(server.ConnectTls(ca_, {})));
  grpc::ClientContext context;
  v1::SignBatchResponse response;
  EXPECT_EQ(v1::SignatureService::NewStub(server.ConnectTls(ca_, client_))
                ->SignBatch(&context, SignRequest(1), &response)
                .error_code(),
            grpc::PERMISSION_DENIED);
}

TEST_F(TlsTest, OpenSslConnectsWithVersions12And13Only) {
  const RunningServer server({.flags = Flags()});
  client_.Write(files_ / "client");
  const auto connects = [&](const char* version) {
    return RunProgram({"openssl", "s_client", "-connect", server.listening_on(),
                       version, "-cipher", "DEFAULT@SECLEVEL=0", "-alpn", "h2",
                       "-verify_return_error", "-CAfile", files_ / "ca.crt",
                       "-cert", files_ / "client.crt", "-key",
                       files_ / "client.key"})
               .out.find("ALPN protocol: h2") != std::string::npos;
  };
  EXPECT_FALSE(connects("-tls1_1"));
  EXPECT_TRUE(connects("-tls1_2"));
  EXPECT_TRUE(connects("-tls1_3"));
}

TEST_F(TlsTest, FilesThatCannotServeStopTheStart) {
  const auto with = [&](const char* name, const std::string& content) {
    const std::string good = ReadFile(files_ / name);
    WriteFile(files_ / name, content);
    const std::string log = Refusal(Flags());
    WriteFile(files_ / name, good);
    EXPECT_THAT(log, HasSubstr(name));
    return log;
  };
  EXPECT_THAT(with("server.key", client_.key_pem), HasSubstr("not the key of"));
  EXPECT_THAT(with("server.key", ""), HasSubstr("no whole PEM private key"));
  EXPECT_THAT(with("server.crt", {'0', '\0'}), HasSubstr("not PEM text"));
  EXPECT_THAT(with("ca.crt", client_.key_pem), HasSubstr("no PEM certificate"));
  EXPECT_THAT(with("ca.crt", ca_.pem() + ca_.pem().substr(0, 200)),
              HasSubstr("certificate 2 is damaged"));
  ca_.Issue(kServerNames, -std::chrono::days(1)).Write(files_ / "server");
  EXPECT_THAT(Refusal(Flags()), HasSubstr("it expired at"));
  fs::remove(files_ / "server.crt");
  EXPECT_THAT(Refusal(Flags()), HasSubstr("No such file"));
  EXPECT_THAT(Refusal(files_.ServerFlags()), HasSubstr("TLS is for TCP"));
  EXPECT_THAT(Refusal({"--tls-client-ca", files_ / "ca.crt"}),
              HasSubstr("needs both"));
}

TEST_F(TlsTest, ChangedFilesServeNewConnectionsAndOldOnesGoOn) {
  const RunningServer server({.flags = Flags()});
  const auto old = server.ConnectTls(ca_, client_);
  ASSERT_TRUE(Verifies(old));

  WriteFile(files_ / "ca.crt", other_ca_.pem());
  other_ca_.Issue(kServerNames, std::chrono::days(1)).Write(files_ / "server");
  const Certificate renewed = other_ca_.Issue("DNS:client.test");
  EXPECT_TRUE(Eventually(
      [&] { return Verifies(server.ConnectTls(other_ca_, renewed)); }));
  EXPECT_FALSE(Verifies(server.ConnectTls(other_ca_, client_)));
  EXPECT_TRUE(Verifies(old));
  EXPECT_NEAR(server.Metric(kExpiry), std::time(nullptr) + 86400.0, 600);
}

TEST_F(TlsTest, ABrokenPairKeepsTheOldOneUntilItIsMended) {
  RunningServer server({.flags = Flags()});
  const Certificate next = other_ca_.Issue(kServerNames);
  WriteFile(files_ / "server.crt", next.pem);
  ASSERT_TRUE(Eventually([&] { return server.Metric(kFailures) > 0; }));
  EXPECT_THAT(server.log(), HasSubstr("not the key of"));
  EXPECT_TRUE(Verifies(server.ConnectTls(ca_, client_)));

  const double failures = server.Metric(kFailures);
  server.process().Signal(SIGHUP);
  ASSERT_TRUE(Eventually([&] { return server.Metric(kFailures) > failures; }));
  EXPECT_TRUE(Verifies(server.ConnectTls(ca_, client_)));

  WriteFile(files_ / "server.key", next.key_pem);
  EXPECT_TRUE(Eventually(
      [&] { return Verifies(server.ConnectTls(other_ca_, client_)); }));
  EXPECT_THAT(server.log(), Not(HasSubstr("PRIVATE KEY")));
}

// As Kubernetes updates a mounted secret.
TEST_F(TlsTest, ASwappedLinkIsFollowed) {
  fs::create_directory(files_ / "1");
  fs::create_directory(files_ / "2");
  ca_.Issue(kServerNames).Write(files_ / "1/server");
  other_ca_.Issue(kServerNames).Write(files_ / "2/server");
  fs::create_directory_symlink("1", files_ / "..data");
  for (const char* name : {"server.crt", "server.key"}) {
    fs::remove(files_ / name);
    fs::create_symlink(fs::path("..data") / name, files_ / name);
  }
  const RunningServer server({.flags = Flags()});
  ASSERT_TRUE(Verifies(server.ConnectTls(ca_, client_)));

  fs::create_directory_symlink("2", files_ / "..next");
  fs::rename(files_ / "..next", files_ / "..data");
  EXPECT_TRUE(Eventually(
      [&] { return Verifies(server.ConnectTls(other_ca_, client_)); }));
}

}  // namespace
}  // namespace siglane::test
