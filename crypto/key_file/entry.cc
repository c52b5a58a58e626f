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

// The curves that a bare point may be on, the likeliest first.
std::vector<const Curve*> CurvesOfAPoint(const Curve* stated) {
  std::vector<const Curve*> curves = KnownCurves();
  if (stated != nullptr) curves.insert(curves.begin(), stated);
  std::erase_if(curves, [](const Curve* curve) { return !curve->signs(); });
  return curves;
}

// A whole point shows its curve by lying on it. Half of all compressed points
// lie on any curve of their size, so there the size has to do.
std::vector<Entry> ReadPoint(std::string_view bytes, const Curve* stated) {
  if (bytes.empty() || bytes[0] < 2 || bytes[0] > 4) return {};
  const bool whole = bytes[0] == 4;
  std::vector<Entry> refused;
  for (const Curve* curve : CurvesOfAPoint(stated)) {
    if (bytes.size() != (whole ? curve->point_bytes() : 1 + curve->bytes())) {
      continue;
    }
    Entry entry{.kind = Entry::Kind::kPublic, .curve = curve};
    if (!whole && curve != stated && curve->form == Curve::Form::kBinary) {
      return Only(std::move(entry).Refuse(
          "as a compressed point, which does not say its curve; give --curve"));
    }
    entry.AddPoint(bytes);
    if (!whole || entry.problem.empty()) return Only(std::move(entry));
    if (refused.empty()) refused = Only(std::move(entry));
  }
  return refused;
}

std::vector<Entry> ReadBinary(std::string_view bytes, const Curve* stated) {
  for (const Curve* curve : ServedCurves::kAll) {
    const size_t whole = curve->point_bytes();
    // The point and then the scalar. A larger curve's point may be as long.
    if (curve->signs() && bytes.size() == whole + curve->bytes() &&
        PublicKey::Parse(*curve, AsBytes(bytes.substr(0, whole)))) {
      return Other(
          "a private key in the raw form of X9.63, which is not read; export "
          "it as PEM or DER");
    }
  }
  std::vector<Entry> entries = ReadPoint(bytes, stated);
  return entries.empty() ? ReadDer(bytes) : std::move(entries);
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
    const size_t size = curve->scalar_bytes();
    scalar = FitToSize(bytes, size).value_or(SecretBytes(size));
  }
}

void Entry::AddPoint(std::string_view bytes) {
  std::string point(bytes);
  // X9.62's hybrid form gives y, and again the bit that compresses it.
  if (curve->signs() && point.size() == curve->point_bytes() &&
      (point[0] | 1) == 7) {
    point[0] -= 4;
    const std::optional<PublicKey> compressed =
        PublicKey::Parse(*curve, AsBytes(point).first(1 + curve->bytes()));
    point[0] = 4;
    if (compressed != PublicKey::Parse(*curve, AsBytes(point))) point.clear();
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
    problem = Noun() + " whose point is not on " + curve->name +
              (curve->cofactor == 1 ? "" : ", or not in its subgroup");
  }
}

std::vector<Entry> ReadBareKey(std::string_view squeezed, const Curve* stated) {
  std::optional<SecretBytes> bytes = DecodeHex(squeezed);
  const bool hex = bytes.has_value();
  if (!hex) bytes = DecodeBase64(squeezed);
  if (!bytes) return {};
  // Without the padding, any 43 letters would pass for a key.
  if (bytes->size() == kX25519.bytes() && (hex || squeezed.ends_with('=')) &&
      (stated == nullptr || 1 + stated->bytes() != bytes->size())) {
    return Only({.kind = Entry::Kind::kBare,
                 .curve = &kX25519,
                 .scalar = *std::move(bytes)});
  }
  std::vector<Entry> entries = ReadBinary(View(*bytes), stated);
  if (!entries.empty() || !hex) return entries;
  // x and y without the leading 04. Other data is not on the curve.
  bytes->insert(bytes->begin(), 4);
  entries = ReadPoint(View(*bytes), stated);
  // As there are many, a binary curve's size says too little.
  std::erase_if(entries, [](const Entry& entry) {
    return entry.points.empty() && entry.curve->form == Curve::Form::kBinary;
  });
  return entries;
}

std::vector<Entry> ReadEntries(std::string_view content, const Curve* stated) {
  std::vector<Entry> entries = ReadBinary(content, stated);
  if (!entries.empty()) return entries;

  const SecretBytes text = ToUtf8<SecretBytes>(content);
  entries = ReadPemOrJson(text);
  if (!entries.empty()) return entries;

  const SecretBytes squeezed = Squeeze(View(text));
  entries = ReadBareKey(View(squeezed), stated);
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
