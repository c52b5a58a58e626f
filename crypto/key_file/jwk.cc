// JSON Web Keys and sets of them (RFC 7517; RFC 7518, section 6.2; RFC 8037).

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "crypto/key_file/entry.h"
#include "crypto/key_file/text.h"

namespace siglane::key_file {
namespace {

using Kind = Entry::Kind;
using nlohmann::json;

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kSpace = " \t\r\n";

// Moves the value of each member "d" out of `text`, as the JSON parser leaves
// copies of what it reads in freed memory.
std::vector<SecretBytes> TakeScalars(SecretBytes& text) {
  const std::string_view view = View(text);
  std::vector<SecretBytes> scalars;
  for (size_t at = FindMarker(view, "\"d\""); at != kNone;
       at = FindMarker(view, "\"d\"", at + 1)) {
    const size_t colon = view.find_first_not_of(kSpace, at + 3);
    if (colon == kNone || view[colon] != ':') continue;
    const size_t quote = view.find_first_not_of(kSpace, colon + 1);
    if (quote == kNone || view[quote] != '"') continue;
    const auto first = text.begin() + quote + 1;
    const auto last =
        text.begin() + std::min(FindMarker(view, "\"", quote + 1), view.size());
    scalars.emplace_back(first, last);
    std::fill(first, last, ' ');
  }
  return scalars;
}

std::string Member(const json& key, const char* name) {
  const auto member = key.find(name);
  return member != key.end() && member->is_string() ? member->get<std::string>()
                                                    : "";
}

std::string Shown(const std::string& name) {
  return '"' + absl::CHexEscape(name.substr(0, 16)) + '"';
}

Entry ReadKey(const json& key, const std::vector<SecretBytes>& scalars) {
  Entry entry{.kind = key.contains("d") ? Kind::kPrivate : Kind::kPublic};
  const std::string type = Member(key, "kty");
  const std::string curve = Member(key, "crv");
  if (type != "EC" && type != "OKP") {
    return std::move(entry).Refuse("in a JWK of the type " + Shown(type) +
                                   ", not EC or OKP");
  }
  if (curve != "P-256" && curve != "X25519") {
    return std::move(entry).Refuse("for the curve " + Shown(curve) +
                                   kNeitherCurve);
  }
  if (curve == "X25519") entry.curve = Curve::kX25519;
  if (entry.kind == Kind::kPublic || key.contains("x") || key.contains("y")) {
    const bool p256 = entry.curve == Curve::kP256;
    std::string point = p256 ? "\x04" : "";
    for (const char* name : {"x", "y"}) {
      std::optional<SecretBytes> number = DecodeBase64(Member(key, name));
      if (number && p256) number = FitTo32Bytes(View(*number));
      if (!number) {
        return std::move(entry).Refuse(std::string("in a JWK whose \"") + name +
                                       "\" is missing or damaged");
      }
      point += View(*number);
      if (!p256) break;
    }
    entry.AddPoint(point);
  }
  if (entry.kind == Kind::kPrivate) {
    const std::optional<SecretBytes> scalar =
        scalars.size() == 1 ? DecodeBase64(View(Squeeze(View(scalars[0]))))
                            : std::nullopt;
    if (!scalar)
      return std::move(entry).Refuse("in a JWK whose \"d\" is damaged");
    entry.SetScalar(View(*scalar));
  }
  return entry;
}

}  // namespace

std::vector<Entry> ReadJwk(SecretBytes text) {
  const size_t first = View(text).find_first_not_of(kSpace);
  if (first == kNone || text[first] != '{') return {};
  const std::vector<SecretBytes> scalars = TakeScalars(text);
  const json root = json::parse(View(text), nullptr, false);

  std::vector<Entry> entries;
  if (root.contains("kty")) {
    entries.push_back(ReadKey(root, scalars));
  } else if (root.contains("keys") && root["keys"].is_array()) {
    for (const json& key : root["keys"])
      entries.push_back(ReadKey(key, scalars));
  }
  if (entries.empty()) {
    entries.push_back(
        {.problem = root.is_discarded()
                        ? "JSON that is cut short or damaged"
                        : "JSON that is not a JWK: it has no \"kty\""});
  }
  return entries;
}

}  // namespace siglane::key_file
