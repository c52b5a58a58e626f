// `siglane bgpsec explain` and `validate`, run as a user runs them.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/bgpsec/oracle.h"
#include "tests/support/server_process.h"

namespace siglane::bgpsec {
namespace {

using nlohmann::json;
using std::string;
using test::Outcome;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

constexpr uint32_t kLocal = 100;
constexpr uint32_t kAsWithoutKey = 9;

string Hex(const string& octets) { return absl::BytesToHexString(octets); }

string WithHeader(const string& value) {
  return FromHex("9021") + U16(value.size()) + value;
}

string Message(const string& attributes, const string& nlri = "") {
  const string body = U16(0) + U16(attributes.size()) + attributes + nlri;
  return string(16, '\xff') + U16(19 + body.size()) + U8(2) + body;
}

string UpdateOf(const TestPath& path, const string& more_attributes = "") {
  const string reach =
      U16(path.afi) + U8(path.safi) + FromHex("04c633640100") + path.nlri;
  return Message(FromHex("800e") + U8(reach.size()) + reach +
                 WithHeader(path.Value()) + more_attributes);
}

string AsPath() { return FromHex("400206020100000001"); }
string UnsignedUpdate() { return Message(AsPath(), FromHex("080a18cb0071")); }

// A BGP4MP_MESSAGE_AS4 of 1 January 2024.
string Record(uint32_t peer_as, uint32_t local_as, const string& message) {
  const string body = U32(peer_as) + U32(local_as) +
                      FromHex("00000001c6336401c6336402") + message;
  return U32(1704067200) + U16(16) + U16(4) + U32(body.size()) + body;
}

string GoodRecord() {
  static const string record =
      Record(2, kLocal, UpdateOf(TestPath::Chain(2, kLocal)));
  return record;
}

string Repeat(const string& text, int count) {
  string all;
  while (count-- > 0) all += text;
  return all;
}

// AS 1 to AS 4, of which `forger` signs for the wrong AS.
TestPath ForgedAt(uint32_t forger) {
  TestPath path;
  for (uint32_t asn = 1; asn <= 4; ++asn) {
    path.Add({asn}, asn == forger ? 77 : asn == 4 ? kLocal : asn + 1);
  }
  return path;
}

std::vector<json> Lines(const Outcome& outcome) {
  std::vector<json> lines;
  for (const auto line : absl::StrSplit(outcome.out, '\n', absl::SkipEmpty())) {
    lines.push_back(json::parse(string(line)));
  }
  return lines;
}

void Expect(const Outcome& outcome, int exit_code, const string& words) {
  EXPECT_EQ(outcome.exit_code, exit_code) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out + outcome.err, HasSubstr(words));
}

class BgpsecCommandTest : public testing::Test {
 protected:
  BgpsecCommandTest() {
    json keys;
    for (uint32_t asn = 1; asn <= 4; ++asn) {
      keys.push_back({{"asn", asn},
                      {"ski", Hex(SkiOf(asn))},
                      {"pubkey", absl::Base64Escape(KeyOf(asn).Spki())}});
    }
    Write("keys.json", json{{"bgpsec_keys", keys}}.dump());
  }

  void Write(const string& name, const string& content) {
    test::WriteFile(folder_ / name, content);
  }

  // In the test's folder, which also holds the default socket.
  std::vector<string> Shell(const string& script) {
    return {"env",
            "--unset=SIGLANE_SERVER",
            "--chdir=" + folder_.path().string(),
            "XDG_RUNTIME_DIR=" + folder_.path().string(),
            "sh",
            "-c",
            absl::StrCat(R"(explain() { "$0" bgpsec explain )", judge_,
                         R"( "$@"; }; validate() { "$0" bgpsec validate )",
                         judge_, R"( "$@"; }; )", script),
            test::SiglaneBinary()};
  }
  Outcome Run(const string& script, const string& input = "") {
    return test::RunProgram(Shell(script), {.input = input});
  }

  Outcome Explain(const string& octets, const string& flags = "") {
    return Run("explain --local-as 100 " + flags, Hex(octets));
  }
  std::vector<string> Verdicts(const TestPath& path) {
    const json report = Lines(Explain(UpdateOf(path), "--json")).at(0);
    std::vector<string> verdicts;
    for (const json& hop : report["hops"]) verdicts.push_back(hop["verdict"]);
    return verdicts;
  }

  const test::TempFolder folder_;
  string judge_ = "--router-keys keys.json";
};

// The parameter says whether a server judges.
class BgpsecJudgeTest : public BgpsecCommandTest,
                        public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override { Start(); }

  void Start() {
    if (!GetParam()) return;
    judge_ = "";
    server_.emplace(test::SmallServer(
        {}, {"--router-keys", folder_ / "keys.json", "--listen",
             "unix:" + (folder_ / "siglane.sock").string()}));
  }

  std::optional<test::StartedServer> server_;
};

INSTANTIATE_TEST_SUITE_P(Judges, BgpsecJudgeTest, testing::Bool(),
                         [](const auto& judge) {
                           return judge.param ? "Server" : "Local";
                         });

TEST_P(BgpsecJudgeTest, ExplainsEachHop) {
  TestPath path;
  path.Add({1, 3}, 2).Add({2, 1, 0x80}, kLocal);
  const auto ski = [](uint32_t asn) {
    return absl::AsciiStrToUpper(Hex(SkiOf(asn)));
  };
  const Outcome outcome = Explain(UpdateOf(path), "--peer-in-confederation");
  Expect(outcome, 0, "192.0.2.0/24: valid\n");
  EXPECT_THAT(outcome.out,
              EndsWith("  2  2           100              1  80 confed  " +
                       ski(2) + "  valid\n" +
                       "  1  1           2                3  00         " +
                       ski(1) + "  valid\n"));
}

TEST_P(BgpsecJudgeTest, FindsTheForgedHopAndJudgesTheRest) {
  for (uint32_t forger = 1; forger <= 4; ++forger) {
    std::vector<string> expected(4, "valid");
    expected[4 - forger] = "bad_signature";
    EXPECT_EQ(Verdicts(ForgedAt(forger)), expected);
  }
  Expect(Explain(UpdateOf(ForgedAt(2))), 1,
         "not valid: the signature of hop 2 (AS2) does not verify");
}

TEST_P(BgpsecJudgeTest, ClaimsNoVerdictThatItCannotKnow) {
  TestPath path;
  path.Add({1}, kAsWithoutKey).Add({kAsWithoutKey}, 3).Add({3}, 77);
  EXPECT_THAT(Verdicts(path),
              ElementsAre(GetParam() ? "not_checked" : "bad_signature",
                          "key_not_found", "valid"));

  const TestPath other = TestPath::Chain(1, kLocal);
  const Outcome outcome =
      Explain(other.SecurePath() + other.Block(2), "--prefix 192.0.2.0/24");
  Expect(outcome, 1, "unsigned: no Signature_Block is of suite 1");
  EXPECT_THAT(outcome.out, EndsWith("not checked\n"));
}

TEST_P(BgpsecJudgeTest, AppliesTheSessionsRulesAndStillJudgesTheHops) {
  const string update = UpdateOf(TestPath::Chain(2, kLocal));
  Expect(Explain(update, "--peer-as AS2"), 0, "valid");
  Expect(Explain(update, "--peer-as 3"), 1, "is not the peer's AS");
  Expect(Explain(update, "--confederation-id 1"), 1, "the path is a loop");

  TestPath path;
  path.Add({1}, 2).Add({2}, 1).Add({1, 0}, kLocal);
  Expect(Explain(UpdateOf(path)), 1, "malformed: hop 3 (AS1) has a pCount");
  EXPECT_THAT(Verdicts(path), ElementsAre("valid", "valid", "valid"));
  for (const char* flag : {"--allow-zero-pcount", "--internal"}) {
    Expect(Explain(UpdateOf(path), flag), 0, "/24: valid");
  }
}

TEST_P(BgpsecJudgeTest, SaysWhyARouteIsMalformedOrUnsigned) {
  const TestPath path = TestPath::Chain(2, kLocal);
  Expect(Explain(UpdateOf(path, AsPath())), 1,
         "malformed: the UPDATE has both AS_PATH and BGPsec_PATH");
  Expect(Explain(path.SecurePath(), "--prefix 192.0.2.0/24"), 1,
         "malformed: there is no Signature_Block");
  Expect(Explain(UnsignedUpdate()), 1, "10.0.0.0/8 and 1 more: unsigned");
}

TEST_P(BgpsecJudgeTest, ValidatesTheUpdatesOfRfc8608) {
  const auto paths = test::PublicDataFile("paths-rfc8608.json");
  const auto keys = test::PublicDataFile("router-keys-rfc8608.json");
  if (!paths || !keys) GTEST_SKIP() << "the public test data is absent";
  Write("keys.json", test::ReadFile(*keys));
  Start();

  const json examples = json::parse(test::ReadFile(*paths))["examples"];
  string dump;
  for (const json& example : examples) {
    for (const char* form : {"update", "update_type33"}) {
      const string hex = example[form];
      Expect(Run("explain --local-as 65537 " + hex), 0,
             example["prefix"].get<string>() + ": valid");
      Expect(Run("explain --local-as 65538 " + hex), 1, "hop 2 (AS65536)");
      dump += Record(65536, 65537, FromHex(hex));
    }
  }
  Expect(Run("validate -", dump), 0, "4 routes: 4 valid");
}

TEST_P(BgpsecJudgeTest, ListsTheRoutesThatFailInOrder) {
  const TestPath path = TestPath::Chain(2, kLocal);
  Write("dump", Record(4, kLocal, UpdateOf(ForgedAt(3))) + GoodRecord() +
                    Record(2, kLocal, UnsignedUpdate()) +
                    Record(2, kLocal, UpdateOf(path, AsPath())) +
                    Record(2, 101, UpdateOf(path)) +
                    Record(kLocal, kLocal, UpdateOf(path)) +
                    Record(3, kLocal, UpdateOf(path)));
  const Outcome text = Run("validate dump");
  Expect(text, 1,
         "2024-01-01T00:00:00Z offset 0: 192.0.2.0/24 from AS4 to AS100: not "
         "valid: the signature of hop 3 (AS3) does not verify\n");
  EXPECT_THAT(
      text.out,
      EndsWith("8 routes: 2 valid, 2 not valid, 2 malformed, 2 unsigned\n"));

  const std::vector<json> lines = Lines(Run("validate dump --json"));
  ASSERT_EQ(lines.size(), 5);
  EXPECT_EQ(lines[0]["hop"], 3);
  EXPECT_EQ(lines[1]["reason"], "bad_attribute");
  EXPECT_EQ(lines[2]["local_as"], 101);
  EXPECT_EQ(lines[3]["reason"], "peer_as_mismatch");
  EXPECT_EQ(lines[4], json::parse(R"({"summary": {"routes": 8, "valid": 2,
      "not_valid": 2, "malformed": 2, "unsigned": 2, "bad_records": 0,
      "complete": true}})"));
  EXPECT_EQ(Lines(Run("validate dump --json --all")).size(), 9);
}

TEST_P(BgpsecJudgeTest, SplitsADumpThatNoRequestCouldHold) {
  TestPath path;
  path.Add({kAsWithoutKey}, kLocal);
  const auto dump_of = [&path](int count) {
    return Repeat(Record(kAsWithoutKey, kLocal, UpdateOf(path)), count) +
           GoodRecord();
  };
  Write("many", dump_of(17000));
  Expect(Run("validate many | tail -1"), 0, "1 valid, 17000 not valid");
  path.hops[0].signature = string(60000, 'x');
  Write("large", dump_of(300));
  Expect(Run("validate large | tail -1"), 0, "1 valid, 300 not valid");
}

TEST_F(BgpsecCommandTest, ExplainTakesHexAsPeoplePasteIt) {
  const TestPath path = TestPath::Chain(2, kLocal);
  const string update = UpdateOf(path);
  const auto spelled = [&update](const char* before, const char* after) {
    string text;
    for (const char octet : update) text += before + Hex({octet}) + after;
    return text;
  };
  for (const string& text :
       {spelled("", " "), spelled("", ":"), spelled("0x", ", "),
        spelled("\\x", ""), spelled("", "\xC2\xA0"),
        "\xEF\xBB\xBF" + absl::AsciiStrToUpper(spelled("", "\r\n")),
        "0x" + Hex(update).insert(75, "\n")}) {
    Expect(Run("explain --local-as 100 -", text), 0, "/24: valid");
  }
  Write("hex", Hex(update));
  Expect(Run("explain --local-as 100 --file hex"), 0, "/24: valid");
  Expect(Run("explain --local-as 100 " + spelled("", " ")), 0, "/24: valid");
  for (const string& attribute : {path.Value(), WithHeader(path.Value())}) {
    Expect(Explain(attribute, "--prefix 192.0.2.0/24"), 0, "/24: valid");
    Expect(Explain(attribute, "--prefix 192.0.3.0/24"), 1, "not valid");
  }
}

TEST_F(BgpsecCommandTest, ExplainNamesWhatIsWrongWithItsInput) {
  const string update = UpdateOf(TestPath::Chain(1, kLocal));
  Expect(Run("explain --local-as 1", "ff\nffg"), 2, "line 2, column 3");
  Expect(Run("explain --local-as 1 fff"), 2, "odd");
  Expect(Run("explain --local-as 1"), 2, "standard input: there is no hex");
  Expect(Run("explain --local-as 1 keys.json"), 2, "--file");
  Expect(Run("explain --local-as 1", string(2 << 20, 'f')), 2, "over 1 MiB");
  Expect(Run("explain ff"), 2, "--local-as");
  Expect(Run("explain --local-as 0 ff"), 2, "--local-as");
  Expect(Explain(update.substr(0, 50)), 2, "the message has 50 octets");
  Expect(Explain(update.substr(19)), 2, "--prefix");
  Expect(Explain(update, "--prefix 10.0.0.0/8"), 2, "its own prefix");
  Expect(Explain(Message("")), 2, "announces no");
  Expect(Explain(update, ">/dev/full"), 4, "cannot write");
}

TEST_F(BgpsecCommandTest, ExplainTakesNoOffsetForAnOctet) {
  const string value = TestPath::Chain(2, kLocal).Value();
  const string explain = " | explain --local-as 100 --prefix 192.0.2.0/24";
  for (const char* dump : {"od -Ax -tx1 -v", "od -tx1 -v", "od -Ax -tx1z -v",
                           "od -Ax -tx1 -v -w512", "od -Ax -tx1 -v -j16",
                           "od -Ax -tx2 -v | sed 's/^../0x/; s/ /: /'"}) {
    Expect(Run(dump + explain, value), 2, "first column is the offsets");
  }
  for (const char* dump :
       {"od -An -tx1 -v", R"(od -An -tx1 -v | sed -E 's/ (..) / \1/g')"}) {
    Expect(Run(dump + explain, value), 0, "/24: valid");
  }
}

TEST_F(BgpsecCommandTest, PathIdentifiersAreNotTakenForRoutes) {
  const string update = Message(AsPath(), U32(1) + FromHex("180a0102"));
  Expect(Explain(update), 2, "ADD-PATH; give --add-path");
  Expect(Explain(update, "--add-path"), 1, "10.1.2.0/24: unsigned");
  Write("dump", Record(2, kLocal, update) + GoodRecord());
  Expect(Run("validate dump"), 2, "bad record: the prefixes seem to have");
  const Outcome outcome = Run("validate dump --add-path --all");
  Expect(outcome, 0, "10.1.2.0/24 from AS2");
  Expect(outcome, 0, "2 routes: 1 valid");
}

TEST_F(BgpsecCommandTest, ValidateNamesTheRecordsThatItDoesNotRead) {
  const string old = U32(0) + U16(5) + U16(1) + U32(2) + "xx";
  const string state_change = U32(0) + U16(16) + U16(5) + U32(0);
  Expect(Run("validate -", old), 2,
         "MRT type 5, subtype 1, which are not read");
  Expect(Run("validate -", old + GoodRecord()), 0,
         "passed over 1 record of other");
  Expect(Run("validate -", state_change), 2, "announces no routes");
  EXPECT_EQ(Run("validate -", state_change + GoodRecord()).err, "");
}

TEST_F(BgpsecCommandTest, TakesKeysFromWhereItIsTold) {
  const string update = UpdateOf(TestPath::Chain(2, kLocal));
  Write("slurm.json", R"({"slurmVersion": 1,
      "validationOutputFilters": {"bgpsecFilters": [{"asn": 1}]},
      "locallyAddedAssertions": {}})");
  Expect(Explain(update, "--slurm slurm.json"), 1, "AS and SKI of hop 1 (AS1)");
  Expect(Explain(update, "--slurm absent"), 2, "absent: No such file");
  Expect(Explain(update, "--server unix:x"), 2, "excludes");
  Write("keys.json", "{");
  Expect(Explain(update), 2, "keys.json: ");
  judge_ = "";
  Expect(Explain(update), 3, "no server");
  Expect(Run("validate -", GoodRecord()), 3, "no server");
}

TEST_F(BgpsecCommandTest, ValidateTakesTheSessionFromFlagsToo) {
  Write("dump", Record(7, 0, UpdateOf(TestPath::Chain(2, kLocal))));
  Expect(Run("validate dump"), 2, "local AS is 0; give --local-as");
  Expect(Run("validate dump --local-as 100"), 1, "not the peer's AS");
  Expect(Run("validate dump --local-as 100 --peer-as 2"), 0, "1 valid");
  Expect(Run("validate dump --local-as 100 --internal"), 0, "1 valid");

  Write("dump", Record(2, kLocal, UnsignedUpdate()));
  Expect(Run("validate dump"), 0, "2 unsigned");
  Expect(Run("validate dump --require-signed"), 1, "203.0.113.0/24 from AS2");
}

TEST_F(BgpsecCommandTest, ValidateReportsAllThatPrecedesAFault) {
  const string good = GoodRecord();
  Expect(Run("validate -", good + Record(2, kLocal, string(30, 2)) + good), 2,
         "2 valid, 0 not valid, 0 malformed, 0 unsigned; 1 bad record\n");
  const Outcome cut = Run("validate -", good + good + good.substr(0, 40));
  Expect(cut, 2, "2 routes: 2 valid");
  Expect(cut, 2, "stopped early");
  Expect(cut, 2, "cut short");
  Expect(Run("validate -"), 2, "announces no routes");
  Expect(Run("validate keys.json"), 2, "not MRT");
  Expect(Run("validate ."), 2, "Is a directory");
  Expect(Run("validate -", U32(0) + U16(13) + U16(1) + U32(0)), 2,
         "table dump");
}

TEST_F(BgpsecCommandTest, ValidateReadsCompressedDumps) {
  Write("dump",
        Repeat(Record(2, kLocal, UnsignedUpdate()), 3000) + GoodRecord());
  for (const string tool : {"gzip", "bzip2", "xz"}) {
    if (Run(tool + " -c dump > packed").exit_code == 127) {
      GTEST_SKIP() << tool << " is not installed";
    }
    Expect(Run("validate packed"), 0, "6001 routes: 1 valid");
    Expect(Run(tool + " </dev/null | cat - packed packed | validate -"), 0,
           "12002 routes: 2 valid");

    string packed = test::ReadFile(folder_ / "packed");
    const Outcome cut = Run("validate -", packed.substr(0, packed.size() - 3));
    Expect(cut, 2, "6001 routes: 1 valid");
    Expect(cut, 2, "the compressed data is cut short");
    packed[packed.size() - 3] ^= 1;  // In the trailer's check.
    Expect(Run("validate -", packed), 2, "the compressed data is damaged");
  }
}

TEST_P(BgpsecJudgeTest, FollowsAPipeAcrossARestartOfTheServer) {
  const string name = folder_ / "pipe";
  ASSERT_EQ(mkfifo(name.c_str(), 0600), 0);
  const int pipe = open(name.c_str(), O_RDWR | O_CLOEXEC);
  const string record = GoodRecord();
  test::Process command(Shell("validate pipe --all"));
  EXPECT_EQ(write(pipe, record.data(), record.size()), std::ssize(record));
  EXPECT_TRUE(test::Eventually([&] { return !command.out().empty(); }));

  server_.reset();
  EXPECT_EQ(write(pipe, record.data(), record.size()), std::ssize(record));
  close(pipe);
  Start();
  EXPECT_EQ(command.Wait(), 0) << command.err();
  EXPECT_THAT(command.out(), HasSubstr("2 routes: 2 valid"));
}

}  // namespace
}  // namespace siglane::bgpsec
