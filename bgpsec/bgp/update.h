// The routes that a BGP UPDATE announces (RFC 4271, 4760, 7911).

#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "bgpsec/path/route.h"
#include "crypto/bytes.h"

namespace siglane::bgpsec {

inline constexpr size_t kBgpHeaderSize = 19;  // The last octet is the type.
inline constexpr uint8_t kBgpUpdate = 2;
inline constexpr size_t kMarkerSize = 16;
inline constexpr uint8_t kAsPath = 2;
inline constexpr uint8_t kMpReachNlri = 14;

// Its views point into the message.
struct Update {
  // Each announced prefix, with the BGPsec_PATH if there is one. Withdrawals
  // are left out, as are unsigned routes of families that Prefix does not take.
  std::vector<Route> routes;
  // Set if the message breaks a rule of RFC 8205 that a Route cannot show, such
  // as an AS_PATH beside the BGPsec_PATH. Its routes are then malformed,
  // whatever PathValidator says of them.
  std::string_view fault;
};

// `message` is one whole message, from its marker. With `add_path` each prefix
// has a path identifier, which is dropped. Attribute type 30, as in RFC 8608's
// examples, counts as BGPsec_PATH if there is neither type 33 nor an AS_PATH.
absl::StatusOr<Update> ParseUpdate(ByteView message, bool add_path = false);

// Nothing in a message says that it has path identifiers, and without them it
// often parses all the same, as routes that nobody announced.
enum class PathIds {
  kNone,
  kPossible,  // It makes sense both ways, with a default route if it has none.
  kEvident,   // It makes sense only with them.
};

// `plain` is what ParseUpdate gave without `add_path`.
PathIds GuessPathIds(ByteView message, const absl::StatusOr<Update>& plain);

inline constexpr char kNeedsAddPath[] =
    "the prefixes seem to have the path identifiers of ADD-PATH; give "
    "--add-path to read them";

// The value of a BGPsec_PATH that is given with or without its flags, type and
// length. The first octet tells which: no value of 255 hops reaches 0x80.
absl::StatusOr<ByteView> AttributeValue(ByteView attribute);

}  // namespace siglane::bgpsec
