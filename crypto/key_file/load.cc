#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "crypto/key_file.h"
#include "crypto/key_file/entry.h"
#include "crypto/key_file/passphrase.h"
#include "crypto/secret/secret_memory.h"

namespace siglane {
namespace {

using key_file::Entry;
using key_file::Holds;

enum class Need { kAnyCurve, kSigning };

absl::Status RefuseBare(const Entry& entry) {
  return Holds(entry.Noun() + ", which does not say what key it is");
}

// The file's one key, decrypted.
absl::StatusOr<Entry> OpenEntry(std::vector<Entry> entries, Need need,
                                const std::filesystem::path& passphrase_file) {
  ASSIGN_OR_RETURN(Entry entry, key_file::ChooseEntry(std::move(entries)));
  if (!entry.ciphertext.empty()) {
    ASSIGN_OR_RETURN(entry, key_file::Decrypt(entry, passphrase_file));
  }
  if (need == Need::kAnyCurve || entry.curve->signs()) return entry;
  if (entry.kind == Entry::Kind::kBare) return RefuseBare(entry);
  return Holds(entry.Noun() + " for " + entry.curve->name +
               ", which is only for key agreement; signatures need " +
               key_file::CurveNames(/*signing=*/true));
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
auto LoadWith(const std::filesystem::path& file, const Convert& convert)
    -> decltype(convert(std::vector<Entry>())) {
  const SecretScope scope;
  const auto content = key_file::ReadSecretFile(file);
  if (!content.ok()) return key_file::InFile(file, content.status());
  auto result = convert(key_file::ReadEntries(key_file::View(*content)));
  if (!result.ok()) return key_file::InFile(file, result.status());
  return result;
}

// For a file that must hold one key.
auto LoadOne(const auto& convert, Need need, const std::filesystem::path& file,
             const std::filesystem::path& passphrase_file,
             const Backend& backend) {
  return LoadWith(file, [&](std::vector<Entry> entries) {
    return convert(OpenEntry(std::move(entries), need, passphrase_file),
                   backend);
  });
}

absl::StatusOr<PublicKey> ParseOne(ByteView content, Need need) {
  if (content.size() > key_file::kMaxFileSize) return key_file::TooLarge();
  ASSIGN_OR_RETURN(Entry entry, key_file::ChooseEntry(
                                    key_file::ReadEntries(AsChars(content))));
  if (entry.kind == Entry::Kind::kPrivate) {
    return Holds("a private key, where a public key is needed");
  }
  ASSIGN_OR_RETURN(entry, OpenEntry({std::move(entry)}, need, {}));
  return StatedPublicKey(entry);
}

}  // namespace

absl::StatusOr<PrivateKey> LoadPrivateKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend) {
  return LoadOne(ToPrivateKey, Need::kSigning, file, passphrase_file, backend);
}

absl::StatusOr<PrivateKey> LoadAnyPrivateKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend) {
  return LoadOne(ToPrivateKey, Need::kAnyCurve, file, passphrase_file, backend);
}

absl::StatusOr<std::vector<PublicKey>> LoadPublicKeys(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend) {
  using Keys = std::vector<PublicKey>;
  return LoadWith(file, [&](std::vector<Entry> all) -> absl::StatusOr<Keys> {
    Keys keys = key_file::VerifiersInSet(all);
    if (!keys.empty()) return keys;
    ASSIGN_OR_RETURN(
        const PublicKey key,
        ToPublicKey(OpenEntry(std::move(all), Need::kSigning, passphrase_file),
                    backend));
    return Keys{key};
  });
}

absl::StatusOr<PublicKey> LoadAnyPublicKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend) {
  return LoadOne(ToPublicKey, Need::kAnyCurve, file, passphrase_file, backend);
}

absl::StatusOr<PublicKey> ParsePublicKey(ByteView content) {
  return ParseOne(content, Need::kSigning);
}

absl::StatusOr<PublicKey> ParseAnyPublicKey(ByteView content) {
  return ParseOne(content, Need::kAnyCurve);
}

}  // namespace siglane
