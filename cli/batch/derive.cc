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
#include "proto/wire_curves.h"

namespace siglane::cli {
namespace {

constexpr size_t kMaxPeerFileSize = size_t{1} << 20;

struct Agreement {
  std::string secret_hex;
  std::optional<PublicKey> ephemeral;
};

class DeriveCommand {
 public:
  DeriveCommand(const BatchFlags& flags, Client& client, const Backend& backend)
      : flags_(flags),
        client_(client),
        backend_(backend),
        define_curves_(AskTheServerOnce(client)) {}

  absl::StatusOr<ExitCode> Run() {
    RETURN_IF_ERROR(ChooseKey());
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

  absl::Status ChooseKey() {
    if (!flags_.curve.empty()) {
      ASSIGN_OR_RETURN(curve_, ChooseCurve(flags_.curve, &client_));
    }
    const ItemSource& source = flags_.source;
    if (source.ephemeral) return absl::OkStatus();
    ASSIGN_OR_RETURN(
        key_, FindServerKey(client_, source.key_id, SIGLANE_FOR_AGREEMENT,
                            source.key_ski));
    ASSIGN_OR_RETURN(const Curve* const own, CurveOf(*key_));
    if (curve_ != nullptr && curve_ != own) {
      return Invalid("--curve is ", curve_->name, ", but the key \"", key_->id,
                     "\" is on ", own->name);
    }
    curve_ = own;
    return absl::OkStatus();
  }

  absl::StatusOr<PublicKey> ParsePeer(const std::string& text) {
    ASSIGN_OR_RETURN(PublicKey peer,
                     ParseAnyPublicKey(AsBytes(text), curve_, define_curves_));
    const Curve& curve = peer.curve();
    if (curve_ != nullptr && curve != *curve_) {
      return Invalid(
          "is on ", curve.name, ", but ",
          key_ ? "the key \"" + key_->id + "\" is on " : "--curve is ",
          curve_->name);
    }
    if (curve.agrees()) return peer;
    return Invalid("is on ", curve.name, ", which is only for signatures");
  }

  // One for each item, empty if it has or gets an error. Errors about a peer's
  // key begin with `subject`.
  absl::StatusOr<std::vector<Agreement>> Derive(std::vector<Item>& batch,
                                                const char* subject) {
    std::vector<const Curve*> curves;
    MixedCall<siglane_derive_item> call;
    for (Item& item : batch) {
      if (key_ && !item.key_id.empty() && item.key_id != key_->id) {
        item.error = absl::StrCat(R"("key_id" is ")", item.key_id,
                                  R"(", but the key in use is )", key_->id);
      }
      if (key_ && !item.key_ski.empty() && item.key_ski != key_->ski) {
        item.error =
            R"("key_ski" is not that of the key in use; give --key-ski)";
      }
      if (!item.error.empty()) continue;
      const absl::StatusOr<PublicKey> peer = ParsePeer(item.public_key);
      if (!peer.ok()) {
        item.error = absl::StrCat(subject, peer.status().message());
        continue;
      }
      item.public_key = AsChars(peer->Point());
      curves.push_back(&peer->curve());
      if (key_) {
        call.Add({key_->id.c_str(), BytesOf(item.public_key)},
                 {.key_ski = flags_.source.key_ski});
      } else {
        call.Add({nullptr, BytesOf(item.public_key),
                  static_cast<uint32_t>(WireNumberOf(peer->curve()))},
                 {.binary_curve = BinaryNameOf(peer->curve())});
      }
    }
    const std::vector<Client::Result> results = call.Run(client_);

    std::vector<Agreement> agreed(batch.size());
    for (size_t i = 0, next = 0; i < batch.size(); ++i) {
      if (!batch[i].error.empty()) continue;
      const Curve& curve = *curves[next];
      const siglane_result& result = *results[next++];
      if (result.status == SIGLANE_BAD_PUBLIC_KEY) {
        batch[i].error = absl::StrCat(subject, "is not a usable point");
        continue;
      }
      if (!key_ && RefusesTheCurve(result, WireNumberOf(curve))) {
        batch[i].error = result.error;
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
  const OnUndefinedCurve define_curves_;
  const Curve* curve_ = nullptr;    // Of the key, or of the flag.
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
