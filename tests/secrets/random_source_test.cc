// The real server, while its system calls for randomness fail.

#include <gtest/gtest.h>

#include <csignal>
#include <string>

#include "tests/end_to_end/signature_client.h"

namespace siglane::test {
namespace {

TEST(RandomSource, TheServerSignsWithoutItOnlyDeterministically) {
  for (const std::string mode : {"pool", "hedged", "deterministic"}) {
    RunningServer server(
        {.keys = {{"a", OpenSslKey()}},
         .flags = {"--nonces", mode, "--nonce-pool-size", "64"}});
    const SignatureClient client(server);
    const v1::SignBatchRequest request = SignRequest(100);
    EXPECT_TRUE(client.Try(request).ok()) << mode;

    // OpenSSL would fall back on /dev/urandom.
    Process strace({"strace", "-f", "-o", "/dev/null", "-e",
                    "inject=getrandom,openat:error=EIO", "-p",
                    std::to_string(server.process().pid())});
    ASSERT_TRUE(Eventually([&] {
      return !strace.running() ||
             strace.err().find(" attached") != std::string::npos;
    }));
    if (!strace.running()) GTEST_SKIP() << "it needs strace and CAP_SYS_PTRACE";
    EXPECT_EQ(client.Try(request).error_message(),
              mode == "deterministic" ? "" : "the random source has failed");

    strace.Signal(SIGTERM);
    strace.Wait();
    EXPECT_TRUE(client.Try(request).ok()) << mode;
  }
}

}  // namespace
}  // namespace siglane::test
