#include "bgpsec/rtr/rtr_client.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "tests/bgpsec/oracle.h"

namespace siglane::bgpsec {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using testing::HasSubstr;
using Asns = std::set<uint32_t>;

constexpr uint16_t kSession = 0x1234;

std::string Pdu(uint8_t type, uint16_t field, const std::string& body = "",
                uint8_t version = 1) {
  return U8(version) + U8(type) + U16(field) + U32(8 + body.size()) + body;
}
std::string Notify(uint32_t serial, uint16_t session = kSession) {
  return Pdu(0, session, U32(serial));
}
std::string SerialQuery(uint32_t serial) {
  return Pdu(1, kSession, U32(serial));
}
std::string ResetQuery() { return Pdu(2, 0); }
std::string Response(uint16_t session = kSession) { return Pdu(3, session); }
std::string CacheReset() { return Pdu(8, 0); }
std::string End(uint32_t serial, uint16_t session = kSession,
                uint32_t refresh = 100, uint32_t retry = 20,
                uint32_t expire = 1000) {
  return Pdu(7, session, U32(serial) + U32(refresh) + U32(retry) + U32(expire));
}
std::string Key(uint8_t flags, uint32_t asn, const std::string& spki) {
  return Pdu(9, flags << 8, SkiOf(asn) + U32(asn) + spki);
}
std::string Announce(uint32_t asn) { return Key(1, asn, KeyOf(asn).Spki()); }
std::string Withdraw(uint32_t asn) { return Key(0, asn, KeyOf(asn).Spki()); }
std::string Report(uint16_t code, const std::string& text = "",
                   uint8_t version = 1) {
  return Pdu(10, code, U32(8) + ResetQuery() + U32(text.size()) + text,
             version);
}

// A client, its clock, and what it did last.
struct Session {
  explicit Session(const RtrOptions& options = {}) : client(options) {}

  const RtrActions& Feed(const std::string& bytes) {
    return last = client.Received(AsBytes(bytes), now);
  }

  // Moves on to the deadline, and returns how long that took.
  milliseconds Wait() {
    const auto start = std::exchange(now, std::max(now, client.deadline()));
    last = client.Tick(now);
    return std::chrono::duration_cast<milliseconds>(now - start);
  }

  // Returns the query.
  std::string Connect() {
    Wait();
    EXPECT_TRUE(last.connect);
    return (last = client.Connected(now)).send;
  }

  // Leaves the keys of AS 1 and AS 2 at serial 5.
  Session& Synchronise() {
    EXPECT_EQ(Connect(), ResetQuery());
    Feed(Response() + Announce(1) + Announce(2) + End(5));
    EXPECT_EQ(asns(), (Asns{1, 2}));
    return *this;
  }

  Session& AskForIncrement() {
    EXPECT_EQ(Feed(Notify(6)).send, SerialQuery(5));
    return *this;
  }

  void Drop() { last = client.Disconnected(now); }

  void ExpectError(uint16_t code) const {
    EXPECT_TRUE(last.close);
    EXPECT_FALSE(client.live());
    ASSERT_GE(last.send.size(), 24);
    EXPECT_EQ(last.send.substr(0, 8),
              U8(1) + U8(10) + U16(code) + U32(last.send.size()));
    const size_t text = 16 + Load32(&AsBytes(last.send)[8]);
    EXPECT_EQ(last.send.substr(text - 4, 4), U32(last.send.size() - text));
  }

  std::optional<Asns> asns() const {
    if (!client.keys()) return std::nullopt;
    Asns found;
    for (const RouterKey& key : client.keys()->keys) {
      EXPECT_EQ(key, RouterKeyOf(key.id.asn));
      found.insert(key.id.asn);
    }
    return found;
  }

  std::string warnings() const {
    std::string text;
    for (const RtrEvent& event : last.events) {
      if (event.warning) text += event.text;
    }
    return text;
  }

  RtrClient client;
  RtrClient::Time now = RtrClient::Time() + seconds(12345);
  RtrActions last;
};

TEST(RtrTest, AnUpdateAppliesAtItsLastOctetAndNotBefore) {
  Session s;
  EXPECT_EQ(s.Connect(), ResetQuery());
  for (const char octet : Response() + Pdu(4, 0, std::string(12, 1)) +
                              Announce(1) + Pdu(6, 0, std::string(24, 1)) +
                              Announce(2) + End(5)) {
    ASSERT_EQ(s.asns(), std::nullopt);
    s.Feed({octet});
  }
  EXPECT_TRUE(s.client.live());
  s.AskForIncrement();
  for (const char octet : Response() + Withdraw(1) + Announce(3) + End(6)) {
    ASSERT_EQ(s.asns(), (Asns{1, 2}));
    s.Feed({octet});
  }
  EXPECT_EQ(s.asns(), (Asns{2, 3}));
  EXPECT_EQ(s.client.counts().resets, 1);
  EXPECT_EQ(s.client.counts().increments, 1);
}

TEST(RtrTest, FollowsRandomIncrementsAndResets) {
  Session s;
  s.Synchronise();
  Asns model{1, 2};
  std::mt19937 random(3);
  for (uint32_t serial = 6; serial < 200; ++serial) {
    ASSERT_EQ(s.Feed(Notify(serial)).send, SerialQuery(serial - 1));
    if (random() % 8 == 0) {
      ASSERT_EQ(s.Feed(CacheReset()).send, ResetQuery());
      ASSERT_EQ(s.asns(), model);
      model.clear();
    }
    std::string pdus = Response();
    for (size_t n = random() % 8; n > 0; --n) {
      const uint32_t asn = 1 + random() % 4;
      const bool added = model.insert(asn).second;
      if (!added) model.erase(asn);
      pdus += added ? Announce(asn) : Withdraw(asn);
    }
    s.Feed(pdus + End(serial));
    ASSERT_EQ(s.asns(), model);
  }
}

TEST(RtrTest, SkipsABrokenKeyAndLetsItBeWithdrawn) {
  Session s;
  s.Synchronise().AskForIncrement();
  const std::string other = KeyOf(9).Spki();
  // Only the lowest flag bit counts.
  s.Feed(Response() + Key(1, 3, "junk") + Key(1, 1, other) +
         Key(0xff, 4, KeyOf(4).Spki()) + End(6));
  EXPECT_EQ(s.asns(), (Asns{1, 2, 4}));
  EXPECT_EQ(s.client.keys()->skipped.count, 2);
  EXPECT_THAT(s.warnings(), HasSubstr("skipped 2"));
  s.Feed(Notify(7) + Response() + Key(0xfe, 3, "junk") + Key(0, 1, other) +
         End(7));
  EXPECT_EQ(s.asns(), (Asns{1, 2, 4}));
  EXPECT_EQ(s.client.keys()->skipped.count, 0);
}

TEST(RtrTest, AWholeSetMayRepeatARecord) {
  Session s;
  s.Connect();
  s.Feed(Response() + Announce(1) + Announce(2) + Announce(1) + Announce(2) +
         Announce(1) + End(5));
  EXPECT_EQ(s.last.send, "");
  EXPECT_EQ(s.asns(), (Asns{1, 2}));
  EXPECT_EQ(s.client.counts().duplicates, 3);
  EXPECT_THAT(s.warnings(), testing::MatchesRegex("AS1 [^;]* twice;[^;]*"));
  // However often it came, one withdrawal removes it.
  s.AskForIncrement().Feed(Response() + Withdraw(1) + End(6));
  EXPECT_EQ(s.asns(), Asns{2});
}

TEST(RtrTest, HeedsNotificationsOnceTheVersionIsAgreed) {
  Session s;
  s.Connect();
  s.Feed(Pdu(0, 7, U32(9), 0) + Notify(9, 7) + Response() + End(5));
  EXPECT_EQ(s.last.send, "");
  EXPECT_EQ(s.asns(), Asns());
  EXPECT_EQ(s.Feed(Notify(5)).send, "");
  s.AskForIncrement();
  EXPECT_EQ(s.Feed(Notify(7) + Response()).send, "");
  EXPECT_EQ(s.Feed(End(6)).send, SerialQuery(6));
  EXPECT_EQ(s.Feed(Notify(7) + Response() + End(7)).send, "");
}

TEST(RtrTest, RefreshingKeepsTheKeysAlive) {
  Session s;
  const auto keys = s.Synchronise().client.keys();
  EXPECT_EQ(s.client.Tick(s.now + seconds(99)).send, "");
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(s.Wait(), seconds(100));
    EXPECT_EQ(s.last.send, SerialQuery(5));
    s.Feed(Response() + End(5));
    EXPECT_EQ(s.client.keys(), keys);
  }
}

TEST(RtrTest, BringsTimersWithinTheirRanges) {
  const auto timers = [](uint32_t refresh, uint32_t retry, uint32_t expire) {
    Session s;
    s.Connect();
    s.Feed(Response() + End(1, kSession, refresh, retry, expire));
    EXPECT_THAT(s.warnings(), HasSubstr("out of range"));
    return s.client.timers();
  };
  EXPECT_EQ(timers(0, 0, 0), (RtrTimers{seconds(1), seconds(1), seconds(600)}));
  EXPECT_EQ(timers(~0u, ~0u, ~0u),
            (RtrTimers{seconds(86400), seconds(7200), seconds(172800)}));
  EXPECT_EQ(timers(3600, 600, 600),
            (RtrTimers{seconds(300), seconds(600), seconds(600)}));
}

TEST(RtrTest, BacksOffUntilTheKeysExpire) {
  Session s;
  const auto expiry = s.Synchronise().now + seconds(1000);
  for (const int pause : {500, 1000, 2000, 4000, 8000, 16000, 20000, 20000}) {
    s.Drop();
    EXPECT_EQ(s.Wait(), milliseconds(pause));
    EXPECT_TRUE(s.last.connect);
  }
  while (s.now < expiry) {
    ASSERT_EQ(s.asns(), (Asns{1, 2}));
    s.Wait();
  }
  EXPECT_EQ(s.now, expiry);
  EXPECT_EQ(s.asns(), std::nullopt);
  EXPECT_EQ(s.client.counts().expiries, 1);
  s.Drop();
  s.Synchronise().Drop();
  EXPECT_EQ(s.Wait(), milliseconds(500));
}

TEST(RtrTest, ExpiryEndsAnIncrementButNotAReset) {
  for (const bool reset : {false, true}) {
    Session s;
    s.Synchronise().now += seconds(999);
    s.AskForIncrement().Feed((reset ? CacheReset() : "") + Response() +
                             Announce(3));
    s.now += seconds(1);
    EXPECT_EQ(s.Feed(End(6)).close, !reset);
    EXPECT_EQ(s.asns(), reset ? std::optional(Asns{3}) : std::nullopt);
  }
}

TEST(RtrTest, GivesUpOnSilenceAndOnATrickle) {
  Session s;
  s.Connect();
  EXPECT_EQ(s.Wait(), seconds(30));
  EXPECT_TRUE(s.last.close);

  s.Connect();
  const auto start = s.now;
  s.Feed(Response());
  while (s.client.deadline() > s.now + seconds(29) &&
         s.now < start + seconds(2000)) {
    s.now += seconds(29);
    s.Feed(Notify(1));
  }
  s.Wait();
  EXPECT_TRUE(s.last.close);
  EXPECT_EQ(s.now - start, seconds(600));
}

TEST(RtrTest, ResumesAfterABrokenConnectionWithoutTheHalfUpdate) {
  Session s;
  s.Synchronise().AskForIncrement().Feed(Response() + Withdraw(1) +
                                         Announce(3).substr(0, 50));
  s.Drop();
  EXPECT_EQ(s.Connect(), SerialQuery(5));
  EXPECT_FALSE(s.client.live());
  s.Feed(Response() + Announce(4) + End(6));
  EXPECT_EQ(s.asns(), (Asns{1, 2, 4}));

  // The cache has restarted, and says so politely.
  s.Drop();
  s.Connect();
  EXPECT_EQ(s.Feed(CacheReset()).send, ResetQuery());
  s.Feed(Response(7) + Announce(2) + End(0, 7));
  EXPECT_EQ(s.asns(), Asns{2});
}

TEST(RtrTest, StartsAfreshIfTheCacheHangsUpOnASerialQuery) {
  Session s;
  s.Synchronise().Drop();
  EXPECT_EQ(s.Connect(), SerialQuery(5));
  s.Drop();
  EXPECT_EQ(s.Connect(), ResetQuery());
  EXPECT_EQ(s.asns(), (Asns{1, 2}));
  s.Feed(Response(7) + Announce(3) + End(0, 7));
  EXPECT_EQ(s.asns(), Asns{3});
}

TEST(RtrTest, AChangedSessionDropsTheKeys) {
  for (const std::string& pdus :
       {Response(7) + Announce(3) + End(6, 7),
        Response() + Announce(3) + End(6, 7), Notify(6, 7)}) {
    Session s;
    s.Synchronise().AskForIncrement().Feed(pdus);
    s.ExpectError(0);
    EXPECT_EQ(s.asns(), std::nullopt);
    s.Synchronise();
  }
  for (const std::string& answer : {Response(7), Report(0)}) {
    Session s;
    s.Synchronise().Drop();
    s.Connect();
    EXPECT_TRUE(s.Feed(answer).close);
    EXPECT_EQ(s.asns(), std::nullopt);
    EXPECT_EQ(s.client.deadline() - s.now, milliseconds(500));
    s.Synchronise();
  }
}

TEST(RtrTest, ReportsEachFaultAndKeepsTheLastWholeUpdate) {
  const std::string begun = Response() + Withdraw(2);
  for (const auto& [pdus, code] : std::vector<std::pair<std::string, uint16_t>>{
           {Announce(3), 0},
           {End(6), 0},
           {begun + Response(), 0},
           {begun + CacheReset(), 0},
           {begun + Pdu(7, kSession, U32(6)), 0},
           {begun + Pdu(4, 0, "short"), 0},
           {begun + Pdu(9, 0x100, SkiOf(3)), 0},
           {begun + FromHex("0109010000000000"), 0},
           {begun + FromHex("0109010000010001"), 0},
           {begun + Announce(3) + Announce(4) + Announce(5), 1},
           {begun + Pdu(11, 0), 5},
           {begun + Pdu(5, 0), 5},
           {begun + ResetQuery(), 5},
           {begun + Withdraw(2), 6},
           {begun + Key(0, 1, KeyOf(2).Spki()), 6},
           {begun + Announce(1), 7},
           {begun + Announce(3) + Announce(3), 7},
           {Pdu(3, kSession, "", 0), 8},
           {Pdu(0, kSession, U32(7), 2), 8}}) {
    SCOPED_TRACE(testing::PrintToString(pdus));
    Session s({.max_keys = 3});
    s.Synchronise().AskForIncrement().Feed(pdus + End(6));
    s.ExpectError(code);
    EXPECT_EQ(s.asns(), (Asns{1, 2}));
    s.Synchronise();
  }
  Session s;
  s.Connect();
  s.Feed(CacheReset());
  s.ExpectError(0);
}

TEST(RtrTest, NeverFallsBackToVersion0) {
  Session s;
  s.Connect();
  s.Feed(Pdu(3, kSession, "", 0) + Pdu(7, kSession, U32(1), 0));
  s.ExpectError(4);
  EXPECT_THAT(s.warnings(), HasSubstr("version 0 carries no router keys"));
  EXPECT_EQ(s.Connect(), ResetQuery());
  EXPECT_TRUE(s.Feed(Report(4, "", 0)).close);
  EXPECT_EQ(s.last.send, "");
  EXPECT_THAT(s.warnings(), HasSubstr("version 0 carries no router keys"));
  EXPECT_EQ(s.asns(), std::nullopt);
  s.Synchronise();
}

TEST(RtrTest, NeverAnswersAnError) {
  std::vector<std::string> reports{Pdu(10, 1), Pdu(10, 1, U32(~0u) + U32(~0u)),
                                   FromHex("010a0001ffffffff")};
  for (const uint16_t code : {1, 3, 4, 5, 6, 7, 8, 99})
    reports.push_back(Report(code, "a\nb"));
  for (const std::string& report : reports) {
    Session s;
    EXPECT_TRUE(s.Synchronise().AskForIncrement().Feed(report).close);
    EXPECT_EQ(s.last.send, "");
    EXPECT_EQ(s.asns(), (Asns{1, 2}));
    EXPECT_THAT(s.warnings(),
                HasSubstr(report.ends_with("a\nb") ? "\"a\\nb\"" : "the c"));
  }
}

TEST(RtrTest, WaitsOnTheSameConnectionForACacheWithoutData) {
  Session s;
  s.Connect();
  for (const int pause : {500, 1000}) {
    EXPECT_FALSE(s.Feed(Report(2)).close);
    EXPECT_EQ(s.Wait(), milliseconds(pause));
    EXPECT_EQ(s.last.send, ResetQuery());
  }
  EXPECT_EQ(s.Feed(Report(2) + Notify(1)).send, ResetQuery());
  s.Feed(Response() + Announce(1) + End(1));
  EXPECT_EQ(s.asns(), Asns{1});
}

TEST(RtrTest, FailsOverToALiveCacheAndBack) {
  Session first;
  Session second;
  const auto chosen = [&] {
    return ChooseCache({&first.client, &second.client});
  };
  EXPECT_EQ(chosen(), nullptr);
  second.now += seconds(50);
  second.Synchronise();
  EXPECT_EQ(chosen(), &second.client);
  first.Synchronise();
  EXPECT_EQ(chosen(), &first.client);
  first.Drop();
  EXPECT_EQ(chosen(), &second.client);
  second.Drop();
  EXPECT_EQ(chosen(), &second.client);
  first.Connect();
  first.Feed(Response() + End(5));
  EXPECT_EQ(chosen(), &first.client);
}

}  // namespace
}  // namespace siglane::bgpsec
