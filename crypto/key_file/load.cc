#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/status_macros.h"
#include "crypto/binary/curves.h"
#include "crypto/key_file.h"
#include "crypto/key_file/curve_names.h"
#include "crypto/key_file/entry.h"
#include "crypto/key_file/parameters.h"
#include "crypto/key_file/passphrase.h"
#include "crypto/secret/secret_memory.h"

namespace siglane {
namespace {

using key_file::Entry;
using key_file::Holds;

struct Need {
  bool signing = false;
  // That of a bare point. A key that signs may be on no other.
  const Curve* curve = nullptr;
  OnUndefinedCurve define;
};

std::vector<Entry> EntriesIn(std::string_view content, const Need& need) {
  std::vector<Entry> entries = key_file::ReadEntries(content, need.curve);
  const auto undefined = [](const Entry& entry) {
    return entry.problem.ends_with(key_file::kUndefinedCurve);
  };
  if (need.define && std::ranges::any_of(entries, undefined) && need.define()) {
    return key_file::ReadEntries(content, need.curve);
  }
  return entries;
}

absl::Status RefuseBare(const Entry& entry) {
  return Holds(entry.Noun() + ", which does not say what key it is");
}

// The file's one key, decrypted.
absl::StatusOr<Entry> OpenEntry(std::vector<Entry> entries, const Need& need,
                                const std::filesystem::path& passphrase_file) {
  ASSIGN_OR_RETURN(Entry entry, key_file::ChooseEntry(std::move(entries)));
  if (!entry.ciphertext.empty()) {
    ASSIGN_OR_RETURN(entry, key_file::Decrypt(entry, passphrase_file));
  }
  if (!need.signing) return entry;
  if (entry.curve->signs()) {
    if (need.curve == nullptr || need.curve == entry.curve) return entry;
    return Holds(entry.Noun() + " for the curve " + entry.curve->name +
                 ", not " + need.curve->name);
  }
  if (entry.kind == Entry::Kind::kBare) return RefuseBare(entry);
  return Holds(entry.Noun() + " for " + entry.curve->name +
               ", which is only for key agreement; signatures need " +
               (need.curve != nullptr ? need.curve->name
                                      : CurveNames(/*signing=*/true)));
}

absl::StatusOr<PrivateKey> ToPrivateKey(const absl::StatusOr<Entry>& entry,
                                        const Backend& backend) {
  RETURN_IF_ERROR(entry.status());
  if (entry->kind == Entry::Kind::kBare) return RefuseBare(*entry);
  if (entry->kind != Entry::Kind::kPrivate) {
    return Holds(entry->Noun() + ", where a private key is needed");
  }
  absl::StatusOr<PrivateKey> key = PrivateKey::FromBytes(
      *entry->curve, AsBytes(key_file::View(entry->scalar)), backend);
  if (absl::IsInvalidArgument(key.status())) {
    return Holds(std::string(key.status().message()));
  }
  for (const PublicKey& stated : entry->points) {
    if (key.ok() && stated != key->public_key()) {
      return Holds(key_file::kHalvesDiffer);
    }
  }
  return key;
}

PublicKey StatedPublicKey(const Entry& entry) {
  if (entry.kind != Entry::Kind::kBare) return entry.points.front();
  return PublicKey::Parse(*entry.curve, AsBytes(key_file::View(entry.scalar)))
      .value();
}

absl::StatusOr<PublicKey> ToPublicKey(const absl::StatusOr<Entry>& entry,
                                      const Backend& backend) {
  RETURN_IF_ERROR(entry.status());
  if (entry->kind != Entry::Kind::kPrivate) return StatedPublicKey(*entry);
  ASSIGN_OR_RETURN(const PrivateKey key, ToPrivateKey(entry, backend));
  return key.public_key();
}

// Gives the file's entries to `convert`, and names the file in any error.
template <class Convert>
auto LoadWith(const std::filesystem::path& file, const Need& need,
              const Convert& convert)
    -> decltype(convert(std::vector<Entry>())) {
  const SecretScope scope;
  const auto content = key_file::ReadSecretFile(file);
  if (!content.ok()) return key_file::InFile(file, content.status());
  auto result = convert(EntriesIn(key_file::View(*content), need));
  if (!result.ok()) return key_file::InFile(file, result.status());
  return result;
}

// For a file that must hold one key.
auto LoadOne(const auto& convert, const Need& need,
             const std::filesystem::path& file,
             const std::filesystem::path& passphrase_file,
             const Backend& backend) {
  return LoadWith(file, need, [&](std::vector<Entry> entries) {
    return convert(OpenEntry(std::move(entries), need, passphrase_file),
                   backend);
  });
}

absl::StatusOr<PublicKey> ParseOne(ByteView content, const Need& need) {
  if (content.size() > key_file::kMaxFileSize) return key_file::TooLarge();
  ASSIGN_OR_RETURN(Entry entry,
                   key_file::ChooseEntry(EntriesIn(AsChars(content), need)));
  if (entry.kind == Entry::Kind::kPrivate) {
    return Holds("a private key, where a public key is needed");
  }
  ASSIGN_OR_RETURN(entry, OpenEntry({std::move(entry)}, need, {}));
  return StatedPublicKey(entry);
}

// Those that stand alone, or else those of the file's key.
absl::StatusOr<std::string> ParametersIn(std::vector<Entry> entries) {
  for (const bool alone : {true, false}) {
    std::set<std::string> found;
    for (const Entry& entry : entries) {
      if (entry.parameters.empty()) continue;
      if (alone == (entry.kind == Entry::Kind::kOther))
        found.insert(entry.parameters);
    }
    if (found.size() == 1) return *found.begin();
    if (found.size() > 1) {
      return Holds("the parameters of several curves; keep one in each file");
    }
  }
  const Entry& first = entries.front();
  const bool broken =
      first.kind == Entry::Kind::kOther && !first.problem.starts_with("no key");
  return Holds((broken ? first.problem : "no curve parameters") +
               "; expected what `openssl ecparam -param_enc explicit` writes");
}

}  // namespace

absl::StatusOr<PrivateKey> LoadPrivateKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend) {
  return LoadOne(ToPrivateKey, {.signing = true}, file, passphrase_file,
                 backend);
}

absl::StatusOr<PrivateKey> LoadAnyPrivateKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend) {
  return LoadOne(ToPrivateKey, {}, file, passphrase_file, backend);
}

absl::StatusOr<std::vector<PublicKey>> LoadPublicKeys(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend,
    const Curve* curve, const OnUndefinedCurve& define) {
  using Keys = std::vector<PublicKey>;
  const Need need = {.signing = true, .curve = curve, .define = define};
  return LoadWith(
      file, need, [&](std::vector<Entry> all) -> absl::StatusOr<Keys> {
        Keys keys = key_file::VerifiersInSet(all);
        const bool is_set = keys.size() > 1;
        std::erase_if(keys, [curve](const PublicKey& key) {
          return curve != nullptr && key.curve() != *curve;
        });
        if (!keys.empty()) return keys;
        if (is_set)
          return Holds(std::string("no key for the curve ") + curve->name);
        ASSIGN_OR_RETURN(
            const PublicKey key,
            ToPublicKey(OpenEntry(std::move(all), need, passphrase_file),
                        backend));
        return Keys{key};
      });
}

absl::StatusOr<PublicKey> LoadAnyPublicKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend) {
  return LoadOne(ToPublicKey, {}, file, passphrase_file, backend);
}

absl::StatusOr<PublicKey> ParsePublicKey(ByteView content, const Curve* curve,
                                         const OnUndefinedCurve& define) {
  return ParseOne(content, {.signing = true, .curve = curve, .define = define});
}

absl::StatusOr<PublicKey> ParseAnyPublicKey(ByteView content,
                                            const Curve* likely,
                                            const OnUndefinedCurve& define) {
  return ParseOne(content, {.curve = likely, .define = define});
}

absl::StatusOr<const Curve*> LoadGenericCurve(std::string_view definition) {
  const size_t equals = definition.find('=');
  if (equals == definition.npos || equals == 0 ||
      equals + 1 == definition.size()) {
    return Invalid("expected NAME=FILE, not \"", EscapeControls(definition),
                   "\"");
  }
  const std::string name(definition.substr(0, equals));
  const std::filesystem::path file = definition.substr(equals + 1);
  const Curve* const called = CurveCalled(name);
  if (called != nullptr &&
      std::ranges::count(GenericBinaryCurves(), called) == 0) {
    return Invalid("the name \"", EscapeControls(name), "\" is taken");
  }
  ASSIGN_OR_RETURN(const std::string der, LoadWith(file, {}, ParametersIn));
  absl::StatusOr<const Curve*> curve = DefineBinaryCurve(name, AsBytes(der));
  return curve.ok() ? curve : key_file::InFile(file, curve.status());
}

absl::StatusOr<const Curve*> ParseGenericCurve(std::string_view name,
                                               ByteView content) {
  ASSIGN_OR_RETURN(const std::string der,
                   ParametersIn(key_file::ReadEntries(AsChars(content))));
  return DefineBinaryCurve(name, AsBytes(der));
}

bool IsOfAnUndefinedCurve(const absl::Status& status) {
  return absl::EndsWith(status.message(), key_file::kUndefinedCurve);
}

}  // namespace siglane
