#include "crypto/key_file/curve_names.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "crypto/curves/served.h"

namespace siglane {

const Curve* CurveCalled(std::string_view name) {
  if (const Curve* exact = FindCurve(name)) return exact;
  std::string plain = absl::AsciiStrToLower(std::string(name));
  std::erase_if(plain, [](char c) { return c == '-' || c == '_'; });
  for (const std::string_view prefix : {"curve", "nist"}) {
    if (plain.starts_with(prefix)) plain.erase(0, prefix.size());
  }
  constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
      {"p256", "P-256"},      {"prime256v1", "P-256"}, {"secp256r1", "P-256"},
      {"p384", "P-384"},      {"secp384r1", "P-384"},  {"p521", "P-521"},
      {"secp521r1", "P-521"}, {"sm2", "SM2"},          {"sm2p256v1", "SM2"},
      {"x25519", "X25519"},   {"k163", "sect163k1"},   {"b163", "sect163r2"},
      {"k233", "sect233k1"},  {"b233", "sect233r1"}};
  for (const auto& [alias, own] : kAliases) {
    if (plain == alias) return FindCurve(own);
  }
  return plain.starts_with("sect") ? FindCurve(plain) : nullptr;
}

std::string CurveNames(bool signing) {
  std::string names;
  for (const Curve* curve : ServedCurves::kAll) {
    if (!signing || curve->signs()) absl::StrAppend(&names, curve->name, ", ");
  }
  return names + "or a binary curve from sect163k1 to sect233r1";
}

}  // namespace siglane
