#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "proto/address.h"
#include "proto/wire.h"
#include "tests/support/files.h"

namespace siglane {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

TEST(AddressTest, ReadsWhatItWrites) {
  for (const std::string text : {"localhost:7443", "127.0.0.1:0", "[::1]:65535",
                                 "unix:/run/a b.sock", "unix:relative"}) {
    EXPECT_EQ(Address::Parse(text).value().ToString(), text);
  }
  EXPECT_EQ(Address::Parse("unix:///run/s").value().path, "/run/s");
  EXPECT_EQ(Address::Parse("[::1]:1").value().host, "::1");
}

TEST(AddressTest, RefusesTheRest) {
  for (const std::string& text :
       {""s, "7443"s, ":7443"s, "host:"s, "host:65536"s, "host:-1"s,
        "::1:7443"s, "http://host:80"s, "unix:"s,
        "unix:" + std::string(108, 'p')}) {
    EXPECT_TRUE(absl::IsInvalidArgument(Address::Parse(text).status())) << text;
  }
}

TEST(AddressTest, NamesTheTrueCause) {
  for (const auto& [text, cause] :
       std::vector<std::pair<const char*, const char*>>{
           {"tcp://127.0.0.1:323", "scheme \"tcp://\""},
           {"https://host", "scheme \"https://\""},
           {"grpc://[::1]:1", "scheme \"grpc://\""},
           {"dns:host:1", "scheme \"dns:\""},
           {"ipv4:127.0.0.1:1", "scheme \"ipv4:\""},
           {"host:1:2", "one port"},
           {"[::1]", "expected host:port"},
           {"fe80::1:7443", "goes in brackets"}}) {
    EXPECT_THAT(Address::Parse(text).status().ToString(),
                testing::HasSubstr(cause));
  }
}

TEST(AddressTest, APathIsEscapedForGrpc) {
  EXPECT_EQ(Address{.path = "/a b%?.sock"}.GrpcTarget(),
            "unix:/a%20b%25%3f.sock");
  EXPECT_EQ(Address{.path = "//a"}.GrpcTarget(), "unix:/%2fa");
}

TEST(AddressTest, TheDefaultFolderIsOursAlone) {
  const test::TempFolder folder;
  setenv("XDG_RUNTIME_DIR", folder.path().c_str(), 1);
  EXPECT_EQ(DefaultAddress().path, folder / "siglane.sock");
  EXPECT_TRUE(CheckDefaultFolder().ok());
  fs::permissions(folder.path(), fs::perms::group_write, fs::perm_options::add);
  EXPECT_TRUE(absl::IsPermissionDenied(CheckDefaultFolder()));
}

TEST(WireTest, ReadsVarintsOfEverySize) {
  for (int bits = 0; bits < 64; ++bits) {
    for (const uint64_t value : {uint64_t{1} << bits, ~uint64_t{0} >> bits}) {
      std::string message;
      wire::Writer(message).add_uint64(300, value);
      wire::Reader reader(message);
      wire::Field field;
      ASSERT_TRUE(reader.Next(field));
      EXPECT_EQ(field.tag, 2400);
      EXPECT_EQ(field.varint, value);
      EXPECT_FALSE(reader.Next(field));
      EXPECT_TRUE(reader.ok());
    }
  }
}

TEST(WireTest, RefusesBrokenFields) {
  for (const std::string& message : {
           "\x08"s,                                    // No value.
           "\x08\x80"s,                                // A cut varint.
           "\x08" + std::string(10, '\x80') + '\x01',  // A long varint.
           "\x00\x00"s,                                // Field 0.
           "\x0a\x02x"s,                               // Cut bytes.
           "\x0a\xff\xff\xff\xff\x7fx"s,               // A huge length.
           "\x0a\x81\x80\x80\x80\x10x"s,     // One that is 1 in 32 bits.
           "\x88\x80\x80\x80\x80\x00\x01"s,  // A long tag.
           "\x09xxxxxxx"s,                   // A cut fixed64.
           "\x0dxxx"s,                       // A cut fixed32.
           "\x0b\x0c"s,                      // A group.
           "\x0e\x00"s,                      // No such type.
       }) {
    wire::Reader reader(message);
    wire::Field field;
    EXPECT_FALSE(reader.Next(field)) << testing::PrintToString(message);
    EXPECT_FALSE(reader.ok());
  }
}

}  // namespace
}  // namespace siglane
