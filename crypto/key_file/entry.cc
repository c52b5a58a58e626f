#include "crypto/key_file/entry.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "crypto/key_file/text.h"
#include "crypto/public_key.h"

namespace siglane::key_file {
namespace {

constexpr char kWrongX25519Size[] = " for X25519 that does not have 32 bytes";

std::vector<Entry> Only(Entry entry) {
  std::vector<Entry> entries;
  entries.push_back(std::move(entry));
  return entries;
}

std::vector<Entry> Other(const char* what) { return Only({.problem = what}); }

std::vector<Entry> ReadBinary(std::string_view bytes) {
  const bool is_point = (bytes.size() == 65 && bytes[0] == 4) ||
                        (bytes.size() == 33 && (bytes[0] & ~1) == 2);
  if (!is_point) return ReadDer(bytes);
  Entry entry{.kind = Entry::Kind::kPublic};
  entry.AddPoint(bytes);
  return Only(std::move(entry));
}

// A point or DER, in hex or in base64 with no PEM lines around it.
std::vector<Entry> ReadBareText(std::string_view squeezed) {
  std::optional<SecretBytes> bytes = DecodeHex(squeezed);
  const bool marked = bytes || squeezed.ends_with('=');
  // x and y without the leading 04. Other data is not on the curve.
  if (bytes && bytes->size() == 64) bytes->insert(bytes->begin(), 4);
  if (!bytes) bytes = DecodeBase64(squeezed);
  if (!bytes) return {};
  // Without the padding, any 43 letters would pass for a key.
  if (bytes->size() == 32 && marked) {
    return Only({.kind = Entry::Kind::kBare,
                 .curve = Curve::kX25519,
                 .scalar = *std::move(bytes)});
  }
  return ReadBinary(View(*bytes));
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
  if (curve == Curve::kX25519) {
    scalar.assign(bytes.begin(), bytes.end());
    if (bytes.size() != 32) problem = Noun() + kWrongX25519Size;
  } else if (std::optional<SecretBytes> fitted = FitTo32Bytes(bytes)) {
    scalar = *std::move(fitted);
  } else {
    problem = kScalarOutOfRange;
  }
}

void Entry::AddPoint(std::string_view bytes) {
  std::string point(bytes);
  if (curve == Curve::kX25519) {
    if (point.size() != 32) problem = Noun() + kWrongX25519Size;
    points.push_back(std::move(point));
    return;
  }
  // X9.62's hybrid form gives y, and its parity again in the first byte.
  if (point.size() == 65 && point[0] == (6 | (point[64] & 1))) point[0] = 4;
  const std::optional<PublicKey> key =
      point.size() <= 65 ? PublicKey::Parse(AsBytes(point)) : std::nullopt;
  if (key) {
    points.emplace_back(AsChars(key->Point()));
  } else if (kind == Kind::kPrivate) {
    problem = kHalvesDiffer;
  } else {
    problem = Noun() + " whose point is not on P-256";
  }
}

std::vector<Entry> ReadEntries(std::string_view content) {
  std::vector<Entry> entries = ReadBinary(content);
  if (!entries.empty()) return entries;

  const SecretBytes text = ToUtf8(content);
  const SecretBytes squeezed = Squeeze(View(text));
  entries = ReadPem(View(squeezed));
  if (entries.empty()) entries = ReadJwk(text);
  if (entries.empty()) entries = ReadBareText(View(squeezed));
  if (!entries.empty()) return entries;

  if (squeezed.empty()) return Other("nothing: it is empty");
  if (IsOpenSshPublicKey(View(squeezed))) {
    return Other(
        "an OpenSSH public key; convert it with `ssh-keygen -e -m PKCS8`");
  }
  if (content[0] == 0x30 && content.find('\x06') != std::string_view::npos) {
    return Other("DER that is cut short, damaged or not a key");
  }
  return Other("no key: expected PEM, DER, a JWK or a point in hex");
}

absl::StatusOr<Entry> ChooseEntry(std::vector<Entry> entries) {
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

}  // namespace siglane::key_file
