// What the client library makes of a server that is broken, refuses or stalls.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <map>
#include <thread>
#include <utility>

#include "client/lib/shared_queue.h"
#include "tests/client/mock_verifier.h"
#include "tests/support/process.h"

namespace siglane::test {
namespace {

using namespace std::chrono_literals;
using client::Clock;
using std::string;
using testing::AllOf;
using testing::AnyOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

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

TEST(MessageTest, AServersControlAndDirectionCharactersAreEscaped) {
  MockServer server(Answering([](int32_t stream) {
    return h2::Refusal(stream, kInternal,
                       "%C2%9B2J %E2%80%AEx Z%C3%BCrich %9B");
  }));
  EXPECT_THAT(Ask(At(server.address())),
              testing::EndsWith(R"(\xc2\x9b2J \xe2\x80\xaex Zürich \x9b)"));
}

}  // namespace
}  // namespace siglane::test
