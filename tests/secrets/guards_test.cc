// What the real server says of its guards, and of its choice of nonces.

#include <gmock/gmock.h>

#include <string>

#include "precompute/nonce_choice.h"
#include "tests/end_to_end/signature_client.h"

namespace siglane::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Guards, TheLogAndTheMetricsNameThoseThatAreActive) {
  const RunningServer server({.keys = {{"a", OpenSslKey()}}});
  bool all = true;
  for (const GuardStatus& guard : CloneGuard::Create({}).value()->Report()) {
    const std::string name(guard.name);
    EXPECT_THAT(server.log(),
                HasSubstr("nonce guard " + name +
                          (guard.active ? ": active" : ": not active")));
    EXPECT_EQ(
        server.Metric("siglane_nonce_guard_active{guard=\"" + name + "\"}"),
        guard.active);
    all &= guard.active;
  }
  EXPECT_EQ(server.log().find("not every guard is active") == std::string::npos,
            all);
}

TEST(Guards, AutoSaysWhatItChoseAndWhyWithOrWithoutKeys) {
  const NonceChoice choice = ChooseNonces({}, *CloneGuard::Create({}).value());
  const bool pool = choice.mode == NonceMode::kPool;
  const std::string line = std::string("--nonces auto chose ") +
                           (pool ? "pool: " : "hedged: ") + choice.reason;
  EXPECT_THAT(RunningServer({.flags = {"--nonces", "auto"}}).log(),
              HasSubstr(line));

  const RunningServer server(
      {.keys = {{"a", OpenSslKey()}}, .flags = {"--nonces", "auto"}});
  EXPECT_THAT(server.log(), HasSubstr(line));
  EXPECT_THAT(server.log(), Not(HasSubstr("not every guard is active")));
  EXPECT_EQ(server.Metric("siglane_nonce_pool_capacity") > 0, pool);
  EXPECT_EQ(SignatureClient(server).Sign(SignRequest(3)).results_size(), 3);
}

}  // namespace
}  // namespace siglane::test
