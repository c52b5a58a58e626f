// The installed form of the client library, against the real server.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/sslerr.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <sstream>
#include <thread>

#include "tests/client/event_loop.h"
#include "tests/client/keyed_server.h"
#include "tests/support/certificates.h"
#include "tests/support/server_process.h"

namespace siglane::test {
namespace {

using std::string;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

ptrdiff_t EntriesIn(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

string Refusal(const Client::Options& options) try {
  const Client client(options);
  return "accepted";
} catch (const ClientError& error) {
  EXPECT_EQ(error.status(), SIGLANE_BAD_INPUT);
  return error.what();
}

TEST(OptionsTest, AWrongOneIsNamed) {
  const TlsFolder tls;
  tls.Add("client", "DNS:client.test");
  const std::pair<Client::Options, const char*> cases[] = {
      {{{"sever", "unix:a"}}, "no option \"sever\""},
      {{{"server", "unix:a,"}}, "expected host:port"},
      {{{"timeout-ms", "0"}}, "timeout-ms"},
      {{{"timeout-ms", "1s"}}, "timeout-ms"},
      {{{"max-items", "-1"}}, "max-items"},
      {{{"wait-for-restart", "true"}}, "yes or no"},
      {{{"server-ca", tls / "absent"}}, "No such file"},
      {{{"server-ca", tls / "client.key"}}, "server-ca"},
      {{{"client-cert", tls / "client.crt"}}, "go together"},
      {{{"client-cert", tls / "client.crt"},
        {"client-key", tls / "server.key"}},
       "client-key"}};
  for (const auto& [options, cause] : cases) {
    EXPECT_THAT(Refusal(options), HasSubstr(cause));
  }
}

class SignedTest : public testing::Test {
 protected:
  siglane_verify_item Genuine() const {
    return {BytesOf(spki_), BytesOf(digest_), BytesOf(signature_)};
  }
  siglane_verify_item Forged() const {
    return {BytesOf(spki_), BytesOf(other_digest_), BytesOf(signature_)};
  }
  string Verify(Client& client) const {
    return Summary(*client.Call(Genuine()));
  }
  bool Signs(Client& client) const {
    const Client::Result result =
        client.Call(siglane_sign_item{"main", BytesOf(digest_)});
    return result->status == SIGLANE_OK &&
           key_.VerifyDigest(digest_, ViewOf(result->output));
  }

  const OpenSslKey key_;
  const string spki_ = key_.Spki();
  const string digest_ = OpenSslHash("SHA256", "hello");
  const string other_digest_ = OpenSslHash("SHA256", "other");
  const string signature_ = key_.SignDigest(digest_);
};

class LibraryTest : public SignedTest {
 protected:
  LibraryTest() {
    server_.SetKey("main", key_);
    server_.Start();
  }

  Client::Options Options(Client::Options more = {}) const {
    more.emplace_back("server", server_.address());
    return more;
  }

  KeyedServer server_;
};

TEST_F(LibraryTest, SignsInEveryFormatAndListsKeys) {
  Client client(Options());
  EXPECT_EQ(client.CheckHealth(), SIGLANE_OK);
  const std::vector<Client::Key> keys = client.ListKeys();
  ASSERT_EQ(keys.size(), 1);
  EXPECT_EQ(keys[0].id, "main");
  EXPECT_EQ(keys[0].curve, SIGLANE_P256);
  EXPECT_EQ(keys[0].public_key, spki_);

  const siglane_bytes message = {"hello", 5};
  for (const auto& [hash, name] : {std::pair(SIGLANE_SHA224, "SHA224"),
                                   std::pair(SIGLANE_SHA256, "SHA256"),
                                   std::pair(SIGLANE_SHA384, "SHA384"),
                                   std::pair(SIGLANE_SHA512, "SHA512")}) {
    const Client::Result made =
        client.Call(siglane_sign_item{"main", message, hash, SIGLANE_MESSAGE});
    EXPECT_TRUE(
        key_.VerifyDigest(OpenSslHash(name, "hello"), ViewOf(made->output)));
    EXPECT_EQ(ViewOf(made->ski), keys[0].ski);
  }
  constexpr uint32_t kFlags = SIGLANE_MESSAGE | SIGLANE_RAW | SIGLANE_LOW_S;
  for (const Client::Result& made : client.Call(
           std::vector(32, siglane_sign_item{"main", message, 0, kFlags}))) {
    ASSERT_EQ(made->output.size, 64);
    EXPECT_EQ(ViewOf(made->output)[32] & 0x80, 0);
    EXPECT_EQ(Summary(*client.Call(siglane_verify_item{
                  BytesOf(spki_), message, made->output, 0, kFlags})),
              "valid");
  }
}

TEST_F(LibraryTest, ABadItemAffectsNoOther) {
  std::vector<siglane_verify_item> items(10, Genuine());
  items[1] = Forged();
  items[2].signature = {};
  items[3].public_key = {};
  items[4].input.size = 31;
  items[5].flags = SIGLANE_ORIGINATE;
  items[6].hash = 5;
  items[7].input = {nullptr, 32};
  items[8].input.size = SIZE_MAX;
  Client client(Options());
  std::vector<string> summaries;
  for (const auto& result : client.Call(items)) {
    summaries.push_back(Summary(*result));
  }
  EXPECT_THAT(
      summaries,
      ElementsAre("valid", "invalid", "malformed", StartsWith("BAD_PUBLIC_KEY"),
                  HasSubstr("digest's length"), HasSubstr("a flag"),
                  HasSubstr("hash is unknown"), HasSubstr("no data"),
                  HasSubstr("16 MiB"), "valid"));

  EventLoop loop(Options());
  EXPECT_EQ(loop.Submit(siglane_sign_item{}), SIGLANE_BAD_INPUT);
  EXPECT_THAT(siglane_last_error(), HasSubstr("key_id"));
  for (const char* id : {"main", "absent", "\xff", "main"}) {
    loop.Submit(siglane_sign_item{id, BytesOf(digest_)});
  }
  EXPECT_THAT(loop.Finish(), ElementsAre("ok", StartsWith("NO_SUCH_KEY"),
                                         testing::Ne("ok"), "ok"));
}

TEST_F(LibraryTest, TheLargestItemIsServed) {
  const string message((16 << 20) - 400, 'x');
  const string signature = key_.SignDigest(OpenSslHash("SHA256", message));
  EXPECT_EQ(Summary(*Client(Options()).Call(
                siglane_verify_item{BytesOf(spki_), BytesOf(message),
                                    BytesOf(signature), 0, SIGLANE_MESSAGE})),
            "valid");
}

TEST_F(LibraryTest, ExtendsARouteThatItOriginated) {
  Client client(Options());
  siglane_route route = {1, 1, {"\x08\x0a", 2}};
  const Client::Result first = client.Call(
      siglane_sign_route_item{"main", route, 1, 2, 0, SIGLANE_ORIGINATE});
  ASSERT_EQ(Summary(*first), "signed");
  EXPECT_EQ(Summary(*client.Call(siglane_sign_route_item{"main", route, 2, 3})),
            "unsigned");
  route.bgpsec_path = first->output;
  const Client::Result second =
      client.Call(siglane_sign_route_item{"main", route, 2, 3});
  EXPECT_EQ(Summary(*second), "signed");
  EXPECT_GT(second->output.size, first->output.size + 80);
  // This server has no router keys, which must not look like a verdict.
  EXPECT_THAT(Summary(*client.Call(siglane_validate_route_item{route, 2, 1})),
              StartsWith("REFUSED"));
}

TEST_F(LibraryTest, EveryItemIsAnsweredAcrossARestart) {
  EventLoop loop(Options());
  ASSERT_EQ(Verify(loop.client()), "valid");
  server_.process().Signal(SIGSTOP);
  constexpr size_t kItems = 20'000;
  for (size_t i = 0; i < kItems; ++i) {
    ASSERT_EQ(loop.Submit(i % 3 == 0 ? Forged() : Genuine()), SIGLANE_OK);
  }
  server_.Stop();
  loop.Turn(0);
  server_.Start();
  const std::vector<string> summaries = loop.Finish();
  for (size_t i = 0; i < kItems; ++i) {
    ASSERT_EQ(summaries[i], i % 3 == 0 ? "invalid" : "valid") << i;
  }
}

TEST_F(LibraryTest, AnAbsentServerIsWaitedForOnlyIfItOnceAnswered) {
  // A wait would outlast the test.
  const std::pair<string, string> day = {"timeout-ms", "86400000"};
  Client fresh(Options({day}));
  Client impatient(Options({day, {"wait-for-restart", "no"}}));
  ASSERT_EQ(Verify(impatient), "valid");
  server_.Start();
  EXPECT_EQ(Verify(impatient), "valid");
  server_.Stop();
  for (int i = 0; i < 10; ++i) {
    EXPECT_THAT(Verify(fresh), StartsWith("UNAVAILABLE: no server answers at"));
    EXPECT_THAT(Verify(impatient), StartsWith("UNAVAILABLE"));
  }
  server_.Start();
  EXPECT_EQ(Verify(fresh), "valid");
  EXPECT_EQ(Verify(impatient), "valid");
}

TEST_F(LibraryTest, StartsNoThreadAndLeavesNoDescriptor) {
  const ptrdiff_t threads = EntriesIn("/proc/self/task");
  const ptrdiff_t descriptors = EntriesIn("/proc/self/fd");
  {
    EventLoop loop(Options());
    EXPECT_TRUE(Signs(loop.client()));
    for (int i = 0; i < 3000; ++i) loop.Submit(Genuine());
    EXPECT_EQ(EntriesIn("/proc/self/task"), threads);
  }
  EXPECT_EQ(EntriesIn("/proc/self/fd"), descriptors);
}

TEST_F(LibraryTest, RecoversFromAShortageOfDescriptors) {
  // A sanitizer needs a pipe when it first checks each class.
  ASSERT_EQ(Client(Options()).CheckHealth(), SIGLANE_OK);
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const int lowest_free = dup(STDERR_FILENO);
  close(lowest_free);
  // It needs a set, a timer and a socket.
  for (rlim_t room = 0; room < 3; ++room) {
    Client client(Options());
    const rlimit few = {lowest_free + room, usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &few);
    const Client::Result result = client.Call(Genuine());
    setrlimit(RLIMIT_NOFILE, &usual);
    EXPECT_THAT(Summary(*result), testing::AnyOf(StartsWith("NO_RESOURCES"),
                                                 HasSubstr("Too many open")));
    EXPECT_EQ(Verify(client), "valid");
  }
}

// Runs `child` after fork and `parent` beside it, and gives the child's answer.
bool BothHold(const std::function<bool()>& child,
              const std::function<void()>& parent) {
  const pid_t pid = fork();
  if (pid == 0) {
    alarm(60);
    _exit([&]() noexcept { return child(); }() ? 0 : 1);
  }
  parent();
  int status = -1;
  return waitpid(pid, &status, 0) == pid && status == 0;
}

TEST_F(LibraryTest, AfterForkPendingItemsAreTheParentsAndBothGoOn) {
  EventLoop loop(Options());
  // The first has its answer before the fork, and the last has not been sent.
  loop.Submit(Genuine());
  ASSERT_EQ(Verify(loop.client()), "valid");
  loop.Submit(Forged());
  loop.Submit(Genuine());
  const auto goes_on = [&] {
    for (int i = 0; i < 50; ++i) {
      loop.Submit(Forged());
      if (!Signs(loop.client()) || loop.Finish().at(0) != "invalid") {
        return false;
      }
    }
    return true;
  };
  EXPECT_TRUE(BothHold(
      [&] {
        const auto forked = StartsWith("FORKED");
        return testing::Value(loop.Finish(),
                              ElementsAre(forked, forked, forked)) &&
               goes_on() && BothHold(goes_on, [] {});
      },
      [&] {
        EXPECT_THAT(loop.Finish(), ElementsAre("valid", "invalid", "valid"));
        EXPECT_TRUE(goes_on());
      }));
}

TEST_F(LibraryTest, AChildMayCloseEveryDescriptor) {
  std::optional<Client> client(std::in_place, Options());
  ASSERT_TRUE(Signs(*client));
  EXPECT_TRUE(BothHold(
      [&] {
        closefrom(3);
        for (int i = 0; i < 20; ++i) open("/dev/null", O_RDONLY);
        const ptrdiff_t own = EntriesIn("/proc/self/fd");
        const bool signs = Signs(*client);
        client.reset();
        return signs && EntriesIn("/proc/self/fd") == own;
      },
      [] {}));
  EXPECT_TRUE(Signs(*client));
}

TEST_F(LibraryTest, ForksWhileOtherThreadsAreInCalls) {
  Client client(Options());
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads(4);
  for (auto& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) wrong += Verify(client) != "valid";
    });
  }
  for (int i = 0; i < 20; ++i) {
    EXPECT_TRUE(BothHold(
        [&] { return Summary(*client.Call(Forged())) == "invalid"; }, [] {}));
  }
  threads.clear();
  EXPECT_EQ(wrong, 0);
}

// OpenSSL's half of an exchange.
class Peer {
 public:
  explicit Peer(uint32_t curve)
      : key_(curve == SIGLANE_P256
                 ? EVP_EC_gen("P-256")
                 : EVP_PKEY_Q_keygen(nullptr, nullptr, "X25519"),
             EVP_PKEY_free) {
    unsigned char* bytes = nullptr;
    const size_t size = EVP_PKEY_get1_encoded_public_key(key_.get(), &bytes);
    share.assign(bytes, bytes + size);
    OPENSSL_free(bytes);
  }

  string SecretWith(std::string_view other_share) const {
    const Key other(EVP_PKEY_new(), EVP_PKEY_free);
    EVP_PKEY_copy_parameters(other.get(), key_.get());
    EVP_PKEY_set1_encoded_public_key(other.get(), AsBytes(other_share).data(),
                                     other_share.size());
    EVP_PKEY_CTX* context = EVP_PKEY_CTX_new(key_.get(), nullptr);
    unsigned char secret[32];
    size_t size = sizeof(secret);
    const bool made = EVP_PKEY_derive_init(context) == 1 &&
                      EVP_PKEY_derive_set_peer(context, other.get()) == 1 &&
                      EVP_PKEY_derive(context, secret, &size) == 1;
    EVP_PKEY_CTX_free(context);
    return made ? string(secret, secret + size) : "no secret";
  }

  string share;

 private:
  using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
  Key key_;
};

TEST_F(SignedTest, AgreesWithOpenSslOnStoredAndEphemeralKeys) {
  const StartedServer server(
      {.keys = {{"ecdh", key_}}, .flags = {"--agreement-key", "ecdh"}});
  Client client(Client::Options{{"server", server.listening_on()}});
  const Client::Key stored = client.ListKeys().at(0);
  EXPECT_EQ(stored.purpose, SIGLANE_FOR_AGREEMENT);
  const Peer peer(SIGLANE_P256);
  const Client::Result result =
      client.Call(siglane_derive_item{"ecdh", BytesOf(peer.share)});
  EXPECT_EQ(ViewOf(result->output), peer.SecretWith(spki_.substr(26)));
  EXPECT_EQ(ViewOf(result->ski), stored.ski);

  for (const uint32_t curve : {SIGLANE_P256, SIGLANE_X25519}) {
    const Peer other(curve);
    const string zeros(other.share.size(), '\0');
    std::vector items(
        20, siglane_derive_item{nullptr, BytesOf(other.share), curve});
    items[7].peer_public_key = BytesOf(zeros);
    std::vector<Client::Result> results = client.Call(items);
    EXPECT_EQ(results[7]->status, SIGLANE_BAD_PUBLIC_KEY);
    EXPECT_EQ(results[7]->output.size, 0);
    results.erase(results.begin() + 7);
    std::set<std::string_view> shares;
    for (const Client::Result& one : results) {
      EXPECT_EQ(ViewOf(one->output), other.SecretWith(ViewOf(one->public_key)));
      EXPECT_TRUE(shares.insert(ViewOf(one->public_key)).second);
    }
  }
}

// `inverted` has every bit flipped, so that it is not itself a copy.
bool InWritableMemory(const string& inverted) {
  constexpr size_t kLargest = size_t{64} << 20;  // Not a sanitizer's shadow.
  const int memory = open("/proc/self/mem", O_RDONLY);
  std::istringstream maps(ReadFile("/proc/self/maps"));
  string page(1 << 16, '\0');
  const size_t step = page.size() - inverted.size();
  bool found = false;
  for (string line; std::getline(maps, line);) {
    const size_t begin = std::stoull(line, nullptr, 16);
    const size_t end =
        std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    if (line.find(" rw") == string::npos || end - begin > kLargest) continue;
    for (size_t at = begin; at < end; at += step) {
      if (pread(memory, page.data(), page.size(), at) <= 0) break;
      for (size_t i = 0;
           (i = page.find(static_cast<char>(~inverted[0]), i)) <= step; ++i) {
        found |= std::equal(
            inverted.begin(), inverted.end(), &page[i],
            [](char a, char b) { return a == static_cast<char>(~b); });
      }
      explicit_bzero(page.data(), page.size());
    }
  }
  close(memory);
  return found;
}

class ClientTlsTest : public SignedTest {
 protected:
  void Start(std::vector<string> flags) {
    WriteFile(tls_ / "policy.toml", R"(version = 1
[[allow]]
identities = ["dns:signer.test"]
keys = ["main"]
methods = ["SignBatch", "DeriveBatch"])");
    flags.insert(flags.end(),
                 {"--listen", server_ ? server_->listening_on() : "127.0.0.1:0",
                  "--policy", tls_ / "policy.toml"});
    server_.emplace(ServerSetup{.keys = {{"main", key_}}, .flags = flags});
  }
  // Later options replace earlier ones.
  Client Open(const Client::Options& more = {}) const {
    Client::Options options = {{"server", server_->listening_on()},
                               {"server-ca", tls_ / "ca.crt"},
                               {"client-cert", tls_ / "client.crt"},
                               {"client-key", tls_ / "client.key"}};
    options.insert(options.end(), more.begin(), more.end());
    return Client(options);
  }
  string VerifyWith(const Client::Options& more) const {
    Client client = Open(more);
    return Verify(client);
  }

  const TlsFolder tls_;
  const Certificate signer_ = tls_.Add("client", "DNS:signer.test");
  std::optional<StartedServer> server_;
};

TEST_F(ClientTlsTest, CarriesLargeBatchesAndSurvivesFork) {
  Start(tls_.ServerFlags());
  Client client = Open();
  for (const auto& result : client.Call(std::vector(10'000, Forged()))) {
    ASSERT_EQ(Summary(*result), "invalid");
  }
  EXPECT_TRUE(BothHold([&] { return Signs(client); },
                       [&] { EXPECT_TRUE(Signs(client)); }));
  // A program that speaks TLS itself may leave errors in OpenSSL's queue.
  ERR_raise(ERR_LIB_SSL, SSL_R_BAD_LENGTH);
  EXPECT_EQ(VerifyWith({{"server-name", "localhost"}}), "valid");
}

TEST_F(ClientTlsTest, NoCopyOfASecretOutlastsItsResult) {
  Start(tls_.ServerFlags());
  const StartedServer local;
  const Peer peer(SIGLANE_X25519);
  for (const string& address :
       {server_->listening_on(), local.listening_on()}) {
    Client client = Open({{"server", address}});
    std::vector<Client::Result> results = client.Call(std::vector(
        600,
        siglane_derive_item{nullptr, BytesOf(peer.share), SIGLANE_X25519}));
    ASSERT_EQ(Summary(*results.back()), "ok");
    string inverted;
    for (const char byte : ViewOf(results.back()->output)) {
      inverted += static_cast<char>(~byte);
    }
    // The search would stop at every byte of an empty page.
    inverted.erase(0, inverted.find_first_not_of('\xff'));
    EXPECT_TRUE(InWritableMemory(inverted));
    results.clear();
    EXPECT_FALSE(InWritableMemory(inverted)) << address;
  }
}

TEST_F(ClientTlsTest, TrustsOnlyTheRightAuthorityAndName) {
  Start(tls_.ServerFlags());
  const TlsFolder foreign;
  const auto untrusted = [](const char* cause) {
    return AllOf(StartsWith("UNAVAILABLE"), HasSubstr("not trusted"),
                 HasSubstr(cause));
  };
  EXPECT_THAT(VerifyWith({{"server-ca", foreign / "ca.crt"}}), untrusted(""));
  EXPECT_THAT(VerifyWith({{"server-ca", ""}}), untrusted(""));
  for (const char* name : {"other.test", "127.0.0.9", "common.test"}) {
    EXPECT_THAT(VerifyWith({{"server-name", name}}), untrusted("mismatch"));
  }
  tls_.Add("server", "IP:127.0.0.9");
  Start(tls_.ServerFlags());
  EXPECT_THAT(VerifyWith({}), untrusted("mismatch"));
  EXPECT_THAT(VerifyWith({{"server-name", "common.test"}}),
              untrusted("mismatch"));
}

TEST_F(ClientTlsTest, AMismatchOfEitherSideIsExplained) {
  Start(tls_.ServerFlags());
  const TlsFolder foreign;
  foreign.Add("client", "DNS:signer.test");
  const Client::Options none = {
      {"server-ca", ""}, {"client-cert", ""}, {"client-key", ""}};
  const auto explained = AllOf(StartsWith("UNAVAILABLE"), HasSubstr("TLS"));
  EXPECT_THAT(VerifyWith(none), explained);
  EXPECT_THAT(VerifyWith({{"client-cert", ""}, {"client-key", ""}}), explained);
  EXPECT_THAT(VerifyWith({{"client-cert", foreign / "client.crt"},
                          {"client-key", foreign / "client.key"}}),
              explained);
  Start({"--insecure"});
  EXPECT_THAT(VerifyWith({}), explained);
  EXPECT_EQ(VerifyWith(none), "valid");
}

TEST_F(ClientTlsTest, ANewConnectionUsesTheFilesAsTheyLastWereWhole) {
  Start(tls_.ServerFlags());
  tls_.Add("client", "DNS:stranger.test");
  Client client = Open();
  EXPECT_EQ(Verify(client), "valid");
  EXPECT_THAT(
      Summary(*client.Call(siglane_sign_item{"main", BytesOf(digest_)})),
      StartsWith("DENIED"));
  signer_.Write(tls_ / "client");
  Start(tls_.ServerFlags());
  EXPECT_TRUE(Signs(client));
  remove(tls_ / "client.key");
  Start(tls_.ServerFlags());
  EXPECT_TRUE(Signs(client));
}

}  // namespace
}  // namespace siglane::test
