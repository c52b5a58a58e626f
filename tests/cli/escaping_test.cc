// Nothing that a command prints acts on the terminal.

#include "base/escape.h"
#include "tests/cli/command_test.h"

namespace siglane::test {
namespace {

using std::string;
using testing::HasSubstr;

// As bytes, since compilers warn of direction characters in a source file.
constexpr char kCsi[] = {'\xC2', '\x9B', 0};
constexpr char kOverride[] = {'\xE2', '\x80', '\xAE', 0};

TEST(EscapeControlsTest, EscapesControlsAndBrokenTextAndNothingElse) {
  for (const auto& [text, escaped] : std::vector<std::pair<string, string>>{
           {"", ""},
           {"it's \"é\" \\ € 😀 שלום", "it's \"é\" \\ € 😀 שלום"},
           {string("a\n\0\x1b\x7f", 5), R"(a\n\x00\x1b\x7f)"},
           {kCsi, R"(\xc2\x9b)"},
           {kOverride, R"(\xe2\x80\xae)"},
           {"\x9Bz", R"(\x9bz)"},
           {"\xC0\x9B", R"(\xc0\x9b)"},          // Overlong.
           {"\xED\xA0\x80", R"(\xed\xa0\x80)"},  // A surrogate.
           {"\xE2\nz\xE2\x80", R"(\xe2\nz\xe2\x80)"}}) {
    EXPECT_EQ(EscapeControls(text), escaped);
    EXPECT_EQ(EscapeControls(escaped), escaped);
  }
}

TEST(EscapeControlsTest, KnowsEveryControlAndDirectionCharacter) {
  std::vector<int> beyond_latin1;
  for (int c = 0; c <= 0x10FFFF; ++c) {
    if (c < 0x100) {
      EXPECT_EQ(IsControlCharacter(c), c % 0x80 < 0x20 || c == 0x7F) << c;
    } else if (IsControlCharacter(c)) {
      beyond_latin1.push_back(c);
    }
  }
  EXPECT_EQ(beyond_latin1, std::vector({0x061C, 0x200E, 0x200F, 0x2028, 0x2029,
                                        0x202A, 0x202B, 0x202C, 0x202D, 0x202E,
                                        0x2066, 0x2067, 0x2068, 0x2069}));
}

TEST_F(ServedCommandTest, NoNameReachesTheTerminalAsItIs) {
  const string name = string("é") + kCsi + kOverride + "\x1b";
  for (const char* arguments : {"$N",
                                "keys $N",
                                "keys --$N",
                                "keys --server $N",
                                "keys --server unix:$N",
                                "keys --timeout $N",
                                "keys --server-ca $N --server localhost:1",
                                "keygen $N.pem",
                                "keygen $N/a",
                                "sign $N",
                                "sign --jsonl $N",
                                "sign data --signature $N/a",
                                "verify --key main $N",
                                "verify --key main data --signature $N",
                                "verify --public-key $N data",
                                "derive --ephemeral --ephemeral-out a $N",
                                "status --metrics unix:$N",
                                "bgpsec $N",
                                "bgpsec validate $N",
                                "bgpsec validate a --router-keys $N",
                                "bgpsec explain --local-as 1 --file $N",
                                "load --server unix:$N --timeout 0.1"}) {
    const Outcome outcome = Run("N='" + name + "'; siglane " + arguments);
    string printed = outcome.out + outcome.err;
    std::erase(printed, '\n');
    EXPECT_THAT(printed, HasSubstr(EscapeControls(name))) << arguments;
    EXPECT_EQ(printed, EscapeControls(printed)) << arguments;
  }
}

TEST_F(ServedCommandTest, JsonHasSuchCharactersAsItsOwnEscapes) {
  const string text = string("é\x7F") + kCsi + kOverride;
  const string escaped = string("é\\u007f\\u009b\\u") + "202e";
  const string line = Succeed("siglane sign --jsonl -",
                              Line({{"id", text}, {"message", text}}));
  EXPECT_THAT(line,
              HasSubstr(R"("id":")" + escaped + R"(","message":")" + escaped));
  Succeed("siglane verify --key main --jsonl -", line);
  EXPECT_THAT(Run("siglane verify --json --key main '" + text + "'").out,
              HasSubstr(R"({"file":")" + escaped));
}

}  // namespace
}  // namespace siglane::test
