// UPDATE messages, and MRT dumps of them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <sstream>

#include "bgpsec/bgp/mrt_reader.h"
#include "bgpsec/bgp/update.h"
#include "tests/bgpsec/oracle.h"

namespace siglane::bgpsec {
namespace {

using testing::HasSubstr;

std::string Attr(uint8_t flags, uint8_t type, const std::string& value) {
  return U8(flags) + U8(type) + (flags & 0x10 ? U16 : U8)(value.size()) + value;
}

std::string Reach(const std::string& nlri, uint16_t afi = 1, uint8_t safi = 1) {
  return Attr(0x80, 14,
              U16(afi) + U8(safi) + U8(4) + U32(0xc6336464) + U8(0) + nlri);
}

std::string Message(uint8_t type, const std::string& body) {
  return std::string(16, '\xff') + U16(19 + body.size()) + U8(type) + body;
}

std::string UpdateOf(const std::string& attributes,
                     const std::string& nlri = "") {
  const std::string withdrawn = FromHex("080a");
  return Message(
      2, U16(2) + withdrawn + U16(attributes.size()) + attributes + nlri);
}

std::string MrtRecord(uint16_t type, uint16_t subtype,
                      const std::string& body) {
  return U32(1'700'000'000) + U16(type) + U16(subtype) + U32(body.size()) +
         body;
}

std::string As4Record(const std::string& message) {
  return MrtRecord(
      16, 4, U32(2) + U32(3) + U16(0) + U16(1) + std::string(8, 1) + message);
}

class DumpTest : public testing::Test {
 protected:
  // The result is good until the next call.
  absl::StatusOr<Update> Parse(const std::string& message) {
    message_.assign(message.begin(), message.end());
    return ParseUpdate(message_);
  }

  const TestPath path_ = TestPath::Chain(2, 3);
  const std::string value_ = path_.Value();
  const std::string reach_ = Reach(path_.nlri);
  const std::string bgpsec_ = Attr(0x90, 33, value_);
  const std::string as_path_ = Attr(0x40, 2, FromHex("020100000001"));
  std::vector<uint8_t> message_;
};

TEST_F(DumpTest, FindsThePathUnderEitherTypeAndLength) {
  for (const std::string& attributes :
       {reach_ + bgpsec_, Attr(0x80, 33, value_) + reach_,
        reach_ + Attr(0x90, 30, value_),
        Attr(0x80, 30, "x") + reach_ + bgpsec_ + Attr(0x80, 33, "x")}) {
    const Update update = Parse(UpdateOf(attributes)).value();
    EXPECT_EQ(update.fault, "");
    ASSERT_EQ(update.routes.size(), 1);
    EXPECT_EQ(ValidateOne({3, 2}, *KeysUpTo(2), update.routes[0]),
              kValidResult);
  }
}

TEST_F(DumpTest, GivesEachUnsignedPrefix) {
  const Update update = Parse(UpdateOf(as_path_ + Attr(0xc0, 30, "x") +
                                           Reach(FromHex("102001"), 2),
                                       FromHex("00"
                                               "090a80")))
                            .value();
  EXPECT_EQ(update.fault, "");
  ASSERT_EQ(update.routes.size(), 3);
  EXPECT_EQ(AsChars(update.routes[1].nlri), FromHex("090a80"));
  EXPECT_EQ(update.routes[2].afi, 2);
  EXPECT_TRUE(update.routes[2].bgpsec_path.empty());
  EXPECT_TRUE(Parse(UpdateOf("")).value().routes.empty());
  EXPECT_TRUE(Parse(UpdateOf(as_path_ + Reach("flows", 1, 133)))
                  .value()
                  .routes.empty());
  EXPECT_EQ(
      Parse(UpdateOf(bgpsec_ + Reach("flows", 1, 133))).value().routes.size(),
      1);
}

TEST_F(DumpTest, NamesTheRuleThatASignedUpdateBreaks) {
  for (const auto& [message, cause] :
       std::vector<std::pair<std::string, std::string>>{
           {UpdateOf(reach_ + bgpsec_ + as_path_), "AS_PATH"},
           {UpdateOf(Reach(path_.nlri + path_.nlri) + bgpsec_),
            "more than one"},
           {UpdateOf(bgpsec_, path_.nlri), "outside"},
           {UpdateOf(reach_ + Attr(0xd0, 33, value_)), "non-transitive"},
           {UpdateOf(reach_ + Attr(0x80, 33, "")), "empty"}}) {
    EXPECT_THAT(std::string(Parse(message).value().fault), HasSubstr(cause));
  }
}

TEST_F(DumpTest, NamesWhyAMessageDoesNotParse) {
  for (const auto& [message, cause] :
       std::vector<std::pair<std::string, std::string>>{
           {value_, "16 octets of ff"},
           {UpdateOf("") + "x", "length of 25"},
           {Message(4, ""), "type 4"},
           {Message(2, U16(1)), "withdrawn"},
           {Message(2, U16(0) + U16(1)), "attributes overrun"},
           {UpdateOf(bgpsec_.substr(0, 50)), "attribute is cut short"},
           {UpdateOf(reach_ + reach_), "twice"},
           {UpdateOf(Attr(0x80, 14, FromHex("0001010400"))),
            "MP_REACH_NLRI is cut short"},
           {UpdateOf("", FromHex("21c000020100")), "longer than an address"},
           {UpdateOf("", FromHex("18c000")), "prefix is cut short"}}) {
    EXPECT_THAT(Parse(message).status().ToString(), HasSubstr(cause));
  }
}

TEST_F(DumpTest, TakesAnAttributeWithOrWithoutItsHeader) {
  for (const std::string& form : {value_, bgpsec_, Attr(0x80, 30, value_)}) {
    EXPECT_EQ(AsChars(AttributeValue(AsBytes(form)).value()), value_);
  }
  for (const std::string& bad : {reach_, bgpsec_ + "x", bgpsec_.substr(0, 3)}) {
    EXPECT_FALSE(AttributeValue(AsBytes(bad)).ok());
  }
}

TEST_F(DumpTest, ReadsEverySubtypeOfMessage) {
  struct Subtype {
    uint16_t code;
    bool as4, local, add_path;
  };
  std::string dump = MrtRecord(13, 1, "index") + MrtRecord(16, 5, "state") +
                     As4Record(Message(4, ""));
  for (const uint16_t type : {16, 17}) {
    for (const Subtype& subtype :
         std::vector<Subtype>{{1, false, false, false},
                              {4, true, false, false},
                              {6, false, true, false},
                              {7, true, true, false},
                              {8, false, false, true},
                              {9, true, false, true},
                              {10, false, true, true},
                              {11, true, true, true}}) {
      const auto as = subtype.as4 ? U32 : U16;
      dump += MrtRecord(
          type, subtype.code,
          (type == 17 ? U32(999) : "") +
              (subtype.local ? as(3) + as(2) : as(2) + as(3)) + U16(0) +
              (type == 17 ? U16(2) + std::string(32, 1)
                          : U16(1) + std::string(8, 1)) +
              UpdateOf(Reach((subtype.add_path ? U32(77) : "") + path_.nlri) +
                       bgpsec_));
    }
  }
  std::istringstream in(dump);
  MrtReader reader(in);
  std::vector<MrtUpdate> updates;
  while (auto next = reader.Next()) updates.push_back(std::move(*next));
  EXPECT_TRUE(reader.status().ok());
  EXPECT_EQ(reader.counts().bytes, dump.size());
  EXPECT_EQ(reader.counts().records, 19);
  EXPECT_EQ(reader.counts().table_records, 1);
  ASSERT_EQ(updates.size(), 16);
  for (const MrtUpdate& next : updates) {
    EXPECT_EQ(next.timestamp, 1'700'000'000);
    ASSERT_EQ(next.update.value().routes.size(), 1) << next.offset;
    EXPECT_EQ(ValidateOne({next.receiver_as, next.sender_as}, *KeysUpTo(2),
                          next.update->routes[0]),
              kValidResult);
  }
}

TEST_F(DumpTest, FindsPathIdentifiersUnderAPlainSubtype) {
  const auto read = [](const std::string& message, bool add_path) {
    std::istringstream in(As4Record(message));
    const MrtUpdate record = MrtReader(in, add_path).Next().value();
    if (!record.update.ok())
      return std::string(record.update.status().message());
    std::string prefixes;
    for (const Route& route : record.update->routes)
      prefixes += AsChars(route.nlri);
    return prefixes;
  };
  const std::string v4 = FromHex("180a0102");
  const std::string v6 = FromHex("2020010db8");
  std::vector<uint32_t> ids = {0x010203, 0x01000000, 0x7f000001, 0xffffffff};
  for (uint32_t id = 0; id < 70'000; id += id < 300 ? 1 : 97) ids.push_back(id);
  for (const uint32_t id : ids) {
    for (const auto& [message, prefix] :
         std::vector<std::pair<std::string, std::string>>{
             {UpdateOf(as_path_, U32(id) + v4), v4},
             {UpdateOf(as_path_ + Reach(U32(id) + v6, 2)), v6},
             {UpdateOf(Reach(U32(id) + v4) + bgpsec_), v4}}) {
      ASSERT_EQ(read(message, false), kNeedsAddPath) << id;
      ASSERT_EQ(read(message, true), prefix) << id;
    }
  }

  // Each of these also parses with identifiers.
  const std::string other = FromHex("180a0103");
  for (const std::string& nlri : {v4 + other, v4 + v4}) {
    EXPECT_EQ(read(UpdateOf(as_path_, nlri), false), nlri);
    EXPECT_EQ(read(UpdateOf(as_path_, nlri), true), nlri);
  }
  const std::string with_default = FromHex("00100a01") + v4;
  EXPECT_EQ(read(UpdateOf(as_path_, with_default), false), with_default);
  EXPECT_EQ(read(UpdateOf(as_path_, with_default), true), v4);
}

TEST_F(DumpTest, ABadRecordSpoilsOnlyItself) {
  for (const auto& [record, cause] :
       std::vector<std::pair<std::string, std::string>>{
           {MrtRecord(16, 4, ""), "AS numbers"},
           {MrtRecord(16, 1, U32(1) + U32(3)), "family 3"},
           {As4Record("short"), "too short for a BGP message"},
           {As4Record(std::string(70'000, 0)), "longer than"},
           {As4Record(Message(2, "")), "withdrawn"}}) {
    std::istringstream in(record + As4Record(UpdateOf(reach_ + bgpsec_)));
    MrtReader reader(in);
    EXPECT_THAT(reader.Next().value().update.status().ToString(),
                HasSubstr(cause));
    const MrtUpdate next = reader.Next().value();
    EXPECT_TRUE(next.update.ok());
    EXPECT_EQ(next.offset, record.size());
  }
}

TEST_F(DumpTest, NamesWhyADumpEndsEarly) {
  const auto ending = [](const std::string& dump) {
    std::istringstream in(dump);
    MrtReader reader(in);
    while (reader.Next()) {
    }
    return reader.status().ToString();
  };
  const std::string record = As4Record(UpdateOf(reach_ + bgpsec_));
  EXPECT_EQ(ending(""), "OK");
  for (size_t size = 1; size < record.size(); ++size) {
    EXPECT_THAT(ending(record + record.substr(0, size)),
                HasSubstr("cut short in the record at offset " +
                          std::to_string(record.size())));
  }
  EXPECT_THAT(ending(U32(0) + U16(16) + U16(4) + U32(0xffffffff)),
              HasSubstr("cut short"));
  EXPECT_THAT(ending("\x1f\x8b\x08" + record), HasSubstr("gzip"));
  EXPECT_THAT(ending("BZh91AY&SY" + record), HasSubstr("bzip2"));
  EXPECT_THAT(ending("BGP4MP|1700000000|A|"), HasSubstr("not MRT"));
}

TEST_F(DumpTest, RoutesOfADamagedMessageLieWithinIt) {
  const std::string good = UpdateOf(reach_ + bgpsec_, path_.nlri);
  std::mt19937 random(2);
  size_t routes = 0;
  for (int i = 0; i < 5000; ++i) {
    std::string message = good;
    for (int k = 0; k < 2; ++k) message[19 + random() % 40] = random() % 40;
    for (const Route& route : Parse(message).value_or(Update()).routes) {
      ++routes;
      ASSERT_GE(route.nlri.begin(), message_.data());
      ASSERT_LE(route.nlri.end(), message_.data() + message_.size());
      ASSERT_LE(route.bgpsec_path.end(), message_.data() + message_.size());
    }
  }
  EXPECT_GT(routes, 1000);
}

}  // namespace
}  // namespace siglane::bgpsec
