// `siglane load` against a server made of OpenSSL, which misbehaves on request.

#include <gmock/gmock.h>
#include <grpcpp/grpcpp.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "absl/strings/str_split.h"
#include "crypto/backend.h"
#include "crypto/secret/secret_memory.h"
#include "loadtest/signatures/signature_audit.h"
#include "siglane/v1/signature.grpc.pb.h"
#include "tests/crypto/owned_slots.h"
#include "tests/support/openssl_key.h"
#include "tests/support/server_process.h"

namespace siglane::loadtest {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class FakeService : public v1::SignatureService::Service {
 public:
  grpc::Status ListKeys(grpc::ServerContext*, const v1::ListKeysRequest*,
                        v1::ListKeysResponse* response) override {
    v1::KeyInfo& info = *response->add_keys();
    info.set_key_id("router");
    info.set_public_key(key_.Spki());
    return grpc::Status::OK;
  }

  grpc::Status SignBatch(grpc::ServerContext* context,
                         const v1::SignBatchRequest* request,
                         v1::SignBatchResponse* response) override {
    for (const v1::SignItem& item : request->items()) {
      v1::SignResult& result = *response->add_results();
      result.set_status(v1::ITEM_STATUS_OK);
      result.set_signature(key_.SignDigest(item.digest()));
    }
    if (spoil_signed) spoil_signed(*response);
    return End(*context);
  }

  grpc::Status VerifyBatch(grpc::ServerContext* context,
                           const v1::VerifyBatchRequest* request,
                           v1::VerifyBatchResponse* response) override {
    for (const v1::VerifyItem& item : request->items()) {
      const std::string& key = request->public_keys(item.key_index());
      response->add_verdicts(test::OpenSslKey::FromSpki(key).VerifyDigest(
                                 item.digest(), item.signature())
                                 ? v1::VERDICT_VALID
                                 : v1::VERDICT_INVALID);
      const std::lock_guard lock(mutex_);
      keys_seen.insert(key);
    }
    if (spoil_verdicts) spoil_verdicts(*response);
    return End(*context);
  }

  std::function<void(v1::SignBatchResponse&)> spoil_signed;
  std::function<void(v1::VerifyBatchResponse&)> spoil_verdicts;
  std::function<grpc::Status(int call, grpc::ServerContext&)> end_call;
  std::set<std::string> keys_seen;
  std::atomic<int> calls = 0;

 private:
  grpc::Status End(grpc::ServerContext& context) {
    const int call = calls++;
    return end_call ? end_call(call, context) : grpc::Status::OK;
  }

  test::OpenSslKey key_;
  std::mutex mutex_;
};

class LoadTest : public testing::Test {
 protected:
  // The server lives for one run, so the test may touch service_ between runs.
  test::Outcome Load(const std::string& flags) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address_, grpc::InsecureServerCredentials());
    builder.RegisterService(&service_);
    const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
    return LoadWithoutServer(flags);
  }

  test::Outcome LoadWithoutServer(const std::string& flags) {
    std::vector<std::string> arguments = absl::StrSplit(flags, ' ');
    arguments.insert(arguments.begin(),
                     {test::SiglaneBinary(), "load", "--server", address_});
    return test::RunProgram(arguments);
  }

  json Report(const std::string& flags, int exit_code = 0) {
    const test::Outcome outcome = Load(flags + " --json");
    EXPECT_EQ(outcome.exit_code, exit_code) << outcome.err;
    return json::parse(outcome.out);
  }

  void ExpectWrong(const std::string& flags, const char* reason) {
    const test::Outcome outcome = Load(flags + " --calls 2 --batch-size 5");
    EXPECT_EQ(outcome.exit_code, 1);
    EXPECT_THAT(outcome.out, HasSubstr("WRONG"));
    EXPECT_THAT(outcome.err, HasSubstr(reason));
  }

  test::TempFolder folder_;
  const std::string address_ = "unix:" + (folder_ / "socket").string();
  FakeService service_;
};

TEST_F(LoadTest, FollowsTheMixAndChecksEveryResult) {
  json report = Report(
      "--calls 40 --sign-percent 25 --batch-size 0,8 --key-count 6 "
      "--connections 2");
  std::map<std::pair<std::string, int>, int> calls;
  for (json& row : report["methods"]) {
    calls[{row["method"], row["batch_size"]}] = row["calls"];
    EXPECT_GT(row["latency_us"]["p50"], 0);
  }
  EXPECT_EQ(calls, (decltype(calls){{{"SignBatch", 0}, 5},
                                    {{"SignBatch", 8}, 5},
                                    {{"VerifyBatch", 0}, 15},
                                    {{"VerifyBatch", 8}, 15}}));
  EXPECT_EQ(report["checks"], json({{"verdicts", 120},
                                    {"tampered_caught", 2},
                                    {"signatures", 40},
                                    {"signatures_by_openssl", 40},
                                    {"wrong", 0}}));
  EXPECT_EQ(service_.keys_seen.size(), 6);
}

TEST_F(LoadTest, NewKeysAreUsedOnceAndTheWarmUpIsNotCounted) {
  json report = Report(
      "--popularity new --key-count 60 --batch-size 10 --warmup-calls 2");
  EXPECT_EQ(report["items"], 40);
  EXPECT_EQ(service_.calls, 6);
  EXPECT_EQ(service_.keys_seen.size(), 60);
}

TEST_F(LoadTest, ComparesTheServersTimeWithOpenSsls) {
  json report = Report("--calls 2 --batch-size 9 --openssl --server-pid " +
                       std::to_string(getpid()));
  const double server = report["server_cpu_us_per_item"];
  const double openssl = report["openssl_cpu_us_per_item"]["verify"];
  EXPECT_GT(server, 0);
  EXPECT_NEAR(report["vs_openssl"].get<double>(), openssl / server, 1e-9);
}

TEST_F(LoadTest, AnOpenLoopChargesAStallToTheCallsBehindIt) {
  service_.end_call = [](int call, grpc::ServerContext&) {
    if (call == 0) std::this_thread::sleep_for(std::chrono::milliseconds(300));
    return grpc::Status::OK;
  };
  json report = Report("--rate 1000 --calls 20 --concurrency 1 --batch-size 0");
  EXPECT_GE(report["methods"][0]["latency_us"]["p50"], 280'000);
}

TEST_F(LoadTest, AnOpenLoopDoesNotRunAheadOfItsRate) {
  EXPECT_GE(Report("--rate 50 --calls 11 --batch-size 0")["seconds"], 0.2);
}

TEST_F(LoadTest, AnOpenLoopOwnsUpToCallsThatItNeverSent) {
  service_.end_call = [](int, grpc::ServerContext&) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return grpc::Status::OK;
  };
  json report =
      Report("--rate 100 --duration 0.5 --concurrency 1 --batch-size 0");
  EXPECT_LE(service_.calls, 7);
  EXPECT_EQ(report["unsent_calls"], 50 - service_.calls);
}

TEST_F(LoadTest, CountsFailuresAndCancelsACallThatHangs) {
  service_.end_call = [](int call, grpc::ServerContext& context) {
    if (call == 2) test::Eventually([&] { return context.IsCancelled(); });
    return call == 1 ? grpc::Status(grpc::UNAVAILABLE, "busy")
                     : grpc::Status::OK;
  };
  json report =
      Report("--calls 4 --concurrency 1 --batch-size 1 --timeout 2", 3);
  EXPECT_EQ(report["failed_calls"],
            json({{"DEADLINE_EXCEEDED", 1}, {"UNAVAILABLE", 1}}));
  EXPECT_EQ(report["items"], 2);
}

TEST_F(LoadTest, StopsAtOnceIfTheFirstCallIsRefused) {
  service_.end_call = [](int, grpc::ServerContext&) {
    return grpc::Status(grpc::PERMISSION_DENIED, "not you");
  };
  const test::Outcome outcome = Load("--batch-size 0 --concurrency 1");
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_THAT(outcome.err, HasSubstr("not you"));
  EXPECT_EQ(service_.calls, 1);
}

TEST_F(LoadTest, CatchesAServerThatAcceptsEverything) {
  service_.spoil_verdicts = [](v1::VerifyBatchResponse& response) {
    for (int& verdict : *response.mutable_verdicts()) {
      verdict = v1::VERDICT_VALID;
    }
  };
  ExpectWrong("--sign-percent 0", "tampered");
}

TEST_F(LoadTest, CatchesARejectedGoodSignature) {
  service_.spoil_verdicts = [](v1::VerifyBatchResponse& response) {
    response.set_verdicts(4, v1::VERDICT_INVALID);
  };
  ExpectWrong("--sign-percent 0", "good signature");
}

TEST_F(LoadTest, CatchesAMissingVerdict) {
  service_.spoil_verdicts = [](v1::VerifyBatchResponse& response) {
    response.mutable_verdicts()->RemoveLast();
  };
  ExpectWrong("--sign-percent 0", "one verdict for each item");
}

TEST_F(LoadTest, CatchesSignaturesInTheWrongOrder) {
  service_.spoil_signed = [](v1::SignBatchResponse& response) {
    response.mutable_results()->SwapElements(2, 3);
  };
  ExpectWrong("--sign-percent 100", "does not verify");
}

TEST_F(LoadTest, CatchesAnOverlongSignature) {
  service_.spoil_signed = [](v1::SignBatchResponse& response) {
    response.mutable_results(0)->mutable_signature()->resize(500);
  };
  ExpectWrong("--sign-percent 100", "was not signed");
}

TEST_F(LoadTest, NamesAnUnknownKey) {
  const test::Outcome outcome = Load("--sign-percent 1 --key absent");
  EXPECT_EQ(outcome.exit_code, 2);
  EXPECT_THAT(outcome.err, HasSubstr("\"absent\""));
}

TEST_F(LoadTest, NamesABadFlagAndAnAbsentServer) {
  for (const std::string flags :
       {"--batch-size 16385", "--rate 0", "--rate nan", "--duration -1",
        "--calls -1", "--key-count 0", "--key-count 1000001",
        "--sign-percent 101", "--popularity zipf", "--concurrency 0"}) {
    const test::Outcome outcome = LoadWithoutServer(flags);
    EXPECT_EQ(outcome.exit_code, 2) << flags;
    EXPECT_THAT(outcome.err, HasSubstr(flags.substr(0, flags.find(' '))));
  }
  const test::Outcome outcome = LoadWithoutServer("--calls 1");
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_THAT(outcome.err, HasSubstr(address_));
}

void ExpectARepeatedNonceToBeCaught(const Curve& curve) {
  AllowUnlockedSecrets();
  const Backend& backend = *Backend::Select().value();
  const PrivateKey key = PrivateKey::Generate(curve, backend).value();
  const SecretPages scratch =
      SecretPages::Allocate(Backend::kMinNonceScratch).value();
  std::vector<ReturnedSignature> returned;
  for (const Sha256Digest& digest : RandomDigests(2, 1)) {
    test::OwnedSlots nonce(curve, {Number{{12345}}});
    backend.CompleteNonces(nonce.all(), scratch.bytes());
    Signature signature;
    ASSERT_EQ(backend.Sign(key, {ToDigest(digest, curve)}, nonce.all(),
                           {&signature, 1}),
              0);
    returned.push_back({digest, DerSignature(signature, curve)});
  }
  Checks checks;
  AuditSignatures(key.public_key(), returned, checks);
  EXPECT_EQ(checks.wrong, 1);
  EXPECT_THAT(checks.first_wrong, HasSubstr("one nonce"));
}

TEST(AuditTest, CatchesARepeatedNonceInValidSignatures) {
  ExpectARepeatedNonceToBeCaught(kP256);
  ExpectARepeatedNonceToBeCaught(kSm2);  // Whose r does not repeat.
}

}  // namespace
}  // namespace siglane::loadtest
