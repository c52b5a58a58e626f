// Streams a JSON document past a visitor in bounded memory. It takes text as
// editors save it: UTF-8, UTF-16 or UTF-32, with or without a byte-order mark,
// and with comments. Nothing that is read from it needs more than ASCII, so
// each byte of another character's UTF-8 becomes '?'.

#pragma once

#include <cstddef>
#include <iosfwd>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace siglane::bgpsec {

inline constexpr size_t kMaxJsonDepth = 64;
// From the end of one value, name or bracket to the end of the next.
inline constexpr size_t kMaxJsonToken = size_t{1} << 20;
// From the end of one string or number to the end of the next.
inline constexpr size_t kMaxJsonRun = size_t{8} << 20;
// Those that the visitor keeps.
inline constexpr size_t kMaxJsonRecordMembers = 32;

struct JsonValue {
  enum class Kind { kObject, kArray, kString, kNumber, kBoolean, kNull };

  std::string name;  // Empty unless it is a member of an object.
  Kind kind;
  std::string text;  // Of a string or a number.
};

class JsonVisitor {
 public:
  // What to do with an object or array. kCollect, for an object, gathers its
  // members without their own contents and passes them to Record.
  enum class Action { kSkip, kEnter, kCollect };

  virtual ~JsonVisitor() = default;

  // For the document, at depth 0, and each value in what has been entered.
  virtual absl::StatusOr<Action> Visit(size_t depth,
                                       const JsonValue& value) = 0;
  // Whether Record is to have this member. Any number may be left out.
  virtual bool Keeps(const JsonValue& /*member*/) const { return true; }
  virtual absl::Status Record(const std::vector<JsonValue>& members) = 0;
};

// Stops at the first error, its own or the visitor's, and adds the line to it.
absl::Status ReadJson(std::istream& in, JsonVisitor& visitor);

}  // namespace siglane::bgpsec
