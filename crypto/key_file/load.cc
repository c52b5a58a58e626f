#include <string>
#include <string_view>
#include <utility>
#include <variant>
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

absl::StatusOr<Entry> OpenEntry(std::vector<Entry> entries,
                                const std::filesystem::path& passphrase_file) {
  absl::StatusOr<Entry> entry = key_file::ChooseEntry(std::move(entries));
  if (!entry.ok() || entry->ciphertext.empty()) return entry;
  return key_file::Decrypt(*entry, passphrase_file);
}

// Gives the file's entries to `convert`, and names the file in any error.
template <class Result, class Convert>
absl::StatusOr<Result> LoadWith(const std::filesystem::path& file,
                                Convert convert) {
  const SecretScope scope;
  const auto content = key_file::ReadSecretFile(file);
  if (!content.ok()) return key_file::InFile(file, content.status());
  absl::StatusOr<Result> result =
      convert(key_file::ReadEntries(key_file::View(*content)));
  if (!result.ok()) return key_file::InFile(file, result.status());
  return result;
}

// For a file that must hold one key.
template <class Key>
absl::StatusOr<Key> LoadAs(absl::StatusOr<Key> (*convert)(const Entry&,
                                                          const Backend&),
                           const std::filesystem::path& file,
                           const std::filesystem::path& passphrase_file,
                           const Backend& backend) {
  return LoadWith<Key>(file, [&](std::vector<Entry> entries) {
    const auto entry = OpenEntry(std::move(entries), passphrase_file);
    return entry.ok() ? convert(*entry, backend) : entry.status();
  });
}

absl::StatusOr<Entry> ParsePublicEntry(ByteView content) {
  if (content.size() > key_file::kMaxFileSize) return key_file::TooLarge();
  absl::StatusOr<Entry> entry =
      key_file::ChooseEntry(key_file::ReadEntries(AsChars(content)));
  if (entry.ok() && entry->kind == Entry::Kind::kPrivate) {
    return Holds("a private key, where a public key is needed");
  }
  return entry;
}

absl::Status RefuseBare(const Entry& entry) {
  return Holds(entry.Noun() + ", which does not say what key it is");
}

absl::Status RefuseX25519(const Entry& entry) {
  if (entry.kind == Entry::Kind::kBare) return RefuseBare(entry);
  return Holds(entry.Noun() +
               " for X25519, which is only for key agreement; signatures need "
               "P-256");
}

AgreementPublicKey PublicHalf(const AnyPrivateKey& key) {
  return std::visit(
      [](const auto& held) { return AgreementPublicKey(held.public_key()); },
      key);
}

absl::StatusOr<AnyPrivateKey> ToAnyPrivateKey(const Entry& entry,
                                              const Backend& backend) {
  if (entry.kind == Entry::Kind::kBare) return RefuseBare(entry);
  if (entry.kind != Entry::Kind::kPrivate) {
    return Holds(entry.Noun() + ", where a private key is needed");
  }
  const ByteView secret = AsBytes(key_file::View(entry.scalar));
  const bool p256 = entry.curve == Curve::kP256;
  using Result = absl::StatusOr<AnyPrivateKey>;
  Result key =
      p256 ? Result(PrivateKey::FromBytes(secret, backend))
           : Result(AgreementKey::FromBytes(entry.curve, secret, backend));
  if (absl::IsInvalidArgument(key.status())) {
    return Holds(p256 ? key_file::kScalarOutOfRange
                      : "a private key that is all zeros");
  }
  if (!key.ok()) return key;
  for (const std::string& stated : entry.points) {
    if (stated != PublicHalf(*key).Share()) {
      return Holds(key_file::kHalvesDiffer);
    }
  }
  return key;
}

absl::StatusOr<PrivateKey> ToPrivateKey(const Entry& entry,
                                        const Backend& backend) {
  if (entry.curve != Curve::kP256) return RefuseX25519(entry);
  ASSIGN_OR_RETURN(AnyPrivateKey key, ToAnyPrivateKey(entry, backend));
  return std::get<PrivateKey>(std::move(key));
}

absl::StatusOr<PublicKey> StatedPublicKey(const Entry& entry) {
  if (entry.curve != Curve::kP256) return RefuseX25519(entry);
  return PublicKey::Parse(AsBytes(entry.points.front())).value();
}

absl::StatusOr<PublicKey> ToPublicKey(const Entry& entry,
                                      const Backend& backend) {
  if (entry.kind != Entry::Kind::kPrivate) return StatedPublicKey(entry);
  ASSIGN_OR_RETURN(const PrivateKey key, ToPrivateKey(entry, backend));
  return key.public_key();
}

absl::StatusOr<AgreementPublicKey> ToAgreementPublicKey(
    const Entry& entry, const Backend& backend) {
  if (entry.kind == Entry::Kind::kPrivate) {
    ASSIGN_OR_RETURN(const AnyPrivateKey key, ToAnyPrivateKey(entry, backend));
    return PublicHalf(key);
  }
  const std::string_view share = entry.kind == Entry::Kind::kBare
                                     ? key_file::View(entry.scalar)
                                     : entry.points.front();
  return AgreementPublicKey::Parse(entry.curve, AsBytes(share), backend)
      .value();
}

}  // namespace

absl::StatusOr<PrivateKey> LoadPrivateKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend) {
  return LoadAs(ToPrivateKey, file, passphrase_file, backend);
}

absl::StatusOr<AnyPrivateKey> LoadAnyPrivateKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend) {
  return LoadAs(ToAnyPrivateKey, file, passphrase_file, backend);
}

absl::StatusOr<std::vector<PublicKey>> LoadPublicKeys(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend) {
  using Keys = std::vector<PublicKey>;
  return LoadWith<Keys>(
      file, [&](std::vector<Entry> entries) -> absl::StatusOr<Keys> {
        Keys keys;
        for (const Entry& entry : key_file::VerifiersInSet(entries)) {
          keys.push_back(StatedPublicKey(entry).value());
        }
        if (!keys.empty()) return keys;
        ASSIGN_OR_RETURN(const auto entry,
                         OpenEntry(std::move(entries), passphrase_file));
        ASSIGN_OR_RETURN(const PublicKey key, ToPublicKey(entry, backend));
        return Keys{key};
      });
}

absl::StatusOr<AgreementPublicKey> LoadAgreementPublicKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend) {
  return LoadAs(ToAgreementPublicKey, file, passphrase_file, backend);
}

absl::StatusOr<PublicKey> ParsePublicKey(ByteView content) {
  ASSIGN_OR_RETURN(const Entry entry, ParsePublicEntry(content));
  return StatedPublicKey(entry);
}

absl::StatusOr<AgreementPublicKey> ParseAgreementPublicKey(
    ByteView content, const Backend& backend) {
  ASSIGN_OR_RETURN(const Entry entry, ParsePublicEntry(content));
  return ToAgreementPublicKey(entry, backend);
}

}  // namespace siglane
