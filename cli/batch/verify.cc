// siglane verify: has the server verify files or JSON Lines.

#include <algorithm>
#include <array>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/status_macros.h"
#include "cli/batch/commands.h"
#include "cli/calls/server_keys.h"
#include "cli/items/json_lines.h"
#include "cli/items/signature_file.h"
#include "crypto/backend.h"
#include "crypto/key_file.h"
#include "crypto/secret/secret_memory.h"

namespace siglane::cli {
namespace {

enum class Outcome { kValid, kInvalid, kMalformed, kBadPublicKey, kBadInput };
constexpr const char* kOutcomeNames[] = {
    "valid", "invalid", "malformed_signature", "bad_public_key", "bad_input"};

class VerifyReport {
 public:
  // `passed_over` counts the files that are signatures of others.
  VerifyReport(const BatchFlags& flags, size_t passed_over)
      : flags_(flags), passed_over_(passed_over) {}

  // Prints its result, with `item.error` as the cause if there is one.
  void Add(const Item& item, Outcome outcome) {
    const char* name = kOutcomeNames[static_cast<size_t>(outcome)];
    const std::string& error = item.error;
    ++counts_[static_cast<size_t>(outcome)];
    const bool valid = outcome == Outcome::kValid;
    tally_.Add(item, valid ? "" : error.empty() ? name : error);
    if (valid && flags_.quiet) return;
    if (of_files() && !flags_.json) {
      absl::PrintF("%s: %s%s\n", EscapeControls(item.file), name,
                   error.empty() ? "" : " (" + EscapeControls(error) + ")");
      return;
    }
    absl::PrintF("%s,\"verdict\":\"%s\"%s}\n",
                 of_files() ? "{\"file\":" + JsonString(item.file) : item.json,
                 name, error.empty() ? "" : JsonMember("error", error));
  }

  // `complete` is false if the run stopped before the last item.
  void PrintSummary(bool complete) const {
    if (total() == 0) return;
    if (complete) tally_.PrintSummary("not valid");
    if (flags_.json) {
      absl::PrintF(R"({"summary":{"items":%d)", total());
      for (size_t i = 0; i < counts_.size(); ++i) {
        absl::PrintF(R"(,"%s":%d)", kOutcomeNames[i], counts_[i]);
      }
      absl::PrintF(",\"passed_over\":%d,\"complete\":%s}}\n", passed_over_,
                   complete ? "true" : "false");
      return;
    }
    // One file's line is its own summary.
    if (!of_files() || total() + passed_over_ == 1 ||
        (flags_.quiet && !tally_.any_failed())) {
      return;
    }
    const size_t not_valid =
        Count(Outcome::kInvalid) + Count(Outcome::kMalformed);
    std::string text = absl::StrCat(
        Counted(total(), "file"), ": ", Count(Outcome::kValid), " valid, ",
        not_valid, " not valid, ", total() - Count(Outcome::kValid) - not_valid,
        " not checked");
    if (passed_over_ > 0) {
      absl::StrAppend(&text, "; passed over ",
                      Counted(passed_over_, "signature file"));
    }
    PrintError(complete ? text : text + "; stopped early");
  }

  ExitCode exit_code() const {
    if (Count(Outcome::kBadInput) + Count(Outcome::kBadPublicKey) > 0) {
      return kBadInput;
    }
    return tally_.any_failed() ? kNotValid : kSuccess;
  }

 private:
  size_t Count(Outcome outcome) const {
    return counts_[static_cast<size_t>(outcome)];
  }
  size_t total() const { return std::reduce(counts_.begin(), counts_.end()); }
  bool of_files() const { return !flags_.source.files.empty(); }

  const BatchFlags& flags_;
  size_t passed_over_;
  std::array<size_t, std::size(kOutcomeNames)> counts_{};
  Tally tally_;
};

absl::StatusOr<Outcome> OutcomeOf(const siglane_result& result) {
  if (result.status == SIGLANE_BAD_PUBLIC_KEY) return Outcome::kBadPublicKey;
  if (result.status == SIGLANE_BAD_INPUT) return Outcome::kBadInput;
  if (result.status != SIGLANE_OK) return client::ToStatus(result);
  if (result.verdict == SIGLANE_MALFORMED) return Outcome::kMalformed;
  return result.verdict == SIGLANE_VALID ? Outcome::kValid : Outcome::kInvalid;
}

std::string WhyMalformed(const Item& item) {
  if (item.signature.empty()) return "the signature is empty";
  if (item.format.encoding == Encoding::kRaw) {
    return item.signature.starts_with('\x30')
               ? "the signature is not 64 bytes; it may need --encoding der"
               : "the signature is not 64 bytes";
  }
  return item.signature.size() == 64
             ? "the signature is not DER; it may need --encoding raw"
             : "the signature is not minimal DER";
}

absl::StatusOr<std::vector<std::string>> LoadSpkis(const BatchFlags& flags) {
  ASSIGN_OR_RETURN(const Backend* const backend, Backend::Select());
  // A private key's file may stand in for the public key, and is held briefly.
  AllowUnlockedSecrets();
  const absl::StatusOr<std::vector<PublicKey>> keys =
      LoadPublicKeys(flags.public_key_file, flags.passphrase_file, *backend);
  if (!keys.ok()) return Invalid(keys.status().message());
  std::vector<std::string> spkis;
  for (const PublicKey& key : *keys) spkis.emplace_back(AsChars(key.Spki()));
  return spkis;
}

class VerifyCommand {
 public:
  VerifyCommand(const BatchFlags& flags, Client& client, size_t passed_over)
      : flags_(flags), client_(client), report_(flags, passed_over) {}

  absl::StatusOr<ExitCode> Run() {
    RETURN_IF_ERROR(ChooseKeys());
    const absl::Status status = ForEachBatch(
        flags_.source, [this](auto& batch) { return VerifyBatch(batch); });
    report_.PrintSummary(status.ok());
    RETURN_IF_ERROR(status);
    RETURN_IF_ERROR(FlushOutput());
    return report_.exit_code();
  }

 private:
  absl::Status ChooseKeys() {
    if (!flags_.public_key_file.empty()) {
      ASSIGN_OR_RETURN(trusted_keys_, LoadSpkis(flags_));
    } else if (!flags_.source.key_id.empty()) {
      ASSIGN_OR_RETURN(
          const Client::Key key,
          FindServerKey(client_, flags_.source.key_id, SIGLANE_FOR_SIGNING));
      trusted_keys_ = {key.public_key};
    } else if (!flags_.source.files.empty()) {
      return Invalid("give --public-key FILE or --key ID");
    }
    return absl::OkStatus();
  }

  // The verdict if the item's error is set, and else kInvalid.
  Outcome ReadSignature(Item& item) const {
    const std::string& name = flags_.signature_file;
    if (item.file == "-" && (name.empty() || name == "-")) {
      item.error = "give its signature's file with --signature";
      return Outcome::kBadInput;
    }
    const absl::StatusOr<SignatureFile> file =
        ReadSignatureFile(name.empty() ? item.file + kSignatureSuffix : name);
    if (!file.ok()) {
      item.error = std::string(file.status().message());
      return Outcome::kBadInput;
    }
    if (file->is_other_text) {
      item.error =
          "the signature's file is text, but not a signature alone; expected "
          "DER or raw, in binary, hex or base64";
      return Outcome::kMalformed;
    }
    item.signature = file->signature;
    return Outcome::kInvalid;
  }

  // Gives the item its signature, and its key as a SubjectPublicKeyInfo, or an
  // error and the verdict for that.
  Outcome Prepare(Item& item) {
    if (!item.error.empty()) return Outcome::kBadInput;
    if (!item.file.empty()) return ReadSignature(item);
    // Whoever wrote the line must not choose the key in the user's place.
    if (!trusted_keys_.empty()) return Outcome::kInvalid;
    if (!item.public_key.empty()) {
      const auto [known, added] = parsed_keys_.try_emplace(item.public_key);
      if (added) known->second = ParsePublicKey(AsBytes(item.public_key));
      if (known->second.ok()) {
        item.public_key = AsChars(known->second->Spki());
      } else {
        item.error =
            absl::StrCat("\"public_key\" ", known->second.status().message());
      }
    } else if (item.key_id.empty()) {
      item.error = R"("public_key" is missing; or give --public-key or --key)";
    } else if (const auto key = server_keys_.find(item.key_id);
               key != server_keys_.end()) {
      item.public_key = key->second;
    } else {
      item.error = "the server has no signing key \"" + item.key_id + "\"";
    }
    return item.error.empty() ? Outcome::kInvalid : Outcome::kBadPublicKey;
  }

  absl::Status ListKeysIfNamed(const std::vector<Item>& batch) {
    const auto names_one = [](const Item& item) {
      return item.public_key.empty() && !item.key_id.empty();
    };
    if (!trusted_keys_.empty() || std::ranges::none_of(batch, names_one)) {
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const auto keys, client::ListKeys(client_));
    server_keys_.clear();
    for (const Client::Key& key : keys) {
      if (key.purpose != SIGLANE_FOR_SIGNING) continue;
      server_keys_[key.id] = key.public_key;
    }
    return absl::OkStatus();
  }

  // Judges the items that are kInvalid so far, with `key` or else their own.
  absl::Status Try(const std::string* key, const std::vector<Item>& batch,
                   std::vector<Outcome>& outcomes) {
    std::vector<siglane_verify_item> sent;
    for (size_t i = 0; i < batch.size(); ++i) {
      if (outcomes[i] != Outcome::kInvalid) continue;
      const Item& item = batch[i];
      sent.push_back({BytesOf(key == nullptr ? item.public_key : *key),
                      BytesOf(item.digest), BytesOf(item.signature)});
      SetFormat(item.format, item.low_s, sent.back());
    }
    const std::vector<Client::Result> results = client_.Call(sent);
    auto next = results.begin();
    for (Outcome& outcome : outcomes) {
      if (outcome != Outcome::kInvalid) continue;
      ASSIGN_OR_RETURN(outcome, OutcomeOf(**next++));
    }
    return absl::OkStatus();
  }

  absl::Status VerifyBatch(std::vector<Item>& batch) {
    RETURN_IF_ERROR(ListKeysIfNamed(batch));
    parsed_keys_.clear();
    std::vector<Outcome> outcomes;
    outcomes.reserve(batch.size());
    for (Item& item : batch) outcomes.push_back(Prepare(item));

    if (trusted_keys_.empty()) RETURN_IF_ERROR(Try(nullptr, batch, outcomes));
    for (const std::string& key : trusted_keys_) {
      RETURN_IF_ERROR(Try(&key, batch, outcomes));
    }
    for (size_t i = 0; i < batch.size(); ++i) {
      if (outcomes[i] == Outcome::kMalformed && batch[i].error.empty()) {
        batch[i].error = WhyMalformed(batch[i]);
      }
      report_.Add(batch[i], outcomes[i]);
    }
    return absl::OkStatus();
  }

  const BatchFlags& flags_;
  Client& client_;
  // From the flags. An item is valid if any of them finds it so.
  std::vector<std::string> trusted_keys_;
  // For one batch: the lines' keys by their text, and the server's by their id.
  absl::flat_hash_map<std::string, absl::StatusOr<PublicKey>> parsed_keys_;
  absl::flat_hash_map<std::string, std::string> server_keys_;
  VerifyReport report_;
};

}  // namespace

absl::StatusOr<ExitCode> VerifyItems(BatchFlags& flags) {
  const size_t passed_over = PassOverSignatures(flags.source);
  ASSIGN_OR_RETURN(Client client, client::Open(flags.call));
  return VerifyCommand(flags, client, passed_over).Run();
}

}  // namespace siglane::cli
