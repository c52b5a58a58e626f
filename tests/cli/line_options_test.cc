// Members of a JSON line that say how to treat it, and those that do not.

#include "absl/strings/escaping.h"
#include "tests/cli/command_test.h"

namespace siglane::test {
namespace {

using std::string;
using testing::ElementsAre;
using testing::HasSubstr;

class LineOptionsTest : public ServedCommandTest {
 protected:
  std::vector<string> Results(const string& command, const string& lines,
                              const char* member) {
    return Column(Run("siglane " + command + " --jsonl -", lines).out, member);
  }
};

TEST_F(LineOptionsTest, CountHoweverTheyAreSpelt) {
  const string lines =
      Line({{"message", "a"}, {"Hash", "sha512"}}) +
      Line({{"message", "a"}, {"ENCODING", "raw"}, {"Key", 1}});
  EXPECT_THAT(Results("sign", lines, "hash"), ElementsAre("sha512", "sha256"));
  EXPECT_THAT(Results("sign", lines, "encoding"), ElementsAre("der", "raw"));
  string der;
  ASSERT_TRUE(
      absl::Base64Unescape(Results("sign", lines, "signature").at(0), &der));
  EXPECT_TRUE(key_.VerifyDigest(OpenSslHash("SHA512", "a"), der));
}

TEST_F(LineOptionsTest, LowSIsMadeAndRequired) {
  Succeed(R"(yes '{"message": "", "lowS": true}' | head -n 64 |
      siglane sign --jsonl - | siglane verify --require-low-s --jsonl -)");
  ExpectFailure(
      Run(R"(yes '{"message": ""}' | head -n 64 | siglane sign --jsonl - |
      sed 's/^{/{"require_low_s":true,/' | siglane verify --jsonl -)"),
      1, "\"invalid\"");
}

TEST_F(LineOptionsTest, AreRefusedWhereTheyCannotHold) {
  for (const auto& [members, cause] : std::vector<std::pair<string, string>>{
           {R"("key_id": "other")",
            R"("key_id" is "other", but --key is main)"},
           {R"("key_id": "main\u0000x")", "not the id of a key"},
           {R"("key_id": 5)", "must be a string"},
           {R"("low_s": false)", "is false, but --low-s is given"},
           {R"("low-s": "yes")", "must be true or false"},
           {R"("Hash": "sha512")", "is sha512, but --hash is sha256"},
           {R"("Encoding": "raw", "encoding": "der")", "differ"},
           {R"("mess\u0061ge": "b")", "\"message\" appears twice"}}) {
    const string lines =
        R"({"message": "a", )" + members + "}\n" +
        Line({{"message", "a"}, {"key_id", "main"}, {"low_s", true}});
    EXPECT_THAT(
        Results("sign --key main --low-s --hash sha256", lines, "error"),
        ElementsAre(HasSubstr(cause), ""));
  }
}

TEST_F(LineOptionsTest, ALineChoosesTheKeyThatTheFlagsLeaveOpen) {
  const string lines = Line({{"message", "a"}, {"key_id", "next"}}) +
                       Line({{"message", "a"}, {"key_id", "main"}}) +
                       Line({{"message", "a"}});
  EXPECT_THAT(Results("sign", lines, "error"),
              ElementsAre(HasSubstr("next"), "", ""));

  const OpenSslKey next;
  server_->setup().keys["next"] = next;
  server_->Restart();
  EXPECT_THAT(Results("sign", lines, "public_key"),
              ElementsAre(absl::Base64Escape(next.Spki()),
                          absl::Base64Escape(key_.Spki()), ""));
  ExpectFailure(Run("siglane sign --jsonl -", lines), 2,
                "line 3: name one of the server's keys");

  const string signature = Results("sign", lines, "signature").at(0);
  string to_verify;
  for (const char* id : {"next", "main", "absent"}) {
    to_verify +=
        Line({{"message", "a"}, {"signature", signature}, {"key_id", id}});
  }
  EXPECT_THAT(Results("verify", to_verify, "verdict"),
              ElementsAre("valid", "invalid", "bad_public_key"));
  EXPECT_THAT(Results("verify --key next", to_verify, "verdict"),
              ElementsAre("valid", "bad_input", "bad_input"));
}

TEST_F(LineOptionsTest, OtherMembersAreIgnoredWithinTheBounds) {
  const auto with = [](const string& value) {
    return R"({"other": )" + value + R"(, "message": "a"})" + "\n";
  };
  const auto nested = [](size_t depth) {
    return string(depth, '[') + string(depth, ']');
  };
  // At the square of their number, these would outlast the test's patience.
  string many = "[{}";
  for (int i = 0; i < 300'000; ++i) many += ",{}";
  EXPECT_THAT(
      Results("sign",
              with(many + "]") + with(R"({"hash": 1, "message": 2})") +
                  with(R"("\\\":)" + string(99, '[') + R"(\\")") +
                  with(nested(31)) + with(nested(32)) + with(nested(1'000'000)),
              "error"),
      ElementsAre("", "", "", "", HasSubstr("32 deep"), HasSubstr("32 deep")));
}

}  // namespace
}  // namespace siglane::test
