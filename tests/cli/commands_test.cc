// keygen, keys, sign, verify and derive, run as a user runs them.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/cli/command_test.h"
#include "tests/support/server_process.h"

namespace siglane::test {
namespace {

using nlohmann::json;
using std::string;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST_F(CommandTest, KeygenWritesAPrivateFileThatOpenSslReads) {
  const string report =
      Succeed("umask 0; siglane keygen a.pem --public-key a.pub");
  EXPECT_EQ(Succeed("stat -c %a a.pem"), "600\n");
  EXPECT_THAT(Succeed("openssl pkey -in a.pem -check -text"),
              AllOf(HasSubstr("Key is valid"), HasSubstr("P-256")));
  EXPECT_EQ(Succeed("openssl pkey -in a.pem -pubout"),
            ReadFile(folder_ / "a.pub"));
  const string spki = Succeed("openssl pkey -in a.pem -pubout -outform DER");
  EXPECT_THAT(
      absl::AsciiStrToLower(report),
      HasSubstr(absl::BytesToHexString(OpenSslHash("SHA1", spki.substr(26)))));
  EXPECT_NE(Succeed("siglane keygen b.pem >/dev/null; cat b.pem"),
            Succeed("cat a.pem"));
}

TEST_F(CommandTest, KeygenMakesEitherCurve) {
  EXPECT_THAT(Succeed("siglane keygen x.pem --curve x25519 --public-key x.pub"),
              HasSubstr("new X25519 key"));
  EXPECT_THAT(Succeed("openssl pkey -in x.pem -text"), HasSubstr("X25519"));
  EXPECT_EQ(Succeed("openssl pkey -in x.pem -pubout"),
            ReadFile(folder_ / "x.pub"));
  EXPECT_THAT(Succeed("siglane keygen p.pem --curve prime256v1"),
              HasSubstr("new P-256 key"));
  ExpectFailure(Run("siglane keygen a --curve P-224"), 2, "expected P-256, ");
  ExpectFailure(Run("siglane keygen a --curve X25519 --csr b --asn 1"), 2,
                "cannot sign");
}

TEST_F(CommandTest, KeygenNeverOverwritesAndLeavesNothingAfterAFailure) {
  Succeed("echo mine > old; ln -s nowhere link");
  for (const char* arguments :
       {"old --public-key new", "link", "new --public-key old",
        "new --public-key new", "new --public-key new2 --csr old --asn 1"}) {
    ExpectFailure(Run(string("siglane keygen ") + arguments), 2,
                  "never overwritten");
  }
  for (const char* asn : {"0", "4294967296", "-1", "1.5", "AS"}) {
    ExpectFailure(Run(string("siglane keygen new --csr new2 --asn=") + asn), 2,
                  "--asn");
  }
  EXPECT_EQ(Succeed("ls; cat old"), "link\nold\nmine\n");
}

TEST_F(CommandTest, KeygenWritesARouterCertificateRequest) {
  Succeed(
      "siglane keygen a.pem --csr a.csr --asn AS64496 --router-id 192.0.2.1");
  EXPECT_THAT(
      Succeed("openssl req -in a.csr -verify -text -nameopt oneline 2>&1"),
      AllOf(HasSubstr("verify OK"), HasSubstr("ecdsa-with-SHA256"),
            HasSubstr("CN = ROUTER-0000FBF0, serialNumber = C0000201"),
            HasSubstr("BGPsec Router"), Not(HasSubstr("critical"))));
  EXPECT_EQ(Succeed("openssl req -in a.csr -noout -pubkey"),
            Succeed("openssl pkey -in a.pem -pubout"));
}

TEST_F(CommandTest, SaysWhyNoServerIsUsed) {
  ExpectFailure(
      Run("siglane keys"), 3,
      "no server answers at unix:" + (folder_ / "siglane.sock").string());
  ExpectFailure(Run("SIGLANE_SERVER=unix:x siglane keys"), 3, "unix:x");
  ExpectFailure(Run("SIGLANE_SERVER=unix:x siglane keys --server unix:y"), 3,
                "unix:y");
  ExpectFailure(Run("siglane keys --server nonsense"), 2, "expected host:port");
  ExpectFailure(Run("chmod 777 $XDG_RUNTIME_DIR; siglane keys"), 3,
                "others cannot write");
}

TEST_F(CommandTest, RefusesFlagsThatCannotWork) {
  const std::pair<const char*, const char*> cases[] = {
      {"sing a", "no command \"sing\"; the commands of `siglane` are audit, "},
      {"bgpsec explian", "of `siglane bgpsec` are explain, sign, validate"},
      {"", "a command is required; the commands"},
      {"keys --server https://localhost:1", "the scheme \"https://\""},
      {"sign", "A file, or --jsonl, is required"},
      {"sign a --jsonl b", "excludes"},
      {"sign a b --signature c", "one file only"},
      {"sign '[a,b]'", "not expected: [a,b]"},
      {"sign - -", "only once"},
      {"sign a --hash md5", "expected sha224"},
      {"sign a --timeout nan", "--timeout"},
      {"verify a", "give --public-key"},
      {"verify --jsonl - --public-key ''", "is empty"},
      {"verify --jsonl - --key ''", "is empty"}};
  for (const auto& [arguments, cause] : cases) {
    ExpectFailure(Run(string("siglane ") + arguments), 2, cause);
  }
}

TEST_F(ServedCommandTest, KeysListsAndExports) {
  const string ski = absl::AsciiStrToUpper(
      absl::BytesToHexString(OpenSslHash("SHA1", key_.Spki().substr(26))));
  EXPECT_EQ(
      Succeed("siglane keys"),
      "ID    CURVE   PURPOSE    SKI\nmain  P-256   signing    " + ski + "\n");
  EXPECT_THAT(Succeed("siglane keys --stub | openssl asn1parse"),
              AllOf(HasSubstr(":siglane key"), HasSubstr(":main")));
  EXPECT_THAT(Column(Succeed("siglane keys --json"), "public_key"),
              ElementsAre(absl::Base64Escape(key_.Spki())));
  EXPECT_EQ(Succeed("siglane keys --pem"),
            Succeed("openssl pkey -in key.pem -pubout"));

  server_->setup().keys["next"] = OpenSslKey();
  server_->Restart();
  ExpectFailure(Run("siglane sign data"), 2,
                "name one of the server's keys: main, next");
  ExpectFailure(Run("siglane keys other"), 2, "no key \"other\"");
  Succeed("siglane sign --key next data && siglane verify --key next data");
  ExpectFailure(Run("siglane verify --key main data"), 1, "data: invalid");
}

TEST_F(ServedCommandTest, FilesWorkWithOpenSslBothWays) {
  Succeed("siglane keys main --pem > key.pub");
  for (const char* hash : {"sha224", "sha256", "sha384", "sha512"}) {
    Succeed(absl::StrReplaceAll(
        "siglane sign --hash HASH data && "
        "openssl dgst -HASH -verify key.pub -signature data.sig data && "
        "openssl dgst -HASH -sign key.pem -out theirs data && "
        "siglane verify --hash HASH --public-key key.pub --signature theirs "
        "data",
        {{"HASH", hash}}));
  }
  Succeed("siglane sign - < data | base64 > text");
  Succeed("siglane verify --public-key key.pem --signature text - < data");
  ExpectFailure(
      Run("echo >> data; siglane verify --key main --signature text data"), 1,
      "data: invalid");
}

TEST_F(ServedCommandTest, OneBadFileAffectsNoOther) {
  Succeed("touch '[a,b]' 'new\nline'");
  const string files = " './[a,b]' absent . 'new\nline'";
  ExpectFailure(Run("siglane sign" + files), 2, "absent: No such file");
  const Outcome verified = Run("siglane verify --key main" + files);
  EXPECT_EQ(verified.exit_code, 2);
  EXPECT_EQ(verified.out,
            "./[a,b]: valid\nabsent: bad_input (No such file or directory)\n"
            ".: bad_input (Is a directory)\nnew\\nline: valid\n");
}

TEST_F(ServedCommandTest, SignLosesNoData) {
  ExpectFailure(Run("ln data link; siglane sign data --signature link"), 2,
                "would overwrite");
  EXPECT_EQ(file_size(folder_ / "data"), 300'003);
  ExpectFailure(Run("siglane sign data --signature /dev/full"), 2,
                "No space left");
  ExpectFailure(Run("siglane sign - < data > /dev/full"), 4,
                "cannot write the output");
}

TEST_F(ServedCommandTest, EncodingIsNeverGuessed) {
  Succeed("siglane sign --encoding raw data");
  EXPECT_EQ(file_size(folder_ / "data.sig"), 64);
  Succeed("siglane verify --key main --encoding raw data");
  ExpectFailure(Run("siglane verify --key main data"), 1,
                "may need --encoding raw");
}

TEST_F(ServedCommandTest, LowSIsMadeAndRequiredOnRequest) {
  Succeed(R"(yes '{"message": ""}' | head -n 64 > in)");
  const string verify = " --jsonl in | siglane verify --jsonl -";
  Succeed("siglane sign" + verify);
  Succeed("siglane sign --low-s" + verify + " --require-low-s");
  ExpectFailure(Run("siglane sign" + verify + " --require-low-s"), 1,
                "\"invalid\"");
}

TEST_F(ServedCommandTest, LinesOfEveryFormAreSignedAndVerified) {
  const string digest = OpenSslHash("SHA256", "a");
  const string lines =
      Line({{"message", "a"}, {"id", 7}, {"other", true}}) +
      Line({{"message_base64", "YQ"}, {"id", "x\"y"}, {"message", nullptr}}) +
      Line({{"message", "a"}, {"hash", "SHA-384"}, {"encoding", "raw"}}) +
      Line({{"digest", absl::BytesToHexString(digest)}}) +
      Line({{"digest", absl::Base64Escape(digest)}});
  const string signed_lines = Succeed("siglane sign --jsonl -", lines);
  for (const int i : {0, 1, 3, 4}) {
    string der;
    ASSERT_TRUE(
        absl::Base64Unescape(Column(signed_lines, "signature").at(i), &der));
    EXPECT_TRUE(key_.VerifyDigest(digest, der)) << i;
  }
  const string verdicts = Succeed("siglane verify --jsonl -", signed_lines);
  EXPECT_THAT(Column(verdicts, "id"), ElementsAre("7", "x\"y", "", "", ""));
  EXPECT_THAT(Column(verdicts, "verdict"), testing::Each("valid"));
  ExpectFailure(Run("siglane verify --jsonl - --hash sha256", signed_lines), 2,
                "is sha384, but --hash is sha256");
}

TEST_F(ServedCommandTest, EachBadLineHasItsOwnResult) {
  const std::pair<string, string> cases[] = {
      {"[1]", "converts an array"},
      {R"({"message": "a")", "not JSON at byte 16"},
      {"{\"message\": \"\xE9\"}", "UTF-8"},
      {string(R"({"message": "a"})") + '\0' + "x", "zero byte"},
      {R"({"id": 1e999})", "out of range"},
      {R"({"message": 5})", "must be a string"},
      {R"({"message": "a", "message": "b"})", "appears twice"},
      {R"({"message": "a", "digest": "00"})", "exactly one of"},
      {R"({"message_base64": "a b!"})", "not base64"},
      {R"({"digest": "abcd"})", "has 2 bytes, but one of sha256 has 32"},
      {R"({"digest": ")" + absl::Base64Escape(string(64, 'a')) + "\"}",
       "hex text"},
      {R"({"id": )" + string(100'000, '['), "nested"},
      {R"({"message": ")" + string(4 << 20, 'a') + "\"}", "limit of 4 MiB"},
  };
  string input;
  for (const auto& [line, cause] : cases)
    input += line + "\n\n" + Line({{"message", "a"}});
  const Outcome outcome = Run("siglane sign --jsonl -", input);
  ExpectFailure(outcome, 2,
                "13 of 26 items not signed; the first is line 1: expected");
  const auto errors = Column(outcome.out, "error");
  const auto numbers = Column(outcome.out, "line");
  const auto verdicts =
      Column(Run("siglane verify --jsonl -", outcome.out).out, "verdict");
  for (size_t i = 0; i < std::size(cases); ++i) {
    EXPECT_THAT(errors.at(2 * i), HasSubstr(cases[i].second));
    EXPECT_EQ(numbers.at(2 * i), std::to_string(3 * i + 1));
    EXPECT_EQ(verdicts.at(2 * i), "bad_input");
    EXPECT_EQ(verdicts.at(2 * i + 1), "valid");
  }
}

TEST_F(ServedCommandTest, ALineCannotOverruleTheUsersKey) {
  const OpenSslKey stranger;
  const auto line = [](const string& signature, const json& key) {
    return Line({{"message", "a"},
                 {"signature", absl::BytesToHexString(signature)},
                 {"public_key", key}});
  };
  const string signature = stranger.SignDigest(OpenSslHash("SHA256", "a"));
  const string key = absl::Base64Escape(stranger.Spki());
  const string lines = line(signature, key) + line(signature + '\0', key) +
                       line(string(5000, 0x30), key) + line(signature, "junk") +
                       line(signature, nullptr);
  EXPECT_THAT(Column(Run("siglane verify --jsonl -", lines).out, "verdict"),
              ElementsAre("valid", "malformed_signature", "malformed_signature",
                          "bad_public_key", "bad_public_key"));
  ExpectFailure(
      Run("siglane verify --jsonl - --key main", line(signature, key)), 1,
      "\"invalid\"");
  ExpectFailure(Run("siglane verify --jsonl -", "\n"), 2, "holds no items");
}

TEST_F(ServedCommandTest, TextEncodingsAndLineEndsChangeNothing) {
  // Longer than one read, so that a character is cut in two.
  string message;
  for (int i = 0; i < 20'000; ++i) message += "é€😀";
  const string line = R"({"message":")" + message + "\"}";
  for (const char* end : {"\r\n", "\r"}) {
    for (const char* encoding : {"UTF-8", "UTF-16", "UTF-16LE", "UTF-16BE"}) {
      const string out =
          Succeed(absl::StrCat("iconv -f UTF-8 -t ", encoding,
                               " > in; siglane sign --jsonl in"),
                  absl::StrCat(line, end, " ", end, "\xEF\xBB\xBF", line));
      EXPECT_TRUE(Column(out, "message") == std::vector(2, message))
          << encoding;
      EXPECT_THAT(Column(out, "line"), ElementsAre("1", "3"));
    }
  }
}

TEST_F(ServedCommandTest, StreamsPastTheBatchLimitInOrder) {
  EXPECT_EQ(Succeed(R"(seq 17000 | sed 's/.*/{"id":&,"message":"&"}/' > in &&
      siglane sign --jsonl in | sed '16500s/"message":"/&x/' > signed;
      siglane verify --jsonl signed | sed -n '/"valid"/!p; $='; )"),
            "{\"line\":16500,\"id\":16500,\"verdict\":\"invalid\"}\n17000\n");
}

TEST_F(ServedCommandTest, AnswersEachLineOfAPipeAndFollowsANewKey) {
  ASSERT_EQ(mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  const int pipe = open((folder_ / "pipe").c_str(), O_RDWR | O_CLOEXEC);
  Process signer(Shell(R"(exec "$0" sign --jsonl pipe)"));
  const string line = Line({{"message", "a"}});
  const OpenSslKey next;
  for (const int count : {1, 2}) {
    ASSERT_EQ(write(pipe, line.data(), line.size()), line.size());
    ASSERT_TRUE(Eventually([&] {
      return std::ranges::count(signer.out(), '\n') == count;
    })) << signer.err();
    server_->setup().keys["main"] = next;
    server_->Restart();
  }
  close(pipe);
  EXPECT_EQ(signer.Wait(), 0);
  EXPECT_EQ(signer.err(), "");
  EXPECT_THAT(Column(signer.out(), "public_key"),
              ElementsAre(absl::Base64Escape(key_.Spki()),
                          absl::Base64Escape(next.Spki())));
}

// The server has the keys x, p and signer. The peer has x.key and p.key.
class DeriveCommandTest : public CommandTest {
 protected:
  DeriveCommandTest() {
    Succeed(R"(set -e; umask 077; mkdir keys
        x() { openssl genpkey -algorithm X25519 -out $1; }
        p() { openssl genpkey -algorithm EC -pkeyopt group:P-256 -out $1; }
        x keys/x.pem; x x.key; p keys/p.pem; p keys/signer.pem; p p.key
        for c in x p; do openssl pkey -in $c.key -pubout -out $c.pub; done)");
    server_.emplace(ServerSetup{
        .flags = {"--keys", folder_ / "keys", "--agreement-key", "p"}});
  }

  string PeersSecret(const string& curve, const string& ours) {
    return absl::BytesToHexString(Succeed("openssl pkeyutl -derive -inkey " +
                                          curve + ".key -peerkey " + ours));
  }
};

TEST_F(DeriveCommandTest, AgreesWithOpenSslOnBothCurves) {
  for (const string curve : {"x", "p"}) {
    Succeed("rm -f fresh; siglane keys --pem " + curve + " > stored");
    EXPECT_EQ(Succeed(absl::StrCat("siglane derive --key ", curve, " ", curve,
                                   ".pub")),
              PeersSecret(curve, "stored") + "\n");
    const string secret =
        Succeed("siglane derive --ephemeral --ephemeral-out fresh - <" + curve +
                ".pub");
    EXPECT_EQ(secret, PeersSecret(curve, "fresh") + "\n");
  }
}

TEST_F(DeriveCommandTest, ABadLineAffectsNoOther) {
  const Outcome outcome =
      Run("siglane derive --ephemeral --jsonl -",
          Line({{"id", "a"}, {"public_key", ReadFile(folder_ / "x.pub")}}) +
              Line({{"public_key", string(64, '0')}}) + Line({{"id", 7}}) +
              Line({{"public_key", "?"}}) +
              Line({{"public_key", ReadFile(folder_ / "p.pub")}}));
  ExpectFailure(outcome, 2, "3 of 5 items without a secret");
  EXPECT_THAT(Column(outcome.out, "id"), ElementsAre("a", "", "7", "", ""));
  EXPECT_THAT(Column(outcome.out, "error"),
              ElementsAre("", HasSubstr("not a usable point"),
                          HasSubstr("missing"), HasSubstr("public_key"), ""));
  for (const auto& [line, curve] : {std::pair(0, "x"), std::pair(4, "p")}) {
    Succeed("base64 -d > fresh",
            Column(outcome.out, "ephemeral_public_key").at(line));
    EXPECT_EQ(Column(outcome.out, "shared_secret").at(line),
              PeersSecret(curve, "fresh -peerform DER"));
  }
}

TEST_F(DeriveCommandTest, ALineThatAsksForAnotherKeyGetsNoSecret) {
  const string peer = ReadFile(folder_ / "x.pub");
  const string lines = Line({{"public_key", peer}, {"key_id", "x"}}) +
                       Line({{"public_key", peer}, {"keyId", "p"}}) +
                       Line({{"public_key", peer}, {"ephemeral", true}});
  EXPECT_THAT(
      Column(Run("siglane derive --key x --jsonl -", lines).out, "error"),
      ElementsAre("", HasSubstr("--key is x"), HasSubstr("is not given")));
  EXPECT_THAT(
      Column(Run("siglane derive --ephemeral --jsonl -", lines).out, "error"),
      ElementsAre(HasSubstr("--ephemeral"), HasSubstr("--ephemeral"), ""));
}

TEST_F(DeriveCommandTest, AMistakeIsNamedAndPrintsNoSecret) {
  for (const auto& [arguments, cause] : std::vector<std::pair<string, string>>{
           {"derive x.pub", "name one of the server's keys: p, x"},
           {"derive --key x p.pub",
            "is on P-256, but the key \"x\" is on X25519"},
           {"derive --key signer p.pub", "is for signing"},
           {"derive --key x x.key", "private key"},
           {"derive --key x absent", "absent: No such file"},
           {"derive --key x /dev/zero", "too large"},
           {"derive --key x", "--jsonl"},
           {"derive --ephemeral x.pub", "--ephemeral-out"},
           {"derive --ephemeral --ephemeral-out x.key x.pub",
            "never overwritten"},
           {"sign --key p x.pub", "is for agreement"},
           {"keys --stub p", "is for agreement"}}) {
    const Outcome outcome = Run("siglane " + arguments);
    ExpectFailure(outcome, 2, cause);
    EXPECT_EQ(outcome.out, "");
  }
}

}  // namespace
}  // namespace siglane::test
