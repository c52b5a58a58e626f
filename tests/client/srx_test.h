// The SRx plugin, loaded as a daemon loads it, against the real server.

#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "tests/client/srx_driver.h"
#include "tests/support/server_process.h"

namespace siglane::test {

using std::string;
using testing::HasSubstr;
using Answer = std::pair<int, uint32_t>;

// The interface's numbers, spelt out so that a slip in abi.h shows.
inline constexpr Answer kFine = {1, 0};
inline constexpr Answer kForged = {0, 1};
inline constexpr Answer kNoKey = {0, 2};
inline constexpr uint32_t kServerFailed = 0x20000000;
inline constexpr uint32_t kSyntax = 0x800000;
inline constexpr uint32_t kPeer = 64510;

inline Answer Of(const Validation& call) {
  return {call.result, call.data.status};
}
inline Answer Of(Signing& call) {
  const int result = call.Call();
  return {result, call.data.status};
}

inline uint32_t Register(const Router& router, uint8_t source = 1) {
  return PassKey("registerPublicKey", router, router.key.Spki(), source);
}

class SrxTest : public testing::Test {
 protected:
  SrxTest() {
    setenv("SIGLANE_SERVER", server_.listening_on().c_str(), 1);
    EXPECT_EQ(CallSrx<int>("init", nullptr, 4, nullptr), 1);
    Register(origin_);
    Register(neighbour_);
  }
  ~SrxTest() override {
    CallSrx<int>("release", nullptr);
    unsetenv("SIGLANE_SRX_KEYS");
    unsetenv("SIGLANE_SRX_TIMEOUT_MS");
  }

  static int InitWith(const char* variable, const char* value) {
    setenv(variable, value, 1);
    return CallSrx<int>("init", nullptr, -1, nullptr);
  }

  Answer Validate(const Route& route) {
    return Of(Validation(route, self_.asn));
  }

  Answer Originate(const Router& router) {
    Signing call(router, kPeer, prefix_.nlri);
    const Answer answer = Of(call);
    EXPECT_EQ(SignedBy(router, call, prefix_.Hashed(router, kPeer)),
              answer == kFine);
    return answer;
  }

  static bool SignedBy(const Router& router, const Signing& call,
                       const string& hashed) {
    return router.key.VerifyDigest(OpenSslHash("SHA256", hashed),
                                   call.signature());
  }

  // Files the router's certificate as NIST's tools do, and returns its line.
  string Publish(const Router& router) {
    const string hex =
        absl::AsciiStrToUpper(absl::BytesToHexString(router.ski));
    const auto folder = vault_ / hex.substr(0, 2) / hex.substr(2, 4);
    create_directories(folder);
    WriteFile(folder / (hex.substr(6) + ".cert"),
              RunProgram({"openssl", "req", "-x509", "-key", "/dev/stdin",
                          "-subj", "/CN=router", "-outform", "DER"},
                         {.input = router.key.PrivatePem()})
                  .out);
    return std::to_string(router.asn) + "-SKI: " + hex;
  }

  const Router origin_{.asn = 4200000000};
  const Router neighbour_{.asn = 64497, .pcount = 3};
  const Router self_{.asn = 64500, .pcount = 2};
  const Route prefix_{1, 20, "\xC6\x33\x60"};
  const Route received_ =
      prefix_.SentBy(origin_, neighbour_.asn).SentBy(neighbour_, self_.asn);
  const TempFolder vault_;
  StartedServer server_{SmallServer({{"router", self_.key}})};
};

}  // namespace siglane::test
