// The client library against scripted servers: what it sends, and what it makes
// of servers that are broken, slow or gone.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/lib/engine.h"
#include "proto/limits.h"
#include "siglane/v1/agreement.pb.h"
#include "siglane/v1/bgpsec.pb.h"
#include "siglane/v1/signature.pb.h"
#include "tests/client/event_loop.h"
#include "tests/client/mock_server.h"
#include "tests/support/process.h"

namespace siglane::test {
namespace {

using namespace std::chrono_literals;
using client::Clock;
using std::string;
using testing::AllOf;
using testing::AnyOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// gRPC's codes.
constexpr int kResourceExhausted = 8;
constexpr int kInternal = 13;
constexpr int kUnavailable = 14;

// To a mock, a signature is valid if it is the key and then the digest. So a
// verdict is right only if all three parts reached it together.
struct Claim {
  explicit Claim(size_t n, size_t padding = 0)
      : key(absl::StrCat("key", n % 7)),
        digest(absl::StrCat(n, string(padding, '.'))),
        valid((n * 2654435761U >> 13) % 2 == 0),
        signature(valid ? key + digest : "forged") {}

  siglane_verify_item item() const {
    return {BytesOf(key), BytesOf(digest), BytesOf(signature)};
  }
  const char* verdict() const { return valid ? "valid" : "invalid"; }

  string key;
  string digest;
  bool valid;
  string signature;
};

template <class Message>
Message Parsed(const MockCall& call) {
  Message message;
  EXPECT_TRUE(message.ParseFromString(call.message));
  return message;
}

string Verdicts(const MockCall& call) {
  const auto request = Parsed<v1::VerifyBatchRequest>(call);
  v1::VerifyBatchResponse response;
  for (const v1::VerifyItem& item : request.items()) {
    const string& key = request.public_keys().at(item.key_index());
    response.add_verdicts(item.signature() == key + item.digest()
                              ? v1::VERDICT_VALID
                              : v1::VERDICT_INVALID);
  }
  return response.SerializeAsString();
}

void Judge(MockPeer& peer, const MockCall& call) {
  peer.Send(h2::Reply(call.stream, Verdicts(call)));
}

MockServer::Script Counting(std::atomic<int>& calls,
                            const MockServer::Handler& handler = Judge) {
  return MockServer::ForEachCall(
      [&calls, handler](MockPeer& peer, const MockCall& call) {
        ++calls;
        handler(peer, call);
      });
}

MockServer::Script Answering(const std::function<string(int32_t)>& frames) {
  return MockServer::ForEachCall([frames](MockPeer& peer, const auto& call) {
    peer.Send(frames(call.stream));
  });
}

Client::Options At(const string& address, int timeout_ms = 30'000) {
  return {{"server", address}, {"timeout-ms", absl::StrCat(timeout_ms)}};
}

string Ask(Client& client, size_t n = 0) {
  return Summary(*client.Call(Claim(n).item()));
}

string Ask(const Client::Options& options) {
  Client client(options);
  return Ask(client);
}

void ExpectRight(Client& client, size_t calls) {
  for (size_t n = 0; n < calls; ++n) {
    ASSERT_EQ(Ask(client, n), Claim(n).verdict()) << n;
  }
}

void ExpectRight(EventLoop& loop, size_t count, size_t padding = 0) {
  for (size_t n = 0; n < count; ++n) {
    ASSERT_EQ(loop.Submit(Claim(n, padding).item()), SIGLANE_OK);
  }
  const std::vector<string> summaries = loop.Finish();
  for (size_t n = 0; n < count; ++n) {
    ASSERT_EQ(summaries[n], Claim(n).verdict()) << n;
  }
}

// Notes the requests to verify, and judges them.
class Recorder {
 public:
  const string& address() const { return server_.address(); }
  std::vector<v1::VerifyBatchRequest> Take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(requests_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<v1::VerifyBatchRequest> requests_;
  MockServer server_{
      MockServer::ForEachCall([this](MockPeer& peer, const MockCall& call) {
        const std::lock_guard lock(mutex_);
        requests_.push_back(Parsed<v1::VerifyBatchRequest>(call));
        Judge(peer, call);
      })};
};

TEST(BatchingTest, AnItemLeavesAtOnceAndWhatFollowsGoesInTheNextCall) {
  Recorder server;
  EventLoop loop(At(server.address()));
  ExpectRight(loop, 1);
  server.Take();

  ASSERT_EQ(loop.Submit(Claim(0).item()), SIGLANE_OK);
  // The library is not called meanwhile, so no timer can have sent it.
  ASSERT_TRUE(Eventually([&] { return server.Take().size() == 1; }));
  for (size_t n = 1; n <= 100; ++n) loop.Submit(Claim(n).item());
  loop.Finish();
  const auto requests = server.Take();
  ASSERT_EQ(requests.size(), 1);
  EXPECT_EQ(requests[0].items_size(), 100);
  EXPECT_EQ(requests[0].public_keys_size(), 7);
}

TEST(BatchingTest, SplitsByCountAndBySize) {
  Recorder server;
  EventLoop loop(At(server.address()));
  ExpectRight(loop, kMaxBatchItems + 1);
  for (const auto& request : server.Take()) {
    EXPECT_LE(request.items_size(), 1024);
  }
  ExpectRight(loop, 60, 200'000);
  for (const auto& request : server.Take()) {
    EXPECT_LE(request.ByteSizeLong(), 1100'000);
  }
  ExpectRight(loop, 2, 3'000'000);
  EXPECT_EQ(server.Take().size(), 2);
}

TEST(BatchingTest, ItemsOfDifferentFormatsNeverShareACall) {
  Recorder server;
  Client client(At(server.address()));
  const Claim claim(0);
  std::vector<siglane_verify_item> items(6, claim.item());
  items[1].hash = items[4].hash = SIGLANE_SHA384;
  items[2].flags = SIGLANE_RAW | SIGLANE_LOW_S;
  EXPECT_EQ(client.Call(items).size(), 6);
  std::vector<string> seen;
  for (const auto& request : server.Take()) {
    seen.push_back(absl::StrCat(
        request.items_size(), " ", v1::Hash_Name(request.hash()), " ",
        v1::Encoding_Name(request.encoding()), " ", request.require_low_s()));
  }
  EXPECT_THAT(seen, ElementsAre("3 HASH_UNSPECIFIED ENCODING_UNSPECIFIED 0",
                                "2 HASH_SHA384 ENCODING_UNSPECIFIED 0",
                                "1 HASH_UNSPECIFIED ENCODING_RAW 1"));
}

TEST(BatchingTest, ThreadsThatWaitShareCalls) {
  std::atomic<int> calls = 0;
  MockServer server(Counting(calls, [](MockPeer& peer, const MockCall& call) {
    peer.Pause(20ms);
    Judge(peer, call);
  }));
  Client client(At(server.address()));
  std::vector<std::jthread> threads(16);
  for (auto& thread : threads) {
    thread = std::jthread([&] { ExpectRight(client, 10); });
  }
  threads.clear();
  EXPECT_LT(calls, 160 / 2);
}

TEST(BatchingTest, HalvesABatchThatIsTooLargeForTheServer) {
  MockServer server(
      MockServer::ForEachCall([](MockPeer& peer, const MockCall& call) {
        if (call.message.size() < 3000) return Judge(peer, call);
        peer.Send(h2::Refusal(call.stream, kResourceExhausted));
      }));
  Client::Options options = At(server.address());
  options.emplace_back("max-items", "1001");
  options.emplace_back("max-bytes", "40000");
  EventLoop loop(options);
  // The room that the halves took is given back.
  for (int i = 0; i < 3; ++i) ExpectRight(loop, 1001);
}

TEST(BatchingTest, AFullQueueTakesItemsAgainOnceResultsAreCollected) {
  MockServer server(MockServer::ForEachCall(Judge));
  for (const auto& [name, value] :
       Client::Options{{"max-items", "3"}, {"max-bytes", "2500"}}) {
    EventLoop loop({{"server", server.address()}, {name, value}});
    const Claim claim(1, 1000);
    siglane_verify_item item = claim.item();
    item.signature = {};
    for (int round = 0; round < 2; ++round) {
      for (int i = 0; i < 3; ++i) EXPECT_EQ(loop.Submit(item), SIGLANE_OK);
      EXPECT_EQ(loop.Submit(item), SIGLANE_FULL) << name;
      EXPECT_THAT(loop.Finish(), ElementsAre("invalid", "invalid", "invalid"));
    }
    EXPECT_FALSE(loop.Turn(0) && loop.Turn(0)) << "an idle client is readable";
  }
}

// The library writes and reads Protobuf by hand.
class WireTest : public testing::Test {
 protected:
  template <class Request, class Item>
  Request Exchange(const Item& item, const google::protobuf::Message& response,
                   const string& path) {
    MockCall seen;
    {
      MockServer server(
          MockServer::ForEachCall([&](MockPeer& peer, const MockCall& call) {
            seen = call;
            peer.Send(h2::Reply(call.stream, response.SerializeAsString()));
          }));
      result_ = Client(At(server.address())).Call(item);
    }
    EXPECT_EQ(seen.headers[":path"], "/siglane.v1." + path);
    return Parsed<Request>(seen);
  }

  Client::Result result_;
  const siglane_route route_ = {2, 1, {"nlri", 4}, {"path", 4}};
};

TEST_F(WireTest, Derive) {
  v1::DeriveBatchResponse response;
  response.set_ski("ski");
  v1::DeriveResult& derived = *response.add_results();
  derived.set_status(v1::ITEM_STATUS_OK);
  derived.set_shared_secret("secret");
  const string path = "KeyAgreementService/DeriveBatch";
  auto request = Exchange<v1::DeriveBatchRequest>(
      siglane_derive_item{"id", {"peer", 4}}, response, path);
  EXPECT_EQ(request.key_id(), "id");
  EXPECT_THAT(request.peer_public_keys(), ElementsAre("peer"));
  EXPECT_EQ(ViewOf(result_->output), "secret");
  EXPECT_EQ(ViewOf(result_->ski), "ski");

  derived.set_public_key("share");
  request = Exchange<v1::DeriveBatchRequest>(
      siglane_derive_item{nullptr, {}, SIGLANE_X25519}, response, path);
  EXPECT_EQ(request.ephemeral(), v1::CURVE_X25519);
  EXPECT_THAT(request.peer_public_keys(), ElementsAre(""));
  EXPECT_EQ(ViewOf(result_->public_key), "share");

  derived.clear_shared_secret();
  Exchange<v1::DeriveBatchRequest>(siglane_derive_item{"id"}, response, path);
  EXPECT_EQ(result_->status, SIGLANE_BAD_RESPONSE);
}

TEST_F(WireTest, ValidateRoute) {
  v1::ValidatePathsResponse response;
  response.set_key_set_id(0x8102030405060708);
  v1::PathResult& judged = *response.add_results();
  judged.set_state(v1::PATH_STATE_NOT_VALID);
  judged.set_reason(v1::PATH_REASON_KEY_NOT_FOUND);
  judged.set_hop(3);
  judged.set_asn(4200000000);
  const string path = "BgpsecService/ValidatePaths";
  auto request = Exchange<v1::ValidatePathsRequest>(
      siglane_validate_route_item{route_, 10, 20, 30,
                                  SIGLANE_PEER_IN_CONFEDERATION},
      response, path);
  EXPECT_EQ(request.routes(0).afi(), 2);
  EXPECT_EQ(request.routes(0).safi(), 1);
  EXPECT_EQ(request.routes(0).nlri(), "nlri");
  EXPECT_EQ(request.routes(0).bgpsec_path(), "path");
  EXPECT_EQ(request.local_as(), 10);
  EXPECT_EQ(request.peer_as(), 20);
  EXPECT_EQ(request.confederation_id(), 30);
  EXPECT_TRUE(request.peer_in_confederation());
  EXPECT_FALSE(request.allow_zero_pcount());
  EXPECT_EQ(Summary(*result_), "invalid");
  EXPECT_EQ(result_->reason, v1::PATH_REASON_KEY_NOT_FOUND);
  EXPECT_EQ(result_->hop, 3);
  EXPECT_EQ(result_->asn, 4200000000);
  EXPECT_EQ(result_->key_set_id, 0x8102030405060708);

  for (const auto& [state, summary] :
       {std::pair(v1::PATH_STATE_VALID, "valid"),
        std::pair(v1::PATH_STATE_UNSIGNED, "unsigned"),
        std::pair(v1::PATH_STATE_MALFORMED, "malformed"),
        std::pair(v1::PATH_STATE_UNSPECIFIED, "BAD_RESPONSE")}) {
    judged.set_state(state);
    request = Exchange<v1::ValidatePathsRequest>(
        siglane_validate_route_item{
            route_, 10, 0, 0,
            SIGLANE_INTERNAL_PEER | SIGLANE_ALLOW_ZERO_PCOUNT},
        response, path);
    EXPECT_THAT(Summary(*result_), StartsWith(summary));
  }
  EXPECT_TRUE(request.internal() && request.allow_zero_pcount());
  EXPECT_FALSE(request.has_confederation_id());
}

TEST_F(WireTest, SignRoute) {
  v1::SignPathsResponse response;
  v1::SignedPath& extended = *response.add_results();
  extended.set_state(v1::SIGN_STATE_SIGNED);
  extended.set_bgpsec_path("longer");
  const string path = "BgpsecService/SignPaths";
  auto request = Exchange<v1::SignPathsRequest>(
      siglane_sign_route_item{"id", route_, 10, 20, 0,
                              SIGLANE_ORIGINATE | SIGLANE_WITHIN_CONFEDERATION},
      response, path);
  EXPECT_EQ(request.key_id(), "id");
  EXPECT_EQ(request.local_as(), 10);
  EXPECT_EQ(request.target_as(), 20);
  EXPECT_TRUE(request.originate());
  EXPECT_FALSE(request.has_pcount());
  EXPECT_EQ(request.confederation(), v1::CONFEDERATION_WITHIN);
  EXPECT_EQ(Summary(*result_), "signed");
  EXPECT_EQ(ViewOf(result_->output), "longer");

  extended.set_state(v1::SIGN_STATE_SEND_UNSIGNED);
  extended.set_reason(v1::PATH_REASON_NO_PATH);
  request = Exchange<v1::SignPathsRequest>(
      siglane_sign_route_item{
          "id", route_, 10, 20, 0,
          SIGLANE_ZERO_PCOUNT | SIGLANE_LEAVING_CONFEDERATION},
      response, path);
  EXPECT_TRUE(request.has_pcount());
  EXPECT_EQ(request.pcount(), 0);
  EXPECT_EQ(request.confederation(), v1::CONFEDERATION_LEAVING);
  EXPECT_EQ(Summary(*result_), "unsigned");
  EXPECT_EQ(result_->reason, v1::PATH_REASON_NO_PATH);
}

// Every one of these holds the verdict "valid" somewhere.
TEST(BrokenServerTest, AFlawedAnswerIsNeverAVerdict) {
  using namespace std::string_literals;
  const string valid = "\x0a\x01\x01";
  const string whole = h2::Prefixed(valid);
  const auto message = [](const string& bytes) {
    return [bytes](int32_t s) { return h2::Reply(s, bytes); };
  };
  const auto body = [](const string& bytes) {
    return [bytes](int32_t s) {
      return h2::Opening(s) + h2::Data(s, bytes) + h2::Trailers(s, 0);
    };
  };
  const auto ending = [&](const h2::Fields& trailers) {
    return [=](int32_t s) {
      return h2::Opening(s) + h2::Data(s, whole) +
             h2::Headers(s, trailers, true);
    };
  };
  const std::map<string, std::function<string(int32_t)>> flaws = {
      {"no verdicts", message("")},
      {"one too many", message("\x0a\x02\x01\x01")},
      {"one too many, unpacked", message("\x08\x01\x08\x01")},
      {"verdict 0", message("\x0a\x01\x00"s)},
      {"a verdict of the future", message("\x0a\x01\x21")},
      {"verdict 129", message("\x0a\x02\x81\x01")},
      {"verdict 2^32 + 1", message("\x08\x81\x80\x80\x80\x10")},
      {"a cut number", message("\x0a\x02\x01\x81")},
      {"rubbish after it", message(valid + "\x0f")},
      {"no message", body("")},
      {"two messages", body(whole + whole)},
      {"a cut message", body("\0\0\0\0\4"s + valid)},
      {"compressed", body("\1" + whole.substr(1))},
      {"4 GiB promised", body("\0\xff\xff\xff\xff"s + valid)},
      {"over the limit",
       message(valid + "\x12\x80\x80\x80\x02" + string(4 << 20, 'x'))},
      {"no status", ending({{"x", "y"}})},
      {"an empty status", ending({{"grpc-status", ""}})},
      {"a status in words", ending({{"grpc-status", "OK"}})},
      {"status 2^32", ending({{"grpc-status", "4294967296"}})},
      {"HTTP 500",
       [&](int32_t s) {
         return h2::Headers(s, {{":status", "500"}}, false) +
                h2::Data(s, whole) + h2::Trailers(s, 0);
       }},
      {"a status that comes first", [&](int32_t s) {
         return h2::Headers(s, {{":status", "200"}, {"grpc-status", "0"}},
                            false) +
                h2::Frame(NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, s, whole);
       }}};
  for (const auto& [name, frames] : flaws) {
    MockServer server(Answering(frames));
    EXPECT_THAT(Ask(At(server.address())), StartsWith("BAD_RESPONSE")) << name;
  }
  MockServer failed(Answering(ending({{"grpc-status", "13"}})));
  EXPECT_THAT(Ask(At(failed.address())), StartsWith("REFUSED"));
  MockServer sound(Answering(body(whole)));
  EXPECT_EQ(Ask(At(sound.address())), "valid");
}

TEST(BrokenServerTest, UnknownFieldsAndUnpackedVerdictsAreRead) {
  MockServer server(Answering(
      [](int32_t s) { return h2::Reply(s, "\x7a\x02hi\x08\x02\x78\x01"); }));
  EXPECT_EQ(Ask(At(server.address())), "invalid");
}

TEST(BrokenServerTest, ARefusalIsFinalAndItsTextStaysOnOneLine) {
  for (const auto& [code, status] :
       {std::pair(3, "BAD_INPUT"), std::pair(5, "NO_SUCH_KEY"),
        std::pair(7, "DENIED"), std::pair(16, "DENIED"),
        std::pair(9, "REFUSED"), std::pair(12, "REFUSED"),
        std::pair(99, "REFUSED"), std::pair(4, "TIMED_OUT")}) {
    std::atomic<int> calls = 0;
    MockServer server(Counting(calls, [n = code](auto& peer, auto& call) {
      peer.Send(h2::Refusal(call.stream, n,
                            "a%0Ab%1B%25%zz" + string(5000, 'x') + "%"));
    }));
    const string summary = Ask(At(server.address()));
    EXPECT_THAT(summary, StartsWith(status));
    EXPECT_LT(summary.size(), 1500);
    EXPECT_EQ(calls, 1);
    if (code != 4) {
      EXPECT_THAT(summary, HasSubstr(R"(: a\nb\x1b%%zzx)"));
    }
  }
}

// The first try gets a false answer that never ends, and the second a true one.
TEST(BrokenServerTest, AnAnswerThatIsCutAtAnyByteIsForgotten) {
  const auto lie = [](int32_t s) { return h2::Reply(s, "\x0a\x01\x01"); };
  std::atomic<size_t> calls = 0;
  MockServer server(
      MockServer::ForEachCall([&](MockPeer& peer, const MockCall& call) {
        const size_t n = calls++;
        if (n % 2 == 1) return Judge(peer, call);
        peer.Send(lie(call.stream).substr(0, n / 2));
        peer.HangUp();
      }));
  Client client(At(server.address()));
  const siglane_verify_item forged = {{"k", 1}, {"d", 1}, {"forged", 6}};
  for (size_t cut = 0; cut < lie(1).size(); ++cut) {
    ASSERT_EQ(Summary(*client.Call(forged)), "invalid") << cut;
  }
  EXPECT_EQ(calls, 2 * lie(1).size());
}

TEST(BrokenServerTest, DamageAroundAVerdictNeverChangesIt) {
  const string invalid = "\x0a\x01\x02";
  const string sample = h2::Reply(1, invalid);
  std::vector<std::jthread> threads;
  for (const int bit : {0, 1, 2, 7}) {
    threads.emplace_back([&, bit] {
      for (size_t at = 0; at < sample.size(); ++at) {
        if (at == sample.find(invalid) + 2) continue;
        MockServer server(Answering([&](int32_t s) {
          string frames = h2::Reply(s, invalid);
          frames[at] ^= 1 << bit;
          return frames;
        }));
        EXPECT_THAT(Ask(At(server.address(), 30)),
                    AnyOf("invalid", HasSubstr(": ")))
            << at << " " << bit;
      }
    });
  }
}

TEST(BrokenServerTest, AnswersMayComeInAnyOrderAndByteByByte) {
  MockServer server([](MockPeer& peer) {
    peer.Greet();
    string frames;
    for (int i = 0; i < 3; ++i) {
      const MockCall call = peer.NextCall().value();
      frames.insert(0, h2::Reply(call.stream, Verdicts(call)));
    }
    for (const char& byte : frames) peer.Send({&byte, 1});
    peer.Freeze();
  });
  EventLoop loop(At(server.address()));
  ExpectRight(loop, 3 * 1024);
}

TEST(BrokenServerTest, AnotherProtocolIsNamed) {
  MockServer server([](MockPeer& peer) {
    peer.Send("HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n");
    peer.Freeze();
  });
  EXPECT_THAT(Ask(At(server.address())),
              AllOf(StartsWith("UNAVAILABLE"), HasSubstr("HTTP/2")));
}

TEST(RetryTest, WhatMayPassIsTriedAgain) {
  const std::vector<std::function<string(int32_t)>> refusals = {
      [](int32_t s) { return h2::Refusal(s, kUnavailable); },
      [](int32_t s) { return h2::Refusal(s, kResourceExhausted); },
      [](int32_t s) { return h2::Reset(s, NGHTTP2_REFUSED_STREAM); },
      [](int32_t s) { return h2::Opening(s) + h2::Reset(s, 0); },
      [](int32_t) { return h2::GoAway(0); },
      [](int32_t s) {
        return h2::Headers(s, {{":status", "503"}}, false) +
               h2::Data(s, "<html>No server is available</html>");
      }};
  for (const auto& refusal : refusals) {
    std::atomic<int> calls = 0;
    MockServer server(Counting(calls, [&](auto& peer, const MockCall& call) {
      if (calls > 3) return Judge(peer, call);
      peer.Send(refusal(call.stream));
    }));
    EXPECT_EQ(Ask(At(server.address())), Claim(0).verdict());
    EXPECT_EQ(calls, 4);
  }
}

TEST(RetryTest, PausesGrowAndTheLastRefusalIsReported) {
  std::atomic<int> calls = 0;
  MockServer server(Counting(calls, [](auto& peer, const MockCall& call) {
    peer.Send(h2::Refusal(call.stream, kUnavailable, "overloaded"));
  }));
  EXPECT_THAT(Ask(At(server.address(), 1000)),
              AllOf(StartsWith("UNAVAILABLE"), HasSubstr("overloaded")));
  EXPECT_LE(calls, 9);
}

TEST(RetryTest, AServerThatHangsUpOnEveryCallIsNotFlooded) {
  std::atomic<int> calls = 0;
  MockServer server(Counting(calls, [](auto& peer, auto&) { peer.HangUp(); }));
  Client client(At(server.address(), 500));
  EXPECT_NE(client.Call(Claim(0).item())->status, SIGLANE_OK);
  EXPECT_LE(server.connections(), 12);
}

TEST(RetryTest, ACallIsFinishedAfterTheServersGoodbye) {
  std::atomic<int> calls = 0;
  MockServer server(Counting(calls, [](auto& peer, const MockCall& call) {
    peer.Send(h2::GoAway(call.stream));
    peer.Pause(5ms);
    Judge(peer, call);
  }));
  Client client(At(server.address()));
  ExpectRight(client, 5);
  EXPECT_EQ(calls, 5);
}

// Neither early nor, by a margin that no busy machine needs, late.
void ExpectGivenUp(const MockServer::Script& script, const string& name,
                   size_t padding = 0) {
  SCOPED_TRACE(name);
  constexpr auto kTimeout = 150ms;
  const MockServer server(script);
  const Claim claim(0, padding);
  EventLoop loop(At(server.address(), kTimeout.count()));
  for (const bool waiting : {true, false}) {
    const auto start = Clock::now();
    if (!waiting) loop.Submit(claim.item());
    EXPECT_THAT(waiting ? Summary(*loop.client().Call(claim.item()))
                        : loop.Finish().at(0),
                AnyOf(StartsWith("TIMED_OUT"), StartsWith("UNAVAILABLE")));
    EXPECT_GE(Clock::now() - start, kTimeout);
    EXPECT_LT(Clock::now() - start, 10s);
  }
}

// Sends `frames` until the client goes.
MockServer::Script Endless(const std::function<string(int32_t)>& frames) {
  return MockServer::ForEachCall([frames](auto& peer, const MockCall& call) {
    peer.Send(h2::Opening(call.stream));
    string many;
    for (int i = 0; i < 4096; ++i) many += frames(call.stream);
    while (peer.Send(many)) continue;
  });
}

TEST(DeadlineTest, HoldsAgainstServersThatStall) {
  const auto deaf = [](MockPeer& peer) {
    peer.Greet();
    peer.Freeze();
  };
  ExpectGivenUp([](MockPeer& peer) { peer.Freeze(); }, "never greets");
  ExpectGivenUp(deaf, "never reads");
  ExpectGivenUp(deaf, "never reads a large request", 4'000'000);
  ExpectGivenUp(Answering([](int32_t) { return ""; }), "answers only checks");
  ExpectGivenUp(Answering(h2::Opening), "sends only headers");
  ExpectGivenUp(Answering(h2::GoAway), "says goodbye and stays");
  ExpectGivenUp(Answering([](int32_t s) {
                  return h2::Opening(s) +
                         h2::Data(s, h2::Prefixed("\x0a\x01\x01"));
                }),
                "sends no trailers");
  ExpectGivenUp(
      [](MockPeer& peer) {
        peer.Send(h2::Frame(NGHTTP2_SETTINGS, 0, 0, {"\0\3\0\0\0\0", 6}));
        peer.Freeze();
      },
      "allows no streams");
  ExpectGivenUp(MockServer::ForEachCall([](auto& peer, const MockCall& call) {
                  peer.Send(h2::Opening(call.stream) +
                            h2::Data(call.stream, {"\0\0\1\0\0", 5}));
                  while (peer.Pause(5ms)) peer.Send(h2::Data(call.stream, "x"));
                }),
                "drips");
}

TEST(DeadlineTest, HoldsAgainstServersThatNeverStopSending) {
  ExpectGivenUp(Endless([](int32_t s) { return h2::Frame(0, 0, s, ""); }),
                "empty data");
  ExpectGivenUp(Endless([](int32_t) { return h2::Frame(99, 0, 0, "x"); }),
                "unknown frames");
  ExpectGivenUp(Endless([](int32_t) {
                  return h2::Frame(NGHTTP2_PING, 0, 0, "12345678");
                }),
                "pings");
}

TEST(DeadlineTest, HoldsAgainstAStalledTlsHandshake) {
  MockServer server([](MockPeer& peer) { peer.Freeze(); }, "127.0.0.1");
  Client::Options options = At(server.address(), 100);
  options.emplace_back("server-name", "a.test");
  EXPECT_THAT(Ask(options), StartsWith("TIMED_OUT"));
}

TEST(DeadlineTest, ALongBatchStatesTheTimeThatItHasLeft) {
  std::vector<string> stated;
  {
    MockServer server(
        MockServer::ForEachCall([&](MockPeer& peer, MockCall call) {
          stated.push_back(call.headers["grpc-timeout"]);
          if (stated.size() > 1) return Judge(peer, call);
          peer.Send(h2::Refusal(call.stream, kUnavailable));
        }));
    EventLoop loop(At(server.address(), 86'400'000));
    ExpectRight(loop, 100);
    ExpectRight(loop, 1);
  }
  const auto nearly_a_day = testing::MatchesRegex("86[34][0-9]{5}m");
  ASSERT_THAT(stated, ElementsAre(nearly_a_day, nearly_a_day, ""));
  EXPECT_LT(stated[1], stated[0]);
}

TEST(DeadlineTest, ALateCallIsResetAndItsAnswerGoesToNoOther) {
  std::atomic<int> calls = 0;
  std::atomic<bool> reset = false;
  MockServer server(Counting(calls, [&](MockPeer& peer, const MockCall& call) {
    if (calls > 1) return Judge(peer, call);
    peer.on_reset = [&](int32_t stream) {
      reset = true;
      peer.Send(h2::Reply(stream, "\x0a\x01\x03"));
    };
  }));
  Client client(At(server.address(), 1000));
  EXPECT_THAT(Ask(client), StartsWith("TIMED_OUT"));
  EXPECT_TRUE(Eventually([&] { return reset.load(); }));
  ExpectRight(client, 3);
}

TEST(DeadlineTest, AnAnswerThatCameInTimeCountsHoweverLateItIsCollected) {
  Recorder server;
  EventLoop loop(At(server.address(), 1000));
  ExpectRight(loop, 1);
  loop.Submit(Claim(0).item());
  std::this_thread::sleep_for(1100ms);
  EXPECT_THAT(loop.Finish(), ElementsAre(Claim(0).verdict()));
}

class ReplicaTest : public testing::Test {
 protected:
  void Add(const MockServer::Script& script) {
    addresses_ += addresses_.empty() ? "" : ",";
    addresses_ += servers_.emplace_back(script).address();
  }
  std::vector<int> Calls() const { return {calls_[0], calls_[1], calls_[2]}; }

  std::atomic<int> calls_[3] = {};
  std::list<MockServer> servers_;
  string addresses_;
};

TEST_F(ReplicaTest, TakeTurnsAndCoverForOneThatGoes) {
  for (auto& calls : calls_) Add(Counting(calls));
  Client client(At(addresses_));
  ASSERT_TRUE(Eventually([&] {
    ExpectRight(client, 1);
    return std::ranges::min(Calls()) > 0;
  }));
  for (auto& calls : calls_) calls = 0;
  ExpectRight(client, 30);
  EXPECT_THAT(Calls(), Each(10));
  servers_.pop_back();
  ExpectRight(client, 30);
  EXPECT_THAT(Calls(), ElementsAre(25, 25, 10));
}

TEST_F(ReplicaTest, OneThatIsNotServingIsPassedOver) {
  Add(Counting(calls_[0]));
  Add([this](MockPeer& peer) {
    peer.serving = false;
    Counting(calls_[1])(peer);
  });
  Client client(At(addresses_));
  ASSERT_TRUE(Eventually([&] { return Ask(client), calls_[1] > 0; }));
  EXPECT_TRUE(Eventually([&] {
    calls_[1] = 0;
    ExpectRight(client, 10);
    return calls_[1] == 0;
  }));
  EXPECT_EQ(Client(At(servers_.back().address())).CheckHealth(),
            SIGLANE_UNAVAILABLE);
}

TEST_F(ReplicaTest, TheCallOfOneThatFreezesMovesToAnother) {
  Add(Counting(calls_[0]));
  Add(Counting(calls_[1], [](MockPeer& peer, auto&) { peer.Freeze(); }));
  Client client(At(addresses_, 5000));
  while (calls_[1] == 0 && !HasFailure()) ExpectRight(client, 1);
}

// Event loop and waiting threads at once, on one client.
TEST_F(ReplicaTest, RandomFaultsGiveNoWrongOrMissingResult) {
  std::atomic<unsigned> seed = 0;
  const auto flaky = [&](MockPeer& peer, const MockCall& call) {
    std::mt19937 random(seed++);
    const string reply = h2::Reply(call.stream, Verdicts(call));
    switch (random() % 16) {
      case 0:
        peer.Send(reply.substr(0, random() % reply.size()));
        return peer.HangUp();
      case 1:
        return void(peer.Send(h2::Refusal(call.stream, kUnavailable)));
      case 2:
        return void(peer.Send(h2::Refusal(call.stream, kResourceExhausted)));
      case 3:
        return void(peer.Send(h2::Reset(call.stream, NGHTTP2_INTERNAL_ERROR)));
      case 4:
        return void(peer.Send(h2::GoAway(call.stream) + reply));
      case 5:
        return void(peer.Send(h2::Refusal(call.stream, kInternal, "planned")));
      default:
        peer.Send(reply);
    }
  };
  for (auto& calls : calls_) Add(Counting(calls, flaky));
  EventLoop loop(At(addresses_));
  std::atomic<size_t> verdicts = 0;
  const auto check = [&](const string& summary, size_t n) {
    if (summary.ends_with("planned")) return;
    ++verdicts;
    EXPECT_EQ(summary, Claim(n).verdict()) << n;
  };
  std::vector<std::jthread> threads(4);
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      for (size_t n = 0; n < 100; ++n) check(Ask(loop.client(), n), n);
    });
  }
  constexpr size_t kItems = 20'000;
  for (size_t n = 0; n < kItems; ++n) {
    loop.Submit(Claim(n).item());
    if (n % 50 == 0) loop.Turn(1);
  }
  const std::vector<string> summaries = loop.Finish();
  ASSERT_EQ(summaries.size(), kItems);
  for (size_t n = 0; n < kItems; ++n) check(summaries[n], n);
  threads.clear();
  EXPECT_GT(verdicts, kItems / 2);
  EXPECT_GT(seed, 100);
}

// Below the C interface, where the name server can be chosen.
class LookupTest : public testing::Test {
 protected:
  void Open(std::chrono::milliseconds timeout) {
    engine_.emplace(
        client::Settings{.servers = {{.host = "fleet.test", .port = a_.port()}},
                         .timeout = timeout,
                         .name_servers = names_.address(),
                         .lookup_interval = 20ms},
        std::nullopt);
  }
  string AskFleet() {
    const Claim claim(0);
    const siglane_result* result = nullptr;
    engine_->Wait(
        [&](size_t, client::Item& item) {
          return client::Encode(claim.item(), item);
        },
        1, &result);
    return Summary(*Client::Result(result));
  }
  // Until ten calls in a row are shared so.
  bool Settles(int to_a, int to_b) {
    return Eventually([&] {
      calls_[0] = calls_[1] = 0;
      for (int i = 0; i < 10; ++i) EXPECT_EQ(AskFleet(), Claim(0).verdict());
      return calls_[0] == to_a && calls_[1] == to_b;
    });
  }

  std::atomic<int> calls_[2] = {};
  MockServer a_{Counting(calls_[0]), "127.0.0.2"};
  MockServer b_{Counting(calls_[1]), "127.0.0.3", a_.port()};
  MockNameServer names_;
  std::optional<client::Engine> engine_;
};

TEST_F(LookupTest, FollowsTheNamesAddressesAndOutlastsItsNameServer) {
  Open(30s);
  EXPECT_THAT(AskFleet(), HasSubstr("cannot look up the server fleet.test"));
  names_.hosts = 1 << 2;
  ASSERT_TRUE(Eventually([&] { return AskFleet() == Claim(0).verdict(); }));
  EXPECT_TRUE(Settles(10, 0));
  names_.hosts = 1 << 2 | 1 << 3;
  EXPECT_TRUE(Settles(5, 5));
  names_.hosts = 1 << 3;
  EXPECT_TRUE(Settles(0, 10));
  names_.hosts = 0;
  std::this_thread::sleep_for(30ms);
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(Settles(0, 10));
}

TEST_F(LookupTest, ASilentNameServerDoesNotOutlastTheDeadline) {
  names_.silent = true;
  Open(100ms);
  EXPECT_THAT(AskFleet(), StartsWith("TIMED_OUT"));
}

}  // namespace
}  // namespace siglane::test
