#include "bgpsec/router_keys/router_keys.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "bgpsec/router_keys/key_files.h"
#include "tests/bgpsec/oracle.h"
#include "tests/support/files.h"

namespace siglane::bgpsec {
namespace {

using testing::HasSubstr;
using Keys = std::vector<RouterKey>;

absl::StatusOr<RouterKeyList> Read(const std::string& text) {
  std::istringstream in(text);
  return ReadRouterKeys(in);
}

absl::StatusOr<Slurm> ReadExceptions(const std::string& text) {
  std::istringstream in(text);
  return ReadSlurm(in);
}

std::string HexSki(uint32_t asn) { return absl::BytesToHexString(SkiOf(asn)); }
std::string UrlSki(uint32_t asn) {
  return absl::WebSafeBase64Escape(SkiOf(asn));
}
std::string UrlKey(uint32_t asn) {
  return absl::WebSafeBase64Escape(KeyOf(asn).Spki());
}

std::string Record(const std::string& asn, const std::string& ski,
                   const std::string& spki) {
  return absl::Substitute(
      R"({"asn": $0, "ski": "$1", "pubkey": "$2", "ta": "x", "expires": 4102444800})",
      asn, ski, absl::Base64Escape(spki));
}

std::string Record(uint32_t asn) {
  return Record(std::to_string(asn), HexSki(asn), KeyOf(asn).Spki());
}

std::string KeyFile(const std::string& records) {
  return "{\n\"metadata\": {\"bgpsec_keys\": 2},\n"
         "\"roas\": [{\"asn\": 9, \"prefix\": "
         "\"10.0.0.0/8\"}],\n\"bgpsec_keys\": [" +
         records + "]\n}\n";
}

std::string SlurmFile(const std::string& filters,
                      const std::string& assertions) {
  return absl::Substitute(R"({"slurmVersion": 1,
    "validationOutputFilters": {"prefixFilters": [{"asn": 4}], "bgpsecFilters": [$0]},
    "locallyAddedAssertions": {"prefixAssertions": [], "bgpsecAssertions": [$1]}})",
                          filters, assertions);
}

std::string Assertion(uint32_t asn) {
  return absl::Substitute(
      R"({"asn": $0, "SKI": "$1", "routerPublicKey": "$2", "comment": "ours"})",
      asn, UrlSki(asn), UrlKey(asn));
}

TEST(RouterKeySetTest, TheIdIsAHashOfTheSortedDistinctKeys) {
  const auto set = SetOf({RouterKeyOf(256), RouterKeyOf(1), RouterKeyOf(256)});
  EXPECT_EQ(set->size(), 2);
  std::string hashed;
  for (const uint32_t asn : {1, 256})
    hashed += U32(asn) + SkiOf(asn) + KeyOf(asn).Spki().substr(26);
  EXPECT_EQ(U32(set->id() >> 32) + U32(set->id()),
            test::OpenSslHash("SHA256", hashed).substr(0, 8));
  EXPECT_EQ(SetOf({})->id(), 0xe3b0c44298fc1c14);

  const RouterKey twin{RouterKeyOf(1).id, KeyOf(2).public_key()};
  EXPECT_EQ(SetOf({twin, RouterKeyOf(1)})->id(),
            SetOf({RouterKeyOf(1), twin})->id());
}

TEST(RouterKeySetTest, IsBounded) {
  Keys keys;
  for (uint32_t i = 0; i <= kMaxKeysPerId; ++i) {
    keys.push_back({RouterKeyOf(1).id, KeyOf(i).public_key()});
  }
  EXPECT_TRUE(absl::IsResourceExhausted(RouterKeySet::Create(keys).status()));
  keys.resize(kMaxRouterKeys + 1, keys[0]);
  for (uint32_t i = 0; i < keys.size(); ++i) keys[i].id.asn = i;
  EXPECT_TRUE(absl::IsResourceExhausted(
      RouterKeySet::Create(std::move(keys)).status()));
}

TEST(RouterKeySetTest, ListsEachChangedIdOnce) {
  const RouterKey replaced{RouterKeyOf(3).id, KeyOf(9).public_key()};
  const auto before = KeysUpTo(4);
  const auto after =
      SetOf({RouterKeyOf(2), replaced, RouterKeyOf(4), RouterKeyOf(5)});
  const std::vector<RouterKeyId> want{RouterKeyOf(1).id, replaced.id,
                                      RouterKeyOf(5).id};
  EXPECT_EQ(ChangedIds(*before, *after, 3), want);
  EXPECT_EQ(ChangedIds(*after, *before, 3), want);
  EXPECT_EQ(ChangedIds(*before, *after, 2), std::nullopt);
  EXPECT_EQ(ChangedIds(*before, *KeysUpTo(4), 0), std::vector<RouterKeyId>());
}

TEST(KeyFileTest, ReadsEachProducersForm) {
  const Keys want{RouterKeyOf(1), RouterKeyOf(4'200'000'000)};
  EXPECT_EQ(Read(KeyFile(Record(1) + "," + Record(4'200'000'000))).value().keys,
            want);

  std::string colons;
  for (const char octet : SkiOf(1))
    colons += absl::BytesToHexString({&octet, 1}) + ":";
  colons.pop_back();
  EXPECT_EQ(Read(KeyFile(Record("1", colons, KeyOf(1).Spki()))).value().keys,
            Keys{want[0]});

  const std::string routinator = absl::Substitute(
      R"({"roas": [], "routerKeys": [{"asn": "AS1", "SKI": "$0", "routerPublicKey": "$1",
          "source": [{"type": "cer", "validity": {"asn": 5}}]}], "aspas": []})",
      HexSki(1), UrlKey(1));
  EXPECT_EQ(Read(routinator).value().keys, Keys{want[0]});

  const std::string fort = absl::Substitute(
      R"({"router-keys": [{"asn": "AS1", "ski": "$0", "spki": "$1"}]})",
      UrlSki(1), UrlKey(1));
  EXPECT_EQ(Read(fort).value().keys, Keys{want[0]});

  for (const char* none : {R"({"roas": []})", R"({"bgpsec_keys": null})"}) {
    EXPECT_TRUE(Read(none).value().keys.empty());
  }
}

TEST(KeyFileTest, SkipsCountsAndDescribesBadRecords) {
  const std::string spki = KeyOf(2).Spki();
  std::string off_curve = spki;
  off_curve.back() ^= 1;
  const std::vector<std::pair<std::string, std::string>> cases{
      {Record("2", HexSki(3), spki), "the SKI is not the key's"},
      {Record("2", HexSki(2), spki.substr(26)), "SubjectPublicKeyInfo"},
      {Record("2", HexSki(2), off_curve), "SubjectPublicKeyInfo"},
      {Record("4294967298", HexSki(2), spki), "not an AS number"},
      {Record("-2", HexSki(2), spki), "not an AS number"},
      {Record(R"("2\n\u001b")", HexSki(2), spki), R"("2\n\x1b")"},
      {Record("2", HexSki(2) + "00", spki), "20 octets"},
      {R"({"asn": 2, "asn": 3})", "twice"},
      {R"({"asn": 2})", "router key 1: the SKI is missing"},
      {"[7]", "not an object"}};
  std::string all;
  for (const auto& [record, cause] : cases) {
    const RouterKeyList list = Read(KeyFile(record + "," + Record(1))).value();
    EXPECT_EQ(list.keys, Keys{RouterKeyOf(1)});
    ASSERT_EQ(list.skipped.count, 1) << record;
    EXPECT_THAT(list.skipped.examples[0], HasSubstr(cause));
    all.append(record).append(",");
  }
  const SkippedRecords skipped =
      Read(KeyFile(all + all + "null")).value().skipped;
  EXPECT_EQ(skipped.count, 21);
  EXPECT_EQ(skipped.examples.size(), SkippedRecords::kMaxExamples);
}

std::string Widened(const std::string& text, size_t unit, bool big_endian,
                    bool mark) {
  std::string wide;
  const auto add = [&](uint32_t code) {
    std::string octets = U32(code).substr(4 - unit);
    if (!big_endian) std::reverse(octets.begin(), octets.end());
    wide += octets;
  };
  if (mark) add(0xfeff);
  for (const char c : text) add(static_cast<uint8_t>(c));
  return wide;
}

TEST(KeyFileTest, ReadsTextAsEditorsSaveIt) {
  // Long enough for the record to lie in a later chunk.
  const std::string text = KeyFile(std::string(70'000, ' ') + Record(1));
  std::vector<std::string> forms{
      "\xef\xbb\xbf" + text, absl::StrReplaceAll(text, {{"\n", " \r\n"}}),
      "// Ours.\n" + text,
      absl::StrReplaceAll(text, {{"\"asn\": 1,", "\"asn\": 1.0,"}}),
      absl::StrReplaceAll(text, {{"\"x\"", "\"Z\xfcrich\""}})};
  for (int form = 0; form < 8; ++form) {
    forms.push_back(Widened(text, form & 1 ? 2 : 4, form & 2, form & 4));
  }
  for (const std::string& form : forms) {
    EXPECT_EQ(Read(form).value().keys, Keys{RouterKeyOf(1)});
  }
}

TEST(KeyFileTest, WhatIsIgnoredMayBeLarge) {
  std::string empties = "[";
  while (empties.size() < 3 << 20) empties += "{}, [], null, ";
  std::string members = R"({"notes": )" + empties + "true],";
  for (int i = 0; i < 1000; ++i) members += absl::Substitute(R"("x$0": 0,)", i);
  EXPECT_EQ(Read(KeyFile(members + Record(1).substr(1))).value().keys,
            Keys{RouterKeyOf(1)});
}

TEST(KeyFileTest, ABrokenFileGivesItsCauseAndNoKeys) {
  const std::string text = KeyFile(Record(1));
  for (size_t size = 0; size < text.size() - 1; ++size) {
    EXPECT_FALSE(Read(text.substr(0, size)).ok()) << size;
  }
  std::string nulls;
  while (nulls.size() < 9 << 20) nulls += "null,";
  std::string members;
  for (int i = 0; i < 40; ++i) members += "\"asn\": 0,";
  for (const auto& [bad, cause] :
       std::vector<std::pair<std::string, std::string>>{
           {"", "empty"},
           {"\x1f\x8b\x08", "compressed"},
           {"[]", "not an object"},
           {"{\"a\x1b", "a<U+001B>"},
           {"ASN,IP Prefix", "line 1: not JSON"},
           {KeyFile(Record(1) + ","), "line 4: not JSON"},
           {std::string(70'000, '\n') + "x", "line 70001:"},
           {text + std::string("\0{}", 3), "not JSON"},
           {SlurmFile("", ""), "rpki-client"},
           {R"({"routerKeys": {}})", "not a list"},
           {KeyFile(std::string(100, '[')), "nesting"},
           {KeyFile("{" + members), "members"},
           {KeyFile('"' + std::string(2 << 20, 'a') + '"'), "1 MiB"},
           {"{\"roas\": [" + nulls + "null]}", "8 MiB"}}) {
    EXPECT_THAT(Read(bad).status().ToString(), HasSubstr(cause));
  }
  std::string zeros;
  for (size_t i = 0; i < kMaxRouterKeys; ++i) zeros += "0,";
  EXPECT_TRUE(absl::IsResourceExhausted(Read(KeyFile(zeros + "0")).status()));

  const test::TempFolder folder;
  std::ifstream not_a_file(folder.path());
  EXPECT_THAT(ReadRouterKeys(not_a_file).status().ToString(),
              HasSubstr("cannot be read"));
}

TEST(SlurmTest, FiltersEverySourceAndThenAsserts) {
  const RouterKeyList first{
      {RouterKeyOf(1), RouterKeyOf(2), RouterKeyOf(3), RouterKeyOf(4)}};
  const RouterKeyList second{
      {RouterKeyOf(6), RouterKeyOf(5), RouterKeyOf(4), RouterKeyOf(1)}};
  EXPECT_EQ(MergeRouterKeys({&first, &second}).value()->id(),
            KeysUpTo(6)->id());

  const std::string filters = absl::Substitute(
      R"({"asn": 1}, {"SKI": "$0"}, {"asn": 3, "SKI": "$1"}, {"asn": 4, "SKI": "$2"}, {"asn": 6})",
      UrlSki(2), HexSki(3), UrlSki(5));
  const Slurm slurm =
      ReadExceptions(SlurmFile(filters, Assertion(6) + "," + Assertion(7)))
          .value();
  EXPECT_EQ(
      MergeRouterKeys({&first, &second}, slurm).value()->id(),
      SetOf({RouterKeyOf(4), RouterKeyOf(5), RouterKeyOf(6), RouterKeyOf(7)})
          ->id());
}

TEST(SlurmTest, ReportsEntriesWhoseSkiCannotBeRight) {
  const std::string wrong =
      absl::StrReplaceAll(Assertion(1), {{UrlSki(1), UrlSki(2)}});
  const Slurm slurm =
      ReadExceptions(SlurmFile(R"({"SKI": "Zm9v"})", wrong)).value();
  EXPECT_TRUE(slurm.assertions.keys.empty());
  EXPECT_EQ(slurm.assertions.skipped.count, 2);
}

TEST(SlurmTest, OneFaultRefusesTheFile) {
  const std::string good = SlurmFile(R"({"asn": 1})", Assertion(2));
  ASSERT_TRUE(ReadExceptions(good).ok());
  const std::vector<std::array<std::string, 3>> cases{
      {"\"slurmVersion\": 1,", "", "slurmVersion is missing"},
      {"\"slurmVersion\": 1", "\"slurmVersion\": 3", "not 1 or 2"},
      {"\"slurmVersion\": 1", "\"slurmVersion\": null", "not a number"},
      {"bgpsecFilters", "bgpsecFilter",
       "line 2: SLURM has no member \"bgpsecFilter\""},
      {"bgpsecAssertions", "bgpsecFilters", "twice"},
      {"prefixAssertions", "aspaFilters", "no member"},
      {"locallyAdded", "added", "no member"},
      {R"([{"asn": 1}])", R"({"asn": 1})", "a list is needed"},
      {R"({"asn": 1})", "1", "an object is needed"},
      {R"({"asn": 1})", R"({"comment": "all"})", "needs an asn or an SKI"},
      {R"({"asn": 1})", R"({"asn": 1, "SK1": ""})", "no member"},
      {R"({"asn": 1})", R"({"asn": 1.5})", "not an AS number"},
      {R"({"asn": 1})", Assertion(1), "cannot have a public key"},
      {"\"asn\": 2,", "", "AS number is missing"},
      {UrlKey(2), "Zm9v", "line 3: the key is not"},
      {UrlKey(2), "*", "not base64"}};
  for (const auto& [from, to, cause] : cases) {
    EXPECT_THAT(ReadExceptions(absl::StrReplaceAll(good, {{from, to}}))
                    .status()
                    .ToString(),
                HasSubstr(cause));
  }
}

}  // namespace
}  // namespace siglane::bgpsec
