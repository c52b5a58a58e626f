// Verifications that a mock server can judge, and ways to ask for them.

#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "siglane/v1/signature.pb.h"
#include "tests/client/event_loop.h"
#include "tests/client/mock_server.h"

namespace siglane::test {

// gRPC's codes.
inline constexpr int kResourceExhausted = 8;
inline constexpr int kInternal = 13;
inline constexpr int kUnavailable = 14;

// To a mock, a signature is valid if it is the key and then the digest. So a
// verdict is right only if all three parts reached it together.
struct Claim {
  explicit Claim(size_t n, size_t padding = 0)
      : key(absl::StrCat("key", n % 7)),
        digest(absl::StrCat(n, std::string(padding, '.'))),
        valid((n * 2654435761U >> 13) % 2 == 0),
        signature(valid ? key + digest : "forged") {}

  siglane_verify_item item() const {
    return {BytesOf(key), BytesOf(digest), BytesOf(signature)};
  }
  const char* verdict() const { return valid ? "valid" : "invalid"; }

  std::string key;
  std::string digest;
  bool valid;
  std::string signature;
};

template <class Message>
Message Parsed(const MockCall& call) {
  Message message;
  EXPECT_TRUE(message.ParseFromString(call.message));
  return message;
}

inline std::string Verdicts(const MockCall& call) {
  const auto request = Parsed<v1::VerifyBatchRequest>(call);
  v1::VerifyBatchResponse response;
  for (const v1::VerifyItem& item : request.items()) {
    const std::string& key = request.public_keys().at(item.key_index());
    response.add_verdicts(item.signature() == key + item.digest()
                              ? v1::VERDICT_VALID
                              : v1::VERDICT_INVALID);
  }
  return response.SerializeAsString();
}

inline void Judge(MockPeer& peer, const MockCall& call) {
  peer.Send(h2::Reply(call.stream, Verdicts(call)));
}

inline MockServer::Script Counting(std::atomic<int>& calls,
                                   const MockServer::Handler& handler = Judge) {
  return MockServer::ForEachCall(
      [&calls, handler](MockPeer& peer, const MockCall& call) {
        ++calls;
        handler(peer, call);
      });
}

inline MockServer::Script Answering(
    const std::function<std::string(int32_t)>& frames) {
  return MockServer::ForEachCall([frames](MockPeer& peer, const auto& call) {
    peer.Send(frames(call.stream));
  });
}

inline Client::Options At(const std::string& address, int timeout_ms = 30'000) {
  return {{"server", address}, {"timeout-ms", absl::StrCat(timeout_ms)}};
}

inline std::string Ask(Client& client, size_t n = 0) {
  return Summary(*client.Call(Claim(n).item()));
}

inline std::string Ask(const Client::Options& options) {
  Client client(options);
  return Ask(client);
}

inline void ExpectRight(Client& client, size_t calls) {
  for (size_t n = 0; n < calls; ++n) {
    ASSERT_EQ(Ask(client, n), Claim(n).verdict()) << n;
  }
}

inline void ExpectRight(EventLoop& loop, size_t count, size_t padding = 0) {
  for (size_t n = 0; n < count; ++n) {
    ASSERT_EQ(loop.Submit(Claim(n, padding).item()), SIGLANE_OK);
  }
  const std::vector<std::string> summaries = loop.Finish();
  for (size_t n = 0; n < count; ++n) {
    ASSERT_EQ(summaries[n], Claim(n).verdict()) << n;
  }
}

// Notes the requests to verify, and judges them.
class Recorder {
 public:
  const std::string& address() const { return server_.address(); }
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

}  // namespace siglane::test
