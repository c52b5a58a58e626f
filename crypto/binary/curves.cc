#include "crypto/binary/curves.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "crypto/binary/parameters.h"
#include "crypto/binary/validation.h"
#include "crypto/der.h"

namespace siglane {
namespace binary {
namespace {

// The DER of id-ecPublicKey, which comes before a key's parameters.
constexpr std::string_view kKeyType = "\x06\x07\x2a\x86\x48\xce\x3d\x02\x01";

// What users call the other curves that are built in, as results of Folded.
constexpr std::string_view kReservedNames[] = {
    "p256", "prime256v1", "secp256r1", "p384", "secp384r1", "p521", "secp521r1",
    "sm2",  "x25519",     "k163",      "b163", "k233",      "b233", "binary"};

// A generic curve with the text that it points to.
struct Definition {
  Curve curve;
  std::string name;
  std::string algorithm;
};

// An entry is written once, before the count that shows it.
constinit std::mutex defining;
constinit const Curve* generic_curves[kMaxGenericCurves] = {};
constinit std::atomic<size_t> generic_count = 0;

std::string Folded(std::string_view name) {
  std::string folded;
  for (const char c : name) {
    if (absl::ascii_isalnum(c)) folded += absl::ascii_tolower(c);
  }
  return folded;
}

absl::Status CheckName(std::string_view name) {
  if (name.empty() || name.size() > kMaxCurveNameSize ||
      !absl::ascii_isalnum(name[0]) || !std::ranges::all_of(name, [](char c) {
        return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
      })) {
    return absl::InvalidArgumentError(
        absl::StrCat("a curve's name has 1 to ", kMaxCurveNameSize,
                     " letters, digits, '-', '_' or '.', and begins with a "
                     "letter or a digit"));
  }
  const std::string folded = Folded(name);
  if (std::ranges::count(kReservedNames, folded) > 0 ||
      std::ranges::count(NamedBinaryCurves(), folded, &Curve::name) > 0) {
    return absl::InvalidArgumentError("the name is that of a built-in curve");
  }
  return absl::OkStatus();
}

std::string AlgorithmOf(ByteView ec_parameters) {
  uint8_t header[4];
  uint8_t* end = der::PutHeader(der::kSequence,
                                kKeyType.size() + ec_parameters.size(), header);
  return std::string(header, end)
      .append(kKeyType)
      .append(AsChars(ec_parameters));
}

}  // namespace
}  // namespace binary

absl::Span<const Curve* const> GenericBinaryCurves() {
  return {binary::generic_curves, binary::generic_count.load()};
}

absl::StatusOr<const Curve*> DefineBinaryCurve(std::string_view name,
                                               ByteView ec_parameters) {
  RETURN_IF_ERROR(binary::CheckName(name));
  ASSIGN_OR_RETURN(const binary::Parameters parameters,
                   binary::ReadParameters(ec_parameters));
  ASSIGN_OR_RETURN(const Curve checked, binary::Validate(parameters));

  const std::lock_guard lock(binary::defining);
  for (const Curve* known : GenericBinaryCurves()) {
    const bool same = parameters.Describe(*known);
    if (same && name == known->name) return known;
    if (same || name == known->name) {
      return absl::InvalidArgumentError(
          same ? absl::StrCat("the curve is already defined, as ", known->name)
               : "the name is already that of another curve");
    }
  }
  const size_t slot = binary::generic_count;
  if (slot == kMaxGenericCurves) {
    return absl::InvalidArgumentError(absl::StrCat(
        "there can be at most ", kMaxGenericCurves, " generic curves"));
  }
  auto* added = new binary::Definition{checked, std::string(name),
                                       binary::AlgorithmOf(ec_parameters)};
  added->curve.name = added->curve.label = added->name.c_str();
  added->curve.algorithm = added->algorithm;
  binary::generic_curves[slot] = &added->curve;
  binary::generic_count = slot + 1;
  return &added->curve;
}

const Curve* FindBinaryCurve(ByteView ec_parameters) {
  for (const Curve* curve : NamedBinaryCurves()) {
    if (curve->algorithm.substr(2 + binary::kKeyType.size()) ==
        AsChars(ec_parameters)) {
      return curve;
    }
  }
  const auto parameters = binary::ReadParameters(ec_parameters);
  if (!parameters.ok()) return nullptr;
  for (const auto curves : {GenericBinaryCurves(), NamedBinaryCurves()}) {
    for (const Curve* curve : curves) {
      if (parameters->Describe(*curve)) return curve;
    }
  }
  return nullptr;
}

}  // namespace siglane
