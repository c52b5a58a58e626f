#include "crypto/key_file/entry.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "crypto/key_file/text.h"

namespace siglane::key_file {
namespace {

std::string WrongSize(const Curve& curve) {
  return absl::StrCat(" for ", curve.name, " that does not have ",
                      curve.bytes(), " bytes");
}

std::vector<Entry> Only(Entry entry) {
  std::vector<Entry> entries;
  entries.push_back(std::move(entry));
  return entries;
}

std::vector<Entry> Other(const char* what) { return Only({.problem = what}); }

std::vector<Entry> ReadBinary(std::string_view bytes) {
  for (const Curve* curve : ServedCurves::kAll) {
    if (!curve->signs()) continue;
    const size_t whole = curve->point_bytes();
    // The point and then the scalar. A larger curve's point may be as long.
    if (bytes.size() == whole + curve->bytes() &&
        PublicKey::Parse(*curve, AsBytes(bytes.substr(0, whole)))) {
      return Other(
          "a private key in the raw form of X9.63, which is not read; export "
          "it as PEM or DER");
    }
    if ((bytes.size() == whole && bytes[0] == 4) ||
        (bytes.size() == 1 + curve->bytes() && (bytes[0] & ~1) == 2)) {
      Entry entry{.kind = Entry::Kind::kPublic, .curve = curve};
      entry.AddPoint(bytes);
      return Only(std::move(entry));
    }
  }
  return ReadDer(bytes);
}

bool MentionsAJwk(const SecretBytes& text) {
  return FindMarker(View(text), "\"kty\"") != std::string_view::npos;
}

std::vector<Entry> ReadPemOrJson(const SecretBytes& text) {
  std::vector<Entry> entries = ReadPem(View(text));
  return entries.empty() ? ReadJwk(text) : std::move(entries);
}

// As a Kubernetes Secret holds a file.
std::vector<Entry> ReadWrappedInBase64(std::string_view squeezed) {
  const std::optional<SecretBytes> bytes = DecodeBase64(squeezed);
  if (!bytes) return {};
  const SecretBytes text = ToUtf8<SecretBytes>(View(*bytes));
  // One in 256 of all other data begins as JSON does.
  return MentionsAJwk(text) ? ReadPemOrJson(text) : ReadPem(View(text));
}

bool IsOpenSshPublicKey(std::string_view text) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"ssh-", "ecdsa-sha2-", "sk-",
                                              "----BEGINSSH2"},
      [&](std::string_view start) { return text.starts_with(start); });
}

}  // namespace

std::string Entry::Noun() const {
  constexpr const char* kNouns[] = {"a private key", "a public key",
                                    "a certificate or request",
                                    "a bare 32-byte number", "an object"};
  return kNouns[static_cast<int>(kind)];
}

Entry Entry::Refuse(std::string_view what) && {
  problem = Noun() + " " + std::string(what);
  return std::move(*this);
}

void Entry::SetScalar(std::string_view bytes) {
  if (!curve->signs()) {
    scalar.assign(bytes.begin(), bytes.end());
    if (bytes.size() != curve->bytes()) problem = Noun() + WrongSize(*curve);
  } else {
    // One that is too long is refused as 0 is.
    scalar =
        FitToSize(bytes, curve->bytes()).value_or(SecretBytes(curve->bytes()));
  }
}

void Entry::AddPoint(std::string_view bytes) {
  std::string point(bytes);
  // X9.62's hybrid form gives y, and its parity again in the first byte.
  if (curve->signs() && point.size() == curve->point_bytes() &&
      point[0] == (6 | (point.back() & 1))) {
    point[0] = 4;
  }
  std::optional<PublicKey> key = PublicKey::Parse(*curve, AsBytes(point));
  // Parse would also take a whole SubjectPublicKeyInfo.
  if (key && (point.size() == curve->point_bytes() ||
              point.size() == 1 + curve->bytes())) {
    points.push_back(*std::move(key));
  } else if (!curve->signs()) {
    problem = Noun() + WrongSize(*curve);
  } else if (kind == Kind::kPrivate) {
    problem = kHalvesDiffer;
  } else {
    problem = Noun() + " whose point is not on " + curve->name;
  }
}

std::string CurveNames(bool signing) {
  std::string names;
  for (const Curve* curve : ServedCurves::kAll) {
    if (signing && !curve->signs()) continue;
    absl::StrAppend(&names, names.empty() ? "" : " or ", curve->name);
  }
  return names;
}

std::vector<Entry> ReadBareKey(std::string_view squeezed) {
  std::optional<SecretBytes> bytes = DecodeHex(squeezed);
  const bool marked = bytes || squeezed.ends_with('=');
  // x and y without the leading 04. Other data is not on the curve.
  for (const Curve* curve : ServedCurves::kAll) {
    if (bytes && curve->signs() && bytes->size() == 2 * curve->bytes()) {
      bytes->insert(bytes->begin(), 4);
    }
  }
  if (!bytes) bytes = DecodeBase64(squeezed);
  if (!bytes) return {};
  // Without the padding, any 43 letters would pass for a key.
  if (bytes->size() == kX25519.bytes() && marked) {
    return Only({.kind = Entry::Kind::kBare,
                 .curve = &kX25519,
                 .scalar = *std::move(bytes)});
  }
  return ReadBinary(View(*bytes));
}

std::vector<Entry> ReadEntries(std::string_view content) {
  std::vector<Entry> entries = ReadBinary(content);
  if (!entries.empty()) return entries;

  const SecretBytes text = ToUtf8<SecretBytes>(content);
  entries = ReadPemOrJson(text);
  if (!entries.empty()) return entries;

  const SecretBytes squeezed = Squeeze(View(text));
  entries = ReadBareKey(View(squeezed));
  if (entries.empty()) entries = ReadWrappedInBase64(View(squeezed));
  if (!entries.empty()) return entries;

  if (View(text).find_first_not_of(" \t\r\n") == std::string_view::npos) {
    return Other("nothing: it is empty");
  }
  if (IsOpenSshPublicKey(View(squeezed))) {
    return Other(
        "an OpenSSH public key; convert it with `ssh-keygen -e -m PKCS8`");
  }
  if (MentionsAJwk(text)) {
    return Other("a JWK within other text; keep the JSON object alone");
  }
  if (content[0] == 0x30 && content.find('\x06') != std::string_view::npos) {
    return Other("DER that is cut short, damaged or not a key");
  }
  return Other("no key: expected PEM, DER, a JWK or a point in hex");
}

absl::StatusOr<Entry> ChooseEntry(std::vector<Entry> entries) {
  const auto passed_over = [](const Entry& entry) {
    return entry.in_set && entry.kind != Entry::Kind::kPrivate &&
           !entry.problem.empty();
  };
  if (!std::ranges::all_of(entries, passed_over)) {
    std::erase_if(entries, passed_over);
  }
  Entry& best = *std::ranges::min_element(entries, {}, &Entry::kind);
  const auto rivals = std::ranges::count_if(entries, [&](const Entry& entry) {
    return entry.kind == best.kind &&
           (best.kind == Entry::Kind::kPrivate ||
            (best.kind == Entry::Kind::kPublic && entry.points != best.points));
  });
  if (best.kind == Entry::Kind::kPrivate && rivals > 1) {
    return Holds(absl::StrCat(rivals, " private keys; keep one in each file"));
  }
  if (best.kind == Entry::Kind::kPublic && rivals > 0) {
    return Holds("several public keys; keep one in each file");
  }
  if (!best.problem.empty()) return Holds(best.problem);
  return std::move(best);
}

std::vector<PublicKey> VerifiersInSet(const std::vector<Entry>& entries) {
  std::vector<PublicKey> verifiers;
  for (const Entry& entry : entries) {
    if (entry.kind == Entry::Kind::kPrivate) return {};
    if (entry.in_set && entry.for_verifying && entry.problem.empty() &&
        entry.curve->signs()) {
      verifiers.push_back(entry.points.front());
    }
  }
  return verifiers;
}

}  // namespace siglane::key_file
