// MRT dumps. Each UPDATE comes out once and in order, with the AS numbers that
// RFC 6396 and RFC 8050 give it, and a dump that is cut short is an error.

#include <sstream>

#include "absl/strings/str_cat.h"
#include "bgpsec/bgp/mrt_reader.h"
#include "bgpsec/wire.h"
#include "tests/fuzz/routes.h"

namespace siglane::fuzz {
namespace {

using bgpsec::Load16;
using bgpsec::Load32;
using bgpsec::U16;
using bgpsec::U32;

struct Subtype {
  size_t as_size;
  bool local;
  bool add_path;
};

const std::map<uint16_t, Subtype> kMessageSubtypes = {
    {1, {2, false, false}}, {4, {4, false, false}}, {6, {2, true, false}},
    {7, {4, true, false}},  {8, {2, false, true}},  {9, {4, false, true}},
    {10, {2, true, true}},  {11, {4, true, true}}};

// Takes from the reader what this whole record should give, if anything.
void CheckRecord(ByteView record, size_t offset, bgpsec::MrtReader& reader) {
  const uint16_t type = Load16(&record[4]);
  const auto found = kMessageSubtypes.find(Load16(&record[6]));
  if ((type != 16 && type != 17) || found == kMessageSubtypes.end()) return;
  const auto [as_size, local, add_path] = found->second;

  const size_t ases = type == 17 ? 16 : 12;
  const size_t addresses = ases + 2 * as_size + 4;
  const int family =
      record.size() < addresses ? 0 : Load16(&record[addresses - 2]);
  const size_t start = addresses + (family == 1 ? 8 : 32);
  const bool whole =
      (family == 1 || family == 2) && record.size() >= start + 19;
  if (whole && record[start + 18] != 2) return;

  const std::optional<bgpsec::MrtUpdate> got = reader.Next();
  FUZZ_CHECK(got && got->offset == offset);
  FUZZ_CHECK(got->timestamp == Load32(record.data()));
  FUZZ_CHECK(IsSafeToLog(std::string(got->update.status().message())));
  if (!whole) return FUZZ_CHECK(!got->update.ok());

  const auto as = [&, size = as_size](bool second) -> uint32_t {
    const uint8_t* at = &record[ases + (second ? size : 0)];
    return size == 4 ? Load32(at) : Load16(at);
  };
  FUZZ_CHECK(got->sender_as == as(local) && got->receiver_as == as(!local));
  const auto want = bgpsec::ParseUpdate(record.subspan(start), add_path);
  if (!add_path && bgpsec::GuessPathIds(record.subspan(start), want) ==
                       bgpsec::PathIds::kEvident) {
    return FUZZ_CHECK(got->update.status().message() == bgpsec::kNeedsAddPath);
  }
  FUZZ_CHECK(got->update.status() == want.status());
  if (!want.ok()) return;
  FUZZ_CHECK(got->update->fault == want->fault);
  FUZZ_CHECK(std::ranges::equal(got->update->routes, want->routes, SameRoute));
}

}  // namespace

void Run(std::string_view input) {
  std::istringstream in{std::string(input)};
  bgpsec::MrtReader reader(in);
  // A first timestamp that is a compressor's mark refuses the whole dump.
  std::istringstream head{std::string(input.substr(0, 12))};
  bgpsec::MrtReader probe(head);
  probe.Next();
  const bool compressed =
      probe.status().message().find("compressed") != std::string::npos;

  size_t offset = 0;
  size_t records = 0;
  for (; !compressed && input.size() - offset >= 12; ++records) {
    const ByteView rest = AsBytes(input.substr(offset));
    const size_t size = 12 + size_t{Load32(&rest[8])};
    const uint16_t type = Load16(&rest[4]);
    if (size > rest.size() || type == 0 || type > 64) break;
    CheckRecord(rest.first(size), offset, reader);
    offset += size;
  }
  FUZZ_CHECK(!reader.Next());
  FUZZ_CHECK(reader.status().ok() == (offset == input.size()));
  FUZZ_CHECK(reader.counts().bytes == offset);
  FUZZ_CHECK(reader.counts().records == records);
}

std::vector<std::string> Seeds() {
  const auto record = [](uint16_t type, uint16_t subtype,
                         const std::string& body) {
    return U32(1'700'000'000) + U16(type) + U16(subtype) + U32(body.size()) +
           body;
  };
  const bgpsec::TestRoute route(FixedPath(1));
  std::vector<std::string> seeds;
  for (const auto& [number, subtype] : kMessageSubtypes) {
    const std::string ases =
        subtype.as_size == 4 ? U32(1) + U32(kLocalAs) : U16(1) + U16(kLocalAs);
    const std::string update =
        UpdateOf(route.view(), subtype.add_path ? "path" : "");
    seeds.push_back(
        record(16, number,
               absl::StrCat(ases, U32(1), std::string(8, 1), update)) +
        record(13, 2, "table") +
        record(17, number,
               absl::StrCat(U32(5), ases, U32(2), std::string(32, 1), update)));
  }
  return seeds;
}

}  // namespace siglane::fuzz
