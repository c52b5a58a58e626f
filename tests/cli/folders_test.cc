// Whole folders, signatures' files and sets of keys, for `sign` and `verify`.

#include "absl/strings/escaping.h"
#include "tests/cli/command_test.h"

namespace siglane::test {
namespace {

using std::string;
using testing::ElementsAre;
using testing::HasSubstr;

class FolderTest : public ServedCommandTest {
 protected:
  FolderTest() {
    Succeed("mkdir d; echo 1 > d/a; echo 2 > d/b; siglane sign d/*");
  }
};

TEST_F(FolderTest, IsSignedTwiceAndVerified) {
  EXPECT_EQ(
      Succeed(
          "echo 3 > d/a; siglane sign d/*; siglane sign ./d/a d//a.sig; ls d"),
      "a\na.sig\nb\nb.sig\n");
  const Outcome outcome = Run("siglane verify --key main d/*");
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_EQ(outcome.out, "d/a: valid\nd/b: valid\n");
  EXPECT_EQ(outcome.err,
            "siglane: 2 files: 2 valid, 0 not valid, 0 not checked; passed "
            "over 2 signature files\n");
  EXPECT_EQ(Succeed("siglane verify --key main d/a 2>&1"), "d/a: valid\n");
}

TEST_F(FolderTest, OnlyTheSignatureOfANamedFileIsPassedOver) {
  Succeed("siglane sign d/a.sig && siglane verify --key main d/a.sig");
  Succeed("siglane verify --key main d/*");
  ExpectFailure(
      Run("echo planted > d/a.sig.sig; siglane verify --key main d/*"), 2,
      "d/a.sig.sig: bad_input");
  ExpectFailure(Run("rm d/a.sig.sig d/b; siglane verify --key main d/*"), 2,
                "d/b.sig: bad_input");

  ExpectFailure(Run("echo 'my notes.' > d/a.sig; siglane sign d/a d/a.sig"), 2,
                "would overwrite");
  EXPECT_EQ(ReadFile(folder_ / "d/a.sig"), "my notes.\n");
  ExpectFailure(Run("siglane verify --key main d/a d/a.sig"), 1,
                "d/a: malformed_signature");
}

TEST_F(FolderTest, QuietPrintsOnlyWhatFails) {
  EXPECT_EQ(Succeed("siglane verify --key main -q d/* 2>&1"), "");
  const Outcome outcome =
      Run("echo >> d/b; siglane verify --key main --quiet d/*");
  ExpectFailure(outcome, 1, "2 files: 1 valid, 1 not valid");
  EXPECT_EQ(outcome.out, "d/b: invalid\n");
  EXPECT_EQ(Succeed("siglane sign --jsonl - | siglane verify -q --jsonl - 2>&1",
                    Line({{"message", "a"}})),
            "");
}

TEST_F(FolderTest, JsonHasALineForEachFileAndASummary) {
  const Outcome outcome =
      Run("echo >> d/b; touch d/c; siglane verify --key main --json d/*");
  EXPECT_EQ(outcome.exit_code, 2);
  EXPECT_EQ(outcome.out, R"({"file":"d/a","verdict":"valid"}
{"file":"d/b","verdict":"invalid"}
{"file":"d/c","verdict":"bad_input","error":"d/c.sig: No such file or directory"}
{"summary":{"items":3,"valid":1,"invalid":1,"malformed_signature":0,"bad_public_key":0,"bad_input":1,"passed_over":2,"complete":true}}
)");
  ExpectFailure(Run("siglane verify --key main --json -q d/a > /dev/full"), 4,
                "cannot write");
}

TEST_F(FolderTest, ASignatureFileIsCalledWhatItIs) {
  const string base64 = absl::Base64Escape(ReadFile(folder_ / "d/a.sig"));
  for (const auto& [content, cause] : std::vector<std::pair<string, string>>{
           {"vault:v1:" + base64,
            "is text, but not a signature alone; expected DER"},
           {base64 + string(2000, ' ') + "more", "is text"},
           {"", "is empty"},
           {"\x30\x02\x02\x01", "not minimal DER"}}) {
    WriteFile(folder_ / "d/a.sig", content);
    ExpectFailure(Run("siglane verify --key main d/a"), 1, cause);
  }
}

TEST_F(FolderTest, AnyKeyOfASetVerifies) {
  server_->setup().keys["next"] = OpenSslKey();
  server_->Restart();
  Succeed(
      "siglane sign --key next d/b; siglane keys --json > all; siglane keys "
      "--json next > one");
  Succeed("siglane verify --public-key all d/*");
  EXPECT_THAT(
      Column(Run("siglane verify --public-key one --json d/*").out, "verdict"),
      ElementsAre("invalid", "valid", ""));
  EXPECT_THAT(Run("echo >> d/a; siglane verify --public-key all d/*").out,
              HasSubstr("d/a: invalid\nd/b: valid"));
}

}  // namespace
}  // namespace siglane::test
