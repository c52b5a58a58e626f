#include "base/text.h"

#include "tests/key_files/key_file_test.h"

namespace siglane::test {
namespace {

TEST(TextDecoderTest, ReadsWhatIconvWritesHoweverItIsCut) {
  const string text = "{\x7F\u0080\u07FF\u0800\uFFFD\U00010000\U0010FFFF\r\n";
  for (const char* encoding :
       {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"}) {
    for (const char* mark : {"", "\uFEFF"}) {
      const string saved = RunProgram({"iconv", "-f", "UTF-8", "-t", encoding},
                                      {.input = mark + text})
                               .out;
      for (size_t step = 1; step <= 5; ++step) {
        string got;
        TextDecoder decoder;
        for (size_t at = 0; at < saved.size(); at += step) {
          decoder.Add(saved.substr(at, step), got);
        }
        decoder.Add({}, got);
        EXPECT_EQ(got, text) << encoding << mark << step;
      }
    }
  }
}

TEST(TextDecoderTest, ABrokenUnitIsNeverValidText) {
  const string start = Utf16("ab", false);
  EXPECT_EQ(ToUtf8(start + "c"), "ab\xFF");
  EXPECT_EQ(ToUtf8(start + "\x01\xD8"), "ab\xFF");
  EXPECT_EQ(ToUtf8(start + "\x01\xD8" + start), "ab\xFF" + string("ab"));
  EXPECT_EQ(ToUtf8(start + "\x01\xDC" + start), "ab\xFF" + string("ab"));
}

}  // namespace
}  // namespace siglane::test
