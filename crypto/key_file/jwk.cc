// JSON Web Keys and sets of them (RFC 7517; RFC 7518, section 6.2; RFC 8037),
// and the lines that `siglane keys --json` writes.

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "base/json_outline.h"
#include "crypto/key_file/entry.h"
#include "crypto/key_file/text.h"

namespace siglane::key_file {
namespace {

using Kind = Entry::Kind;
using nlohmann::json;

constexpr std::string_view kSpace = " \t\r\n";

// Moves the value of each member "d" out of `text`, as the JSON parser leaves
// copies of what it reads in freed memory.
std::vector<SecretBytes> TakeScalars(SecretBytes& text) {
  const std::string_view view = View(text);
  std::vector<SecretBytes> scalars;
  for (size_t at = FindMarker(view, "\"d\""); at != std::string_view::npos;
       at = FindMarker(view, "\"d\"", at + 1)) {
    const size_t colon = view.find_first_not_of(kSpace, at + 3);
    if (colon == std::string_view::npos || view[colon] != ':') continue;
    const size_t quote = view.find_first_not_of(kSpace, colon + 1);
    if (quote == std::string_view::npos || view[quote] != '"') continue;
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
  // Azure Key Vault marks a key that lies in hardware.
  if (type != "EC" && type != "EC-HSM" && type != "OKP") {
    return std::move(entry).Refuse("in a JWK of the type " + Shown(type) +
                                   ", not EC or OKP");
  }
  const auto* known = std::ranges::find_if(
      ServedCurves::kAll, [&](const Curve* one) { return one->name == curve; });
  if (known == std::end(ServedCurves::kAll)) {
    return std::move(entry).Refuse("for the curve " + Shown(curve) +
                                   ", not P-256, P-384, P-521, SM2 or X25519");
  }
  entry.curve = *known;
  if (entry.kind == Kind::kPublic || key.contains("x") || key.contains("y")) {
    const bool has_y = entry.curve->signs();
    std::string point = has_y ? "\x04" : "";
    for (const char* name : {"x", "y"}) {
      std::optional<SecretBytes> number = DecodeBase64(Member(key, name));
      if (number && has_y) {
        number = FitToSize(View(*number), entry.curve->bytes());
      }
      if (!number) {
        return std::move(entry).Refuse(std::string("in a JWK whose \"") + name +
                                       "\" is missing or damaged");
      }
      point += View(*number);
      if (!has_y) break;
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

bool MayVerify(const json& key) {
  const auto operations = key.find("key_ops");
  return Member(key, "use") != "enc" && Member(key, "purpose") != "agreement" &&
         (operations == key.end() ||
          std::ranges::any_of(*operations, [](const json& operation) {
            return operation == "verify" || operation == "sign";
          }));
}

Entry ReadListedKey(const json& line) {
  std::vector<Entry> found = ReadBareKey(Member(line, "public_key"));
  if (found.size() == 1 && found[0].kind == Kind::kPublic) {
    return std::move(found[0]);
  }
  return Entry{.kind = Kind::kPublic}.Refuse(
      R"(in JSON whose "public_key" is damaged)");
}

// False if the object has no key.
bool AddKeys(const json& root, const std::vector<SecretBytes>& scalars,
             std::vector<Entry>& entries) {
  const auto add_to_set = [&entries](Entry entry, const json& key) {
    entry.in_set = true;
    entry.for_verifying = MayVerify(key);
    entries.push_back(std::move(entry));
  };
  const size_t before = entries.size();
  if (root.contains("kty")) {
    entries.push_back(ReadKey(root, scalars));
  } else if (root.contains("keys") && root["keys"].is_array()) {
    for (const json& key : root["keys"]) add_to_set(ReadKey(key, scalars), key);
  } else if (root.contains("key_id") && root.contains("public_key") &&
             !root.contains("signature")) {
    add_to_set(ReadListedKey(root), root);
  }
  return entries.size() > before;
}

}  // namespace

std::vector<Entry> ReadJwk(SecretBytes text) {
  size_t at = View(text).find_first_not_of(kSpace);
  if (at == std::string_view::npos || text[at] != '{') return {};
  const std::vector<SecretBytes> scalars = TakeScalars(text);

  std::vector<Entry> entries;
  while (at != std::string_view::npos) {
    const JsonOutline outline = OutlineJson(View(text).substr(at));
    if (outline.depth > kMaxObjectDepth) {
      return {{.problem = "JSON that is nested more than " +
                          std::to_string(kMaxObjectDepth) + " deep"}};
    }
    const json root =
        json::parse(View(text).substr(at, outline.size), nullptr, false);
    if (root.is_discarded()) {
      return {{.problem = "JSON that is cut short or damaged"}};
    }
    if (!AddKeys(root, scalars, entries)) {
      return {{.problem = "JSON with no key: expected a JWK, a set of them, or "
                          "what `siglane keys --json` writes"}};
    }
    at = View(text).find_first_not_of(kSpace, at + outline.size);
  }
  return entries;
}

}  // namespace siglane::key_file
