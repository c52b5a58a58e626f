// The policy's index, against reading every rule in turn.

#include "server/access/policy.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/access/operating.h"

namespace siglane::test {
namespace {

TEST(PolicyIndexTest, AgreesWithAScanOfTheRules) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto word = [&] {
    std::string text(random() % 4, 'a');
    for (char& letter : text) letter = "ab"[random() % 2];
    return text;
  };
  struct Grant {
    std::string identity;
    std::string key;
    bool is_prefix;
    size_t use;
  };
  const TempFolder files;
  size_t allowed = 0;
  constexpr size_t kPolicies = 50;
  constexpr size_t kCalls = 200;
  for (size_t round = 0; round < kPolicies; ++round) {
    std::vector<Grant> grants;
    std::string text;
    for (size_t i = 0; i < round; ++i) {
      const Grant& grant = grants.emplace_back(Grant{
          "dns:x" + word(), "k" + word(), random() % 2 == 0, random() % 3});
      text += Rule(grant.identity, grant.key + (grant.is_prefix ? "*" : ""),
                   server::kKeyUseNames[grant.use]);
    }
    const auto policy =
        server::Policy::Load(WritePolicy(files, text), false).value();
    for (size_t call = 0; call < kCalls; ++call) {
      const server::Caller caller{server::Caller::Via::kTls,
                                  {"dns:x" + word()}};
      const std::string key = "k" + word();
      const size_t use = random() % 3;
      const bool want = std::ranges::any_of(grants, [&](const Grant& grant) {
        return grant.identity == caller.names[0] && grant.use == use &&
               (grant.is_prefix ? key.starts_with(grant.key)
                                : key == grant.key);
      });
      allowed += want;
      ASSERT_EQ(policy.Grantee(caller, static_cast<server::KeyUse>(use), key) !=
                    nullptr,
                want);
    }
  }
  EXPECT_GT(allowed, kPolicies * kCalls / 10);
}

}  // namespace
}  // namespace siglane::test
