// siglane rotate: changes the versions of a key in a folder.

#include <sys/prctl.h>
#include <unistd.h>

#include <memory>
#include <optional>
#include <string>

#include "absl/strings/numbers.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "cli/commands/flags.h"
#include "cli/commands/key_flags.h"
#include "cli/rotate/rotation.h"
#include "crypto/backend.h"
#include "crypto/key_file.h"
#include "crypto/key_file/new_file.h"
#include "crypto/secret/secret_memory.h"

namespace siglane::cli {
namespace {

struct RotateFlags {
  std::string folder;
  std::string id;
  std::string passphrase_file;
  std::string curve;
  bool stage = false;
  bool promote = false;
  bool destroy = false;
  bool drop = false;
  VersionChoice choice;
  RequestFlags request;
};

std::optional<uint32_t> ParseDigits(const std::string& text) {
  uint32_t number = 0;
  if (!absl::SimpleAtoi(text, &number)) return std::nullopt;
  return number;
}

std::optional<absl::Duration> ParseAge(const std::string& text) {
  constexpr int kSeconds[] = {1, 60, 3600, 86400};
  const size_t unit =
      std::string_view("smhd").find(text.empty() ? ' ' : text.back());
  const auto number = ParseDigits(text.substr(0, text.size() - 1));
  if (unit == std::string_view::npos || !number) return std::nullopt;
  return absl::Seconds(int64_t{*number} * kSeconds[unit]);
}

absl::Status WriteRequest(const RequestFlags& flags, const PrivateKey& key) {
  if (key.curve() != kP256) {
    return Invalid("--csr is for BGPsec, and needs a P-256 key");
  }
  ASSIGN_OR_RETURN(const std::string pem, RouterCertificateRequestPem(
                                              key, flags.asn, flags.router_id));
  const absl::Status status = key_file::WriteNewFile(flags.file, pem, 0644);
  return status.ok() ? status : Invalid(status.message());
}

absl::Status AddVersion(const RotateFlags& flags, Rotation& rotation) {
  ASSIGN_OR_RETURN(const PrivateKey key, rotation.Draft());
  const Ski ski = key.public_key().ComputeSki();
  if (!flags.stage) return rotation.PromoteDraft(ski);
  if (flags.request.file.empty()) return rotation.StageDraft(ski);
  // First, since its name may be taken.
  RETURN_IF_ERROR(WriteRequest(flags.request, key));
  absl::Status status = rotation.StageDraft(ski);
  if (!status.ok()) unlink(flags.request.file.c_str());
  return status;
}

absl::StatusOr<ExitCode> Rotate(const RotateFlags& flags, bool by_age) {
  const bool removing = flags.destroy || flags.drop;
  if (by_age && !removing) {
    return Invalid("--keep and --older-than go with --destroy or --drop");
  }
  if (flags.choice.ski && !removing && !flags.promote) {
    return Invalid("--ski goes with --promote, --destroy or --drop");
  }
  prctl(PR_SET_DUMPABLE, 0);
  // The keys are on the disk, so a low lock limit is no reason to stop.
  AllowUnlockedSecrets();
  ASSIGN_OR_RETURN(const Backend* const backend, Backend::Select());
  if (!flags.curve.empty()) {
    RETURN_IF_ERROR(About("--curve", LoadGenericCurve(flags.curve).status()));
  }
  ASSIGN_OR_RETURN(
      Rotation rotation,
      Rotation::Begin(flags.folder, flags.id, flags.passphrase_file, *backend));
  RETURN_IF_ERROR(flags.promote   ? rotation.Promote(flags.choice.ski)
                  : flags.destroy ? rotation.Destroy(flags.choice)
                  : flags.drop    ? rotation.Drop(flags.choice)
                                  : AddVersion(flags, rotation));
  return kSuccess;
}

}  // namespace

Action DeclareRotate(CLI::App& app) {
  auto flags = std::make_shared<RotateFlags>();
  DeclareText(app, "id", "ID", flags->id, "The key")->required();
  DeclareText(app, "--keys", "DIR", flags->folder, "The server's key folder")
      ->required();
  DeclareFile(app, "--passphrase-file", flags->passphrase_file,
              "For an encrypted key, whose new version gets the same");
  DeclareText(app, "--curve", "NAME=FILE", flags->curve,
              "The parameters of an encrypted key's generic binary curve");
  CLI::Option* stage = app.add_flag(
      "--stage", flags->stage,
      "Only make a next version, which is published and does not sign");
  CLI::Option* promote =
      app.add_flag("--promote", flags->promote,
                   "Make the next version current, and retire the old")
          ->excludes(stage);
  CLI::Option* destroy =
      app.add_flag(
             "--destroy", flags->destroy,
             "Delete retired versions' private halves; they stay published")
          ->excludes(stage, promote);
  app.add_flag("--drop", flags->drop,
               "Delete retired versions, so that their signatures fail")
      ->excludes(stage, promote, destroy);
  CLI::Option* ski = DeclareSki(
      app, flags->choice.ski,
      "Only this version; it may promote a retired one, or drop a next one");
  CLI::Option* keep =
      DeclareParsed(app, "--keep", "N", flags->choice.keep, ParseDigits,
                    "a whole number", "Spare the N newest retired versions")
          ->excludes(ski);
  CLI::Option* age =
      DeclareParsed(
          app, "--older-than", "AGE", flags->choice.older_than, ParseAge,
          "a whole number and s, m, h or d, such as 30d",
          "Spare those retired more lately than this, such as 12h or 30d")
          ->excludes(ski);
  DeclareRequestFlags(app, flags->request)->needs(stage);
  app.footer(
      "Without --stage, --promote, --destroy or --drop, it makes a new current "
      "version and retires the old. SIGHUP has a server apply the change.");
  return [=] { return Rotate(*flags, keep->count() + age->count() > 0); };
}

}  // namespace siglane::cli
