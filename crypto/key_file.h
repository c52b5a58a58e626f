// The one reader and writer of key files, for the server and every command.

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "crypto/bytes.h"
#include "crypto/keys/private_key.h"
#include "crypto/keys/public_key.h"

namespace siglane {

// Errors name the file and what it holds, and show no key material. An empty
// `passphrase_file` means that there is none; nothing ever prompts. The
// functions with "Any" in their names take a key of any known curve, and the
// others only one that signs.
absl::StatusOr<PrivateKey> LoadPrivateKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend);
absl::StatusOr<PrivateKey> LoadAnyPrivateKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend);

// Called when a key is on a generic curve that has not been defined. It says
// whether it has defined any, so that the key is worth reading again.
using OnUndefinedCurve = std::function<bool()>;

// Takes a public key in any form, or the public half of a private key. A JWK
// set, or the lines of `siglane keys --json`, gives each of its keys that can
// verify. The result is never empty. With a `curve`, only its keys count.
absl::StatusOr<std::vector<PublicKey>> LoadPublicKeys(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend,
    const Curve* curve = nullptr, const OnUndefinedCurve& define = {});

// Takes a public key in any form that a file may have, but no private key. An
// error's message lacks its subject: "holds a certificate for ...". A null
// `curve` allows any that signs.
absl::StatusOr<PublicKey> ParsePublicKey(ByteView content,
                                         const Curve* curve = &kDefaultCurve,
                                         const OnUndefinedCurve& define = {});

// The same two for one key. They also take a bare X25519 key, in hex or in
// padded base64. `likely` only decides the curve of a bare point.
absl::StatusOr<PublicKey> LoadAnyPublicKey(
    const std::filesystem::path& file,
    const std::filesystem::path& passphrase_file, const Backend& backend);
absl::StatusOr<PublicKey> ParseAnyPublicKey(
    ByteView content, const Curve* likely = nullptr,
    const OnUndefinedCurve& define = {});

// Defines a generic binary curve by what `openssl ecparam` writes, or by the
// parameters of a key. From then on, keys with those parameters belong to it.
// `definition` is NAME=FILE.
absl::StatusOr<const Curve*> LoadGenericCurve(std::string_view definition);
absl::StatusOr<const Curve*> ParseGenericCurve(std::string_view name,
                                               ByteView content);

// Whether a key was refused for want of such a definition.
bool IsOfAnUndefinedCurve(const absl::Status& status);

// Writes PKCS#8 PEM with mode 0600, encrypted if `passphrase_file` is given.
// ALREADY_EXISTS if anything has that name, even a dangling link.
absl::Status WritePrivateKey(const PrivateKey& key,
                             const std::filesystem::path& file,
                             const std::filesystem::path& passphrase_file);

// A SubjectPublicKeyInfo.
std::string PublicKeyPem(const PublicKey& key);

// The PKCS#10 request for a BGPsec router certificate (RFC 8209, section 3.2).
// The key is on P-256.
absl::StatusOr<std::string> RouterCertificateRequestPem(
    const PrivateKey& key, uint32_t asn, std::optional<uint32_t> router_id);

}  // namespace siglane
