// siglane derive: has the server agree on secrets with peers' public keys.

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/input_file.h"
#include "base/status_macros.h"
#include "cli/batch/commands.h"
#include "cli/calls/server_keys.h"
#include "cli/items/json_lines.h"
#include "crypto/backend.h"
#include "crypto/key_file.h"
#include "crypto/key_file/new_file.h"

namespace siglane::cli {
namespace {

constexpr size_t kMaxPeerFileSize = size_t{1} << 20;

struct Agreement {
  std::string secret_hex;
  std::optional<PublicKey> ephemeral;
};

uint32_t LibraryCurve(const Curve& curve) {
  return curve == kP256 ? SIGLANE_P256 : SIGLANE_X25519;
}

class DeriveCommand {
 public:
  DeriveCommand(const BatchFlags& flags, Client& client, const Backend& backend)
      : flags_(flags), client_(client), backend_(backend) {}

  absl::StatusOr<ExitCode> Run() {
    if (!flags_.source.ephemeral) {
      ASSIGN_OR_RETURN(key_, FindServerKey(client_, flags_.source.key_id,
                                           SIGLANE_FOR_AGREEMENT));
    }
    const auto derive_lines = [this](auto& batch) {
      return DeriveLines(batch);
    };
    RETURN_IF_ERROR(flags_.public_key_file.empty()
                        ? ForEachBatch(flags_.source, derive_lines)
                        : DeriveFile());
    tally_.PrintSummary("without a secret");
    return tally_.any_failed() ? kBadInput : kSuccess;
  }

 private:
  absl::Status DeriveFile() {
    absl::StatusOr<std::string> content =
        ReadStart(flags_.public_key_file, kMaxPeerFileSize + 1);
    if (content.ok() && content->size() > kMaxPeerFileSize) {
      content = Invalid("is too large for a public key");
    }
    std::vector<Item> batch = {
        {.public_key = content.value_or(""),
         .error = std::string(content.status().message())}};
    ASSIGN_OR_RETURN(const std::vector<Agreement> agreed, Derive(batch, ""));
    if (!batch[0].error.empty()) {
      return Invalid(flags_.public_key_file + ": " + batch[0].error);
    }
    const auto& [secret_hex, ephemeral] = agreed.front();
    if (ephemeral) {
      const absl::Status status = key_file::WriteNewFile(
          flags_.ephemeral_file, PublicKeyPem(*ephemeral), 0644);
      if (!status.ok()) return Invalid(status.message());
    }
    absl::PrintF("%s\n", secret_hex);
    return FlushOutput();
  }

  absl::Status DeriveLines(std::vector<Item>& batch) {
    ASSIGN_OR_RETURN(const std::vector<Agreement> agreed,
                     Derive(batch, "\"public_key\" "));
    for (size_t i = 0; i < batch.size(); ++i) {
      const Item& item = batch[i];
      const auto& [secret_hex, ephemeral] = agreed[i];
      absl::PrintF("%s%s%s}\n", item.json,
                   item.error.empty() ? JsonMember("shared_secret", secret_hex)
                                      : JsonMember("error", item.error),
                   ephemeral ? JsonMember("ephemeral_public_key",
                                          absl::Base64Escape(std::string(
                                              AsChars(ephemeral->Spki()))))
                             : "");
      tally_.Add(item, item.error);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<PublicKey> ParsePeer(const std::string& text) const {
    absl::StatusOr<PublicKey> peer = ParseAnyPublicKey(AsBytes(text));
    if (!peer.ok() || !key_ || key_->curve == LibraryCurve(peer->curve())) {
      return peer;
    }
    return Invalid("is on ", CurveName(LibraryCurve(peer->curve())),
                   ", but the key \"", key_->id, "\" is on ",
                   CurveName(key_->curve));
  }

  // One for each item, empty if it has or gets an error. Errors about a peer's
  // key begin with `subject`.
  absl::StatusOr<std::vector<Agreement>> Derive(std::vector<Item>& batch,
                                                const char* subject) {
    std::vector<const Curve*> curves;
    std::vector<siglane_derive_item> sent;
    for (Item& item : batch) {
      if (key_ && !item.key_id.empty() && item.key_id != key_->id) {
        item.error = absl::StrCat(R"("key_id" is ")", item.key_id,
                                  R"(", but the key in use is )", key_->id);
      }
      if (!item.error.empty()) continue;
      const absl::StatusOr<PublicKey> peer = ParsePeer(item.public_key);
      if (!peer.ok()) {
        item.error = absl::StrCat(subject, peer.status().message());
        continue;
      }
      item.public_key = AsChars(peer->Point());
      curves.push_back(&peer->curve());
      sent.push_back({key_ ? key_->id.c_str() : nullptr,
                      BytesOf(item.public_key),
                      key_ ? 0 : LibraryCurve(peer->curve())});
    }
    const std::vector<Client::Result> results = client_.Call(sent);

    std::vector<Agreement> agreed(batch.size());
    for (size_t i = 0, next = 0; i < batch.size(); ++i) {
      if (!batch[i].error.empty()) continue;
      const Curve& curve = *curves[next];
      const siglane_result& result = *results[next++];
      if (result.status == SIGLANE_BAD_PUBLIC_KEY) {
        batch[i].error = absl::StrCat(subject, "is not a usable point");
        continue;
      }
      if (result.status != SIGLANE_OK) return client::ToStatus(result);
      if (key_ && ViewOf(result.ski) != key_->ski) {
        return absl::FailedPreconditionError(
            "the server's key changed meanwhile, or its replicas hold "
            "different keys");
      }
      agreed[i].secret_hex =
          absl::BytesToHexString(std::string(ViewOf(result.output)));
      if (key_) continue;
      agreed[i].ephemeral =
          PublicKey::Parse(curve, AsBytes(ViewOf(result.public_key)), backend_);
      if (!agreed[i].ephemeral) {
        return absl::InternalError("the server's ephemeral key is malformed");
      }
    }
    return agreed;
  }

  const BatchFlags& flags_;
  Client& client_;
  const Backend& backend_;
  std::optional<Client::Key> key_;  // Unless each item gets a fresh one.
  Tally tally_;
};

}  // namespace

absl::StatusOr<ExitCode> DeriveSecrets(const BatchFlags& flags) {
  ASSIGN_OR_RETURN(const Backend* const backend, Backend::Select());
  ASSIGN_OR_RETURN(Client client, client::Open(flags.call));
  return DeriveCommand(flags, client, *backend).Run();
}

}  // namespace siglane::cli
