#include "bgpsec/router_keys/key_files.h"

#include <algorithm>
#include <initializer_list>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/status_macros.h"
#include "bgpsec/asn.h"
#include "bgpsec/router_keys/json_reader.h"

namespace siglane::bgpsec {
namespace {

using Kind = JsonValue::Kind;
using Names = std::initializer_list<absl::string_view>;

// The producers differ in case, as in "ski" and "SKI".
bool IsNamed(const JsonValue& value, Names names) {
  return std::any_of(names.begin(), names.end(), [&](absl::string_view name) {
    return absl::EqualsIgnoreCase(value.name, name);
  });
}

absl::Status TooManyRecords() {
  return absl::ResourceExhaustedError(
      absl::StrCat("there are more than ", kMaxRouterKeys, " records"));
}

// Either alphabet, padded or not.
std::optional<std::string> ParseBase64(const std::string& text) {
  std::string bytes;
  if (!absl::Base64Unescape(text, &bytes) &&
      !absl::WebSafeBase64Unescape(text, &bytes)) {
    return std::nullopt;
  }
  return bytes;
}

// Hex, with or without colons, or base64, which needs fewer than 40 digits. A
// short SKI is given as it is.
std::optional<std::string> ParseSki(const std::string& text) {
  std::string digits = text;
  std::erase_if(digits,
                [](char c) { return c == ':' || absl::ascii_isspace(c); });
  if (digits.size() == 2 * sizeof(Ski) &&
      std::all_of(digits.begin(), digits.end(), absl::ascii_isxdigit)) {
    return absl::HexStringToBytes(digits);
  }
  auto bytes = ParseBase64(text);
  if (!bytes || bytes->empty() || bytes->size() > sizeof(Ski))
    return std::nullopt;
  return bytes;
}

bool IsPublicKey(const JsonValue& member) {
  return IsNamed(member, {"pubkey", "routerPublicKey", "spki"});
}

// The members that the records of both kinds of file have.
struct Fields {
  std::optional<uint32_t> asn;
  std::optional<Ski> ski;  // Padded with zeros (RFC 8205, section 6.2).
  bool short_ski = false;
  std::optional<std::string> spki;
  const JsonValue* unknown =
      nullptr;  // A member other than these or a comment.
};

absl::StatusOr<Fields> ParseFields(const std::vector<JsonValue>& members) {
  Fields fields;
  for (const JsonValue& member : members) {
    bool repeated = false;
    const char* expected = nullptr;
    if (IsNamed(member, {"asn"})) {
      repeated = fields.asn.has_value();
      fields.asn = ParseAsn(member.text);
      if (!fields.asn) expected = "an AS number";
    } else if (IsNamed(member, {"ski"})) {
      repeated = fields.ski.has_value();
      if (const auto bytes = ParseSki(member.text)) {
        std::copy(bytes->begin(), bytes->end(), fields.ski.emplace().begin());
        fields.short_ski = bytes->size() < sizeof(Ski);
      } else {
        expected = "20 octets in hex or base64";
      }
    } else if (IsPublicKey(member)) {
      repeated = fields.spki.has_value();
      fields.spki = ParseBase64(member.text);
      if (!fields.spki) expected = "base64";
    } else if (!IsNamed(member, {"comment"})) {
      fields.unknown = &member;
    }
    if (repeated) return Invalid(Quoted(member.name), " is given twice");
    if (expected != nullptr) {
      return Invalid(Quoted(member.name), " is not ", expected, ": ",
                     Quoted(member.text));
    }
  }
  return fields;
}

absl::Status CheckWholeKey(const Fields& fields) {
  if (!fields.asn) return Invalid("the AS number is missing");
  if (!fields.ski) return Invalid("the SKI is missing");
  if (!fields.spki) return Invalid("the public key is missing");
  return absl::OkStatus();
}

class RouterKeyVisitor final : public JsonVisitor {
 public:
  absl::StatusOr<Action> Visit(size_t depth, const JsonValue& value) override {
    if (depth == 0) {
      if (value.kind != Kind::kObject)
        return Invalid("the document is not an object");
      return Action::kEnter;
    }
    if (depth == 1) {
      // A validator that has no keys may leave their list out.
      const bool has_keys =
          IsNamed(value, {"bgpsec_keys", "routerKeys", "router-keys"});
      recognised |= has_keys || IsNamed(value, {"roas"});
      if (!has_keys || value.kind == Kind::kNull) return Action::kSkip;
      if (value.kind != Kind::kArray)
        return Invalid(Quoted(value.name), " is not a list");
      return Action::kEnter;
    }
    if (++records_ > kMaxRouterKeys) return TooManyRecords();
    if (value.kind == Kind::kObject) return Action::kCollect;
    Skip("it is not an object");
    return Action::kSkip;
  }

  bool Keeps(const JsonValue& member) const override {
    return IsNamed(member, {"asn", "ski"}) || IsPublicKey(member);
  }

  absl::Status Record(const std::vector<JsonValue>& members) override {
    const absl::StatusOr<Fields> fields = ParseFields(members);
    const absl::Status status =
        fields.ok() ? CheckWholeKey(*fields) : fields.status();
    if (status.ok()) {
      list.Add({*fields->asn, *fields->ski},
               ScreenedKey(*fields->ski, AsBytes(*fields->spki)));
    } else {
      Skip(std::string(status.message()));
    }
    return absl::OkStatus();
  }

  RouterKeyList list;
  bool recognised = false;

 private:
  void Skip(std::string_view fault) {
    list.skipped.Add(absl::StrCat("router key ", records_), fault);
  }

  size_t records_ = 0;
};

// Unknown members are refused, as RFC 8416 asks: a misspelt name would
// otherwise leave in force the keys that its filters were to remove.
class SlurmVisitor final : public JsonVisitor {
 public:
  absl::StatusOr<Action> Visit(size_t depth, const JsonValue& value) override {
    if (depth == 0) return Expect(value, Kind::kObject, Action::kEnter);
    if (depth == 3) {
      if (++records_ > kMaxRouterKeys) return TooManyRecords();
      return Expect(value, Kind::kObject, Action::kCollect);
    }
    if (IsNamed(value, {"comment"})) return Action::kSkip;
    if (!seen_.insert(absl::AsciiStrToLower(value.name)).second) {
      return Invalid(Quoted(value.name), " is given twice");
    }
    return depth == 1 ? VisitSection(value) : VisitList(value);
  }

  absl::Status Record(const std::vector<JsonValue>& members) override {
    ASSIGN_OR_RETURN(const Fields fields, ParseFields(members));
    if (fields.unknown != nullptr) return Unknown(*fields.unknown);
    return in_filters_ ? AddFilter(fields) : AddAssertion(fields);
  }

  bool has_version() const { return seen_.contains("slurmversion"); }

  Slurm slurm;

 private:
  static absl::Status Unknown(const JsonValue& value) {
    return Invalid("SLURM has no member ", Quoted(value.name), " here");
  }

  static absl::StatusOr<Action> Expect(const JsonValue& value, Kind kind,
                                       Action action) {
    if (value.kind == kind) return action;
    if (value.kind == Kind::kNull && !value.name.empty()) return Action::kSkip;
    return Invalid(kind == Kind::kObject ? "an object" : "a list", " is needed",
                   value.name.empty() ? "" : " for " + Quoted(value.name));
  }

  absl::StatusOr<Action> VisitSection(const JsonValue& value) {
    if (IsNamed(value, {"slurmVersion"})) {
      // Version 2 adds only ASPA.
      if (value.text == "1" || value.text == "2") return Action::kSkip;
      if (value.text.empty()) return Invalid("slurmVersion is not a number");
      return Invalid("slurmVersion is ", Quoted(value.text), ", not 1 or 2");
    }
    in_filters_ = IsNamed(value, {"validationOutputFilters"});
    if (!in_filters_ && !IsNamed(value, {"locallyAddedAssertions"})) {
      return Unknown(value);
    }
    return Expect(value, Kind::kObject, Action::kEnter);
  }

  absl::StatusOr<Action> VisitList(const JsonValue& value) const {
    const char* suffix = in_filters_ ? "Filters" : "Assertions";
    if (IsNamed(value, {absl::StrCat("bgpsec", suffix)})) {
      return Expect(value, Kind::kArray, Action::kEnter);
    }
    if (IsNamed(value, {absl::StrCat("prefix", suffix),
                        absl::StrCat("aspa", suffix)})) {
      return Expect(value, Kind::kArray, Action::kSkip);
    }
    return Unknown(value);
  }

  absl::Status AddFilter(const Fields& fields) {
    if (fields.spki) return Invalid("a filter cannot have a public key");
    if (!fields.asn && !fields.ski)
      return Invalid("a filter needs an asn or an SKI");
    slurm.filters.push_back({fields.asn, fields.ski});
    if (fields.short_ski) {
      slurm.assertions.skipped.Add(
          absl::StrCat("BGPsec filter ", slurm.filters.size()),
          "its SKI has fewer than 20 octets, so it matches no key");
    }
    return absl::OkStatus();
  }

  absl::Status AddAssertion(const Fields& fields) {
    RETURN_IF_ERROR(CheckWholeKey(fields));
    const ScreenedKey key(*fields.ski, AsBytes(*fields.spki));
    if (key.fault == ScreenedKey::kNoSpki)
      return Invalid(std::string(key.fault));
    slurm.assertions.Add({*fields.asn, *fields.ski}, key);
    return absl::OkStatus();
  }

  std::set<std::string> seen_;
  bool in_filters_ = false;
  size_t records_ = 0;
};

}  // namespace

absl::StatusOr<RouterKeyList> ReadRouterKeys(std::istream& in) {
  RouterKeyVisitor visitor;
  RETURN_IF_ERROR(ReadJson(in, visitor));
  if (!visitor.recognised) {
    return Invalid(
        "there is no \"bgpsec_keys\", \"routerKeys\", \"router-keys\" or "
        "\"roas\", so this is not the JSON of rpki-client, StayRTR, Routinator "
        "or FORT");
  }
  return std::move(visitor.list);
}

absl::StatusOr<Slurm> ReadSlurm(std::istream& in) {
  SlurmVisitor visitor;
  RETURN_IF_ERROR(ReadJson(in, visitor));
  if (!visitor.has_version()) return Invalid("slurmVersion is missing");
  return std::move(visitor.slurm);
}

}  // namespace siglane::bgpsec
