#include "server/router_keys/router_key_store.h"

#include <gtest/gtest.h>

#include "proto/limits.h"
#include "siglane/v1/bgpsec.pb.h"
#include "tests/support/openssl_key.h"

namespace siglane::server {
namespace {

// One key under each AS from 1 to `count`.
SharedKeySet SetOf(uint32_t count) {
  static const PublicKey key = test::OpenSslKey().public_key();
  std::vector<bgpsec::RouterKey> keys;
  for (uint32_t asn = 1; asn <= count; ++asn) keys.push_back({{asn, {}}, key});
  return bgpsec::RouterKeySet::Create(std::move(keys)).value();
}

// "nothing", "reset", a count of changes, or a status code.
std::string Next(const Feed& feed) {
  const auto next = feed();
  if (!next.ok()) return absl::StatusCodeToString(next.status().code());
  if (*next == nullptr) return "nothing";
  v1::WatchRouterKeysResponse response;
  EXPECT_TRUE(response.ParseFromString(**next));
  return response.all_changed() ? "reset"
                                : std::to_string(response.changed_size());
}

class RouterKeyStoreTest : public testing::Test {
 protected:
  RouterKeyStoreTest() {
    store_.Publish(SetOf(1));
    EXPECT_EQ(Next(feed_), "reset");
  }

  std::vector<bool> reports_;
  RouterKeyStore store_{[this](bool ok) { reports_.push_back(ok); }};
  const Feed feed_ = store_.Watch();
};

TEST_F(RouterKeyStoreTest, TheSameKeysAreNoChange) {
  EXPECT_FALSE(store_.Publish(SetOf(1)));
  EXPECT_EQ(Next(feed_), "nothing");
  EXPECT_EQ(reports_.size(), 1);
}

TEST_F(RouterKeyStoreTest, OnlyASlowWatcherGetsAReset) {
  const Feed slow = store_.Watch();
  EXPECT_EQ(Next(slow), "reset");
  for (const uint32_t count : {3, 1}) {
    store_.Publish(SetOf(count));
    EXPECT_EQ(Next(feed_), "2");
  }
  // The keys are as it last knew them, but routes were judged in between.
  EXPECT_EQ(Next(slow), "reset");
  EXPECT_EQ(Next(slow), "nothing");
}

TEST_F(RouterKeyStoreTest, TooManyChangesAreAReset) {
  store_.Publish(SetOf(1 + kMaxBatchItems));
  EXPECT_EQ(Next(feed_), "16384");
  store_.Publish(SetOf(0));
  EXPECT_EQ(Next(feed_), "reset");
}

TEST_F(RouterKeyStoreTest, WatchersShareAListAndCanHoldOnlySoMany) {
  const Feed other = store_.Watch();
  EXPECT_EQ(Next(other), "reset");
  uint32_t count = 1;
  std::vector<SharedMessage> unread;
  while (unread.size() < RouterKeyStore::kMaxListsInFlight) {
    store_.Publish(SetOf(++count));
    unread.push_back(feed_().value());
    EXPECT_EQ(other().value(), unread.back());
  }
  store_.Publish(SetOf(++count));
  EXPECT_EQ(Next(feed_), "reset");
  unread.pop_back();
  store_.Publish(SetOf(++count));
  EXPECT_EQ(Next(feed_), "1");
}

TEST_F(RouterKeyStoreTest, AnOutageEndsEvenAWatchThatSleptThroughIt) {
  store_.Publish(absl::UnavailableError("expired"));
  EXPECT_EQ(Next(store_.Watch()), "UNAVAILABLE");
  store_.Publish(SetOf(1));
  store_.Publish(SetOf(2));
  EXPECT_EQ(Next(feed_), "UNAVAILABLE");
  EXPECT_EQ(Next(store_.Watch()), "reset");
  EXPECT_EQ(reports_, std::vector({true, false, true, true}));
}

}  // namespace
}  // namespace siglane::server
