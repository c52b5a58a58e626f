// Times the SRx plugin's calls, one route each, beside OpenSSL's in process.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <vector>

#include "tests/client/srx_driver.h"
#include "tests/support/server_process.h"

namespace siglane::test {
namespace {

constexpr int kCalls = 2000;

double Microseconds(const std::function<bool()>& call) {
  const auto start = std::chrono::steady_clock::now();
  if (!call()) throw std::runtime_error("a call failed");
  return std::chrono::duration<double, std::micro>(
             std::chrono::steady_clock::now() - start)
      .count();
}

// They take turns, so that both meet the same load.
void Compare(const char* name, const std::function<bool()>& plugin,
             const std::function<bool()>& openssl) {
  std::vector<double> ours;
  std::vector<double> theirs;
  for (int i = 0; i < kCalls; ++i) {
    ours.push_back(Microseconds(plugin));
    theirs.push_back(Microseconds(openssl));
  }
  std::ranges::sort(ours);
  std::ranges::sort(theirs);
  std::printf("%-18s plugin %6.0f us, OpenSSL %6.0f us, ratio %.2f\n", name,
              ours[kCalls / 2], theirs[kCalls / 2],
              ours[kCalls / 2] / theirs[kCalls / 2]);
}

void Run() {
  const Router self{.asn = 64500};
  const StartedServer server(SmallServer({{"self", self.key}}));
  setenv("SIGLANE_SERVER", server.listening_on().c_str(), 1);
  const std::string digest = OpenSslHash("SHA256", "route");
  const std::string signature = self.key.SignDigest(digest);
  const Route prefix(1, 8, "\x0A");

  std::printf("Median of %d calls\n", kCalls);
  Compare(
      "sign", [&] { return Signing(self, 64501, prefix.nlri).Call() == 1; },
      [&] { return !self.key.SignDigest(digest).empty(); });
  for (const uint32_t hops : {1, 4}) {
    Route route = prefix;
    for (uint32_t asn = 1; asn <= hops; ++asn) {
      const Router router{.asn = asn};
      PassKey("registerPublicKey", router, router.key.Spki());
      route = route.SentBy(router, asn + 1);
    }
    const std::string attribute = route.Attribute();
    Compare(
        hops == 1 ? "validate, 1 hop" : "validate, 4 hops",
        [&] { return Validation(attribute, route.nlri, hops + 1).result == 1; },
        [&] {
          bool valid = true;
          for (uint32_t i = 0; i < hops; ++i)
            valid &= self.key.VerifyDigest(digest, signature);
          return valid;
        });
  }
}

}  // namespace
}  // namespace siglane::test

int main() { siglane::test::Run(); }
