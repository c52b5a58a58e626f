#include <utility>

#include "absl/cleanup/cleanup.h"
#include "crypto/key_file.h"
#include "crypto/key_file/entry.h"
#include "crypto/key_file/passphrase.h"
#include "crypto/secret_memory.h"

namespace siglane {
namespace {

using key_file::Entry;
using key_file::Holds;

absl::StatusOr<Entry> ReadEntry(const std::filesystem::path& file,
                                const std::filesystem::path& passphrase_file) {
  const auto content = key_file::ReadSecretFile(file);
  if (!content.ok()) return content.status();
  absl::StatusOr<Entry> entry =
      key_file::ChooseEntry(key_file::ReadEntries(key_file::View(*content)));
  if (!entry.ok() || entry->ciphertext.empty()) return entry;
  return key_file::Decrypt(*entry, passphrase_file);
}

absl::StatusOr<PrivateKey> ToPrivateKey(const absl::StatusOr<Entry>& entry,
                                        const Backend& backend) {
  if (!entry.ok()) return entry.status();
  if (entry->kind != Entry::Kind::kPrivate) {
    return Holds(entry->Noun() + ", where a private key is needed");
  }
  absl::StatusOr<PrivateKey> key =
      PrivateKey::FromBytes(AsBytes(key_file::View(entry->scalar)), backend);
  if (absl::IsInvalidArgument(key.status())) {
    return Holds(key_file::kScalarOutOfRange);
  }
  if (!key.ok()) return key;
  for (const PublicKey& stated : entry->points) {
    if (stated != key->public_key()) return Holds(key_file::kHalvesDiffer);
  }
  return key;
}

}  // namespace

absl::StatusOr<PrivateKey> LoadPrivateKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend) {
  const absl::Cleanup wipe = WipeStack;
  absl::StatusOr<PrivateKey> key =
      ToPrivateKey(ReadEntry(file, passphrase_file), backend);
  if (!key.ok()) return key_file::InFile(file, key.status());
  return key;
}

absl::StatusOr<PublicKey> LoadPublicKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend) {
  const absl::Cleanup wipe = WipeStack;
  const absl::StatusOr<Entry> entry = ReadEntry(file, passphrase_file);
  if (entry.ok() && entry->kind != Entry::Kind::kPrivate) {
    return entry->points.front();
  }
  const absl::StatusOr<PrivateKey> key = ToPrivateKey(entry, backend);
  if (!key.ok()) return key_file::InFile(file, key.status());
  return key->public_key();
}

}  // namespace siglane
