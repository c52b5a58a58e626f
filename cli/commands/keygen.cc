// siglane keygen: makes a key, and on request its public key and RFC 8209
// certificate request.

#include <sys/prctl.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/status_macros.h"
#include "cli/calls/curves.h"
#include "cli/command.h"
#include "cli/commands/flags.h"
#include "cli/commands/key_flags.h"
#include "crypto/backend.h"
#include "crypto/key_file.h"
#include "crypto/key_file/curve_names.h"
#include "crypto/key_file/new_file.h"
#include "crypto/secret/secret_memory.h"

namespace siglane::cli {
namespace {

struct KeygenFlags {
  std::string file;
  std::string curve = kDefaultCurve.name;
  std::string passphrase_file;
  std::string public_key_file;
  RequestFlags request;
};

// All of them, or none.
absl::Status WriteFiles(const KeygenFlags& flags, const PrivateKey& key,
                        const std::string& request) {
  absl::Status status;
  std::vector<std::string> written;
  const auto write = [&](const std::string& file, const std::string& content) {
    if (file.empty() || !status.ok()) return;
    status = key_file::WriteNewFile(file, content, 0644);
    if (status.ok()) written.push_back(file);
  };
  write(flags.public_key_file, PublicKeyPem(key.public_key()));
  write(flags.request.file, request);
  // Last, so that a server never finds a key that is then taken back.
  if (status.ok())
    status = WritePrivateKey(key, flags.file, flags.passphrase_file);
  if (status.ok()) return status;
  for (const std::string& file : written) unlink(file.c_str());
  return absl::IsInternal(status) ? status : Invalid(status.message());
}

absl::StatusOr<PrivateKey> MakeKey(const KeygenFlags& flags, const Curve& curve,
                                   std::string& request) {
  prctl(PR_SET_DUMPABLE, 0);
  // The key is about to go to disk, so a low lock limit is no reason to stop.
  AllowUnlockedSecrets();
  ASSIGN_OR_RETURN(const Backend* const backend, Backend::Select());
  RETURN_IF_ERROR(backend->SelfTestOnce(curve));
  ASSIGN_OR_RETURN(PrivateKey key, PrivateKey::Generate(curve, *backend));
  if (!flags.request.file.empty()) {
    ASSIGN_OR_RETURN(request,
                     RouterCertificateRequestPem(key, flags.request.asn,
                                                 flags.request.router_id));
  }
  return key;
}

absl::StatusOr<ExitCode> Keygen(const KeygenFlags& flags) {
  // A key's file does not name its generic curve, so the parameters will do.
  const bool is_file = CurveCalled(flags.curve) == nullptr &&
                       access(flags.curve.c_str(), F_OK) == 0;
  ASSIGN_OR_RETURN(const Curve* const curve,
                   ChooseCurve((is_file ? "generic=" : "") + flags.curve));
  if (!flags.request.file.empty() && *curve != kP256) {
    return Invalid("--csr needs a P-256 key: ",
                   curve->signs() ? "it is for BGPsec, and `openssl req -new "
                                    "-key FILE` makes other requests"
                                  : "an X25519 key cannot sign");
  }
  std::string request;
  const absl::StatusOr<PrivateKey> key = MakeKey(flags, *curve, request);
  if (!key.ok()) return absl::InternalError(key.status().message());
  RETURN_IF_ERROR(WriteFiles(flags, *key, request));
  absl::PrintF("%s: new %s key, SKI %s\n", EscapeControls(flags.file),
               key->curve().name,
               UpperHex(AsChars(key->public_key().ComputeSki())));
  return kSuccess;
}

}  // namespace

Action DeclareKeygen(CLI::App& app) {
  auto flags = std::make_shared<KeygenFlags>();
  DeclareFile(app, "file", flags->file, "The new private key, as PKCS#8 PEM")
      ->required();
  DeclareText(app, "--curve", "NAME|FILE", flags->curve,
              "P-256 (the default), P-384, P-521, SM2, X25519, or a binary "
              "curve such as sect163k1; FILE has a generic curve's parameters");
  DeclareFile(app, "--passphrase-file", flags->passphrase_file,
              "Encrypt it with this file's first line");
  DeclareFile(app, "--public-key", flags->public_key_file,
              "Also write the public key");
  DeclareRequestFlags(app, flags->request);
  return [flags] { return Keygen(*flags); };
}

}  // namespace siglane::cli
