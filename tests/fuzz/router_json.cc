// Router key files and SLURM. The streaming reader accounts for every record
// that a parser of whole documents finds, in any encoding of the text.

#include <nlohmann/json.hpp>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "bgpsec/router_keys/key_files.h"
#include "tests/fuzz/routes.h"

namespace siglane::fuzz {
namespace {

using nlohmann::json;

// All that a reader made of a text.
struct Reading {
  bool operator==(const Reading&) const = default;

  absl::Status status;
  std::vector<bgpsec::RouterKey> keys;
  std::vector<std::string> skipped;
  size_t records = 0;
};

Reading Summarise(const absl::Status& status,
                  const bgpsec::RouterKeyList& list) {
  FUZZ_CHECK(IsSafeToLog(std::string(status.message())));
  FUZZ_CHECK(std::ranges::all_of(list.skipped.examples, IsSafeToLog));
  for (const bgpsec::RouterKey& key : list.keys) {
    FUZZ_CHECK(key.id.ski == key.key.ComputeSki());
  }
  return {status, list.keys, list.skipped.examples,
          list.keys.size() + list.skipped.count};
}

Reading AsKeys(const std::string& text) {
  std::istringstream in(text);
  const auto list = bgpsec::ReadRouterKeys(in);
  return Summarise(list.status(), list.value_or(bgpsec::RouterKeyList()));
}

Reading AsSlurm(const std::string& text) {
  std::istringstream in(text);
  const auto slurm = bgpsec::ReadSlurm(in);
  if (!slurm.ok()) return Summarise(slurm.status(), {});
  for (const bgpsec::Slurm::Filter& filter : slurm->filters) {
    FUZZ_CHECK(filter.asn || filter.ski);
  }
  Reading reading = Summarise(slurm.status(), slurm->assertions);
  reading.records += slurm->filters.size();
  return reading;
}

size_t CountKeyRecords(const json& document) {
  size_t count = 0;
  for (const auto& member : document.items()) {
    const std::string name = absl::AsciiStrToLower(member.key());
    if (name == "bgpsec_keys" || name == "routerkeys") {
      count += member.value().size();
    }
  }
  return count;
}

}  // namespace

void Run(std::string_view input) {
  const std::string text(input);
  const Reading keys = AsKeys(text);
  const Reading slurm = AsSlurm(text);
  if (!text.starts_with('{') ||
      !std::ranges::all_of(text, [](uint8_t c) { return c > 0 && c < 0x7f; })) {
    return;
  }
  const std::string wide = Widened(text, text.size());
  FUZZ_CHECK(AsKeys(wide) == keys && AsSlurm(wide) == slurm);
  if (!keys.status.ok() && !slurm.status.ok()) return;

  const json document =
      json::parse(text, nullptr, false, /*ignore_comments=*/true);
  FUZZ_CHECK(document.is_object());
  if (!keys.status.ok()) return;
  // The document has lost any repeated member, so it is this that is counted.
  const Reading again = AsKeys(document.dump(1, '\t', /*ensure_ascii=*/true));
  FUZZ_CHECK(again.status.ok() && again.records == CountKeyRecords(document));
  FUZZ_CHECK(again.records <= keys.records);
}

std::vector<std::string> Seeds() {
  const bgpsec::RouterKey& key = FixedRouterKey(1);
  const std::string ski(AsChars(key.id.ski));
  const std::string spki(AsChars(key.key.Spki()));
  const std::string assertion = absl::StrCat(
      R"({"asn": "AS1", "SKI": ")", absl::WebSafeBase64Escape(ski),
      R"(", "routerPublicKey": ")", absl::WebSafeBase64Escape(spki), "\"}");
  const std::string listed = absl::StrCat(
      R"({"roas": [{"asn": 1, "more": [true, -1.5]}], /* A comment. */)", "\n",
      R"("bgpsec_keys": [null, {"asn": 1.0, "ski": ")",
      absl::BytesToHexString(ski), R"(", "pubkey": ")",
      absl::Base64Escape(spki), "\"}]}");
  return {listed, Widened(listed, 0), R"({"routerKeys": [)" + assertion + "]}",
          R"({"slurmVersion": 1, "validationOutputFilters": {)"
          R"("prefixFilters": [], "bgpsecFilters": [{"asn": 2, "comment": ""},)"
          R"({"SKI": "AAAA"}]}, "locallyAddedAssertions": {)"
          R"("aspaAssertions": null, "bgpsecAssertions": [)" +
              assertion + "]}}"};
}

}  // namespace siglane::fuzz
