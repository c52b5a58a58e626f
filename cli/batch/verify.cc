// siglane verify: has the server verify files or JSON Lines.

#include <algorithm>
#include <array>
#include <numeric>

#include "absl/container/node_hash_map.h"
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

using KeyList = std::vector<Client::Key>;

std::string WhyMalformed(const Item& item, const Client::Key& key) {
  if (item.signature.empty()) return "the signature is empty";
  const size_t raw = 2 * CurveOf(key).value_or(&kDefaultCurve)->scalar_bytes();
  if (item.format.encoding == Encoding::kRaw) {
    return absl::StrCat("the signature is not ", raw, " bytes",
                        item.signature.starts_with('\x30')
                            ? "; it may need --encoding der"
                            : "");
  }
  return item.signature.size() == raw
             ? "the signature is not DER; it may need --encoding raw"
             : "the signature is not minimal DER";
}

// An item on its way to a verdict. It is valid if any of its keys finds it so.
struct Trial {
  // Keeps the outcome that comes nearest to valid, and the first such.
  void Note(Outcome found, std::string_view cause = "") {
    if (outcome && *outcome <= found) return;
    outcome = found;
    item.error = cause;
  }

  Item& item;
  absl::Span<const Client::Key> keys;  // Those yet to be tried.
  std::optional<Outcome> outcome;
};

absl::Status NoteResult(const siglane_result& result, Trial& trial) {
  const Client::Key& key = trial.keys.front();
  if (RefusesTheCurve(result, key.curve)) {
    trial.Note(Outcome::kBadPublicKey, result.error);
  } else if (result.status == SIGLANE_BAD_PUBLIC_KEY) {
    trial.Note(Outcome::kBadPublicKey);
  } else if (result.status == SIGLANE_BAD_INPUT) {
    trial.Note(Outcome::kBadInput);
  } else if (result.status != SIGLANE_OK) {
    return client::ToStatus(result);
  } else if (result.verdict == SIGLANE_MALFORMED) {
    trial.Note(Outcome::kMalformed, WhyMalformed(trial.item, key));
  } else {
    trial.Note(result.verdict == SIGLANE_VALID ? Outcome::kValid
                                               : Outcome::kInvalid);
  }
  return absl::OkStatus();
}

class VerifyCommand {
 public:
  VerifyCommand(const BatchFlags& flags, Client& client, size_t passed_over)
      : flags_(flags),
        client_(client),
        define_curves_(AskTheServerOnce(client)),
        report_(flags, passed_over) {}

  absl::StatusOr<ExitCode> Run() {
    RETURN_IF_ERROR(ChooseKeys());
    ASSIGN_OR_RETURN(const auto hashings, HashingsOfFiles());
    const absl::Status status = ForEachBatch(
        flags_.source, [this](auto& batch) { return VerifyBatch(batch); },
        hashings);
    report_.PrintSummary(status.ok());
    RETURN_IF_ERROR(status);
    RETURN_IF_ERROR(FlushOutput());
    return report_.exit_code();
  }

 private:
  absl::Status ChooseKeys() {
    if (!flags_.curve.empty()) {
      ASSIGN_OR_RETURN(curve_, ChooseCurve(flags_.curve, &client_));
      if (!curve_->signs()) {
        return Invalid("--curve: ", curve_->name, " is only for key agreement");
      }
    }
    const std::string& id = flags_.source.key_id;
    if (!flags_.public_key_file.empty()) return LoadKeys();
    if (id.empty()) {
      return flags_.source.files.empty()
                 ? absl::OkStatus()
                 : Invalid("give --public-key FILE or --key ID");
    }
    RETURN_IF_ERROR(FindServerKey(client_, id, SIGLANE_FOR_SIGNING).status());
    RETURN_IF_ERROR(ListServerKeys(id));
    trusted_keys_ = server_keys_[id];
    return trusted_keys_.empty() ? Invalid(NoSuchKey(id)) : absl::OkStatus();
  }

  absl::Status LoadKeys() {
    ASSIGN_OR_RETURN(const Backend* const backend, Backend::Select());
    // A private key's file may stand in for the public key, and is held
    // briefly.
    AllowUnlockedSecrets();
    const absl::StatusOr<std::vector<PublicKey>> keys =
        LoadPublicKeys(flags_.public_key_file, flags_.passphrase_file, *backend,
                       curve_, define_curves_);
    if (!keys.ok()) return Invalid(keys.status().message());
    for (const PublicKey& key : *keys) trusted_keys_.push_back(AsListed(key));
    return absl::OkStatus();
  }

  // Every published version, the current one first. An empty `id` is all ids.
  absl::Status ListServerKeys(const std::string& id) {
    ASSIGN_OR_RETURN(KeyList keys, client::ListKeyVersions(client_, id));
    std::ranges::sort(keys, {}, &Client::Key::state);
    server_keys_.clear();
    for (Client::Key& key : keys) {
      if (key.purpose != SIGLANE_FOR_SIGNING) continue;
      if (curve_ != nullptr && CurveName(key) != curve_->name) continue;
      server_keys_[key.id].push_back(std::move(key));
    }
    return absl::OkStatus();
  }

  std::string NoSuchKey(const std::string& id) const {
    return "the server has no signing key \"" + id + "\"" +
           (curve_ == nullptr ? "" : std::string(" on ") + curve_->name);
  }

  // An error if the flags suit none of the keys.
  absl::StatusOr<std::vector<Hashing>> HashingsOfFiles() const {
    std::vector<Hashing> hashings;
    if (flags_.source.files.empty()) return hashings;
    absl::Status unsuited;
    for (const Client::Key& key : trusted_keys_) {
      const auto hashing = Hashing::For(key, flags_.source.NewItem().format);
      unsuited.Update(hashing.status());
      if (hashing.ok() && std::ranges::count(hashings, *hashing) == 0) {
        hashings.push_back(*hashing);
      }
    }
    if (hashings.empty()) return unsuited;
    return hashings;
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

  // Null if the item's error is set instead.
  const KeyList* KeysOfLine(Item& item) {
    if (!item.public_key.empty()) {
      const auto [known, added] = parsed_keys_.try_emplace(item.public_key);
      if (added) {
        const absl::StatusOr<PublicKey> key =
            ParsePublicKey(AsBytes(item.public_key), curve_, define_curves_);
        known->second = key.ok()
                            ? absl::StatusOr<KeyList>(KeyList{AsListed(*key)})
                            : key.status();
      }
      if (known->second.ok()) return &*known->second;
      item.error =
          absl::StrCat("\"public_key\" ", known->second.status().message());
    } else if (item.key_id.empty()) {
      item.error = R"("public_key" is missing; or give --public-key or --key)";
    } else if (const auto keys = server_keys_.find(item.key_id);
               keys != server_keys_.end()) {
      return &keys->second;
    } else {
      item.error = NoSuchKey(item.key_id);
    }
    return nullptr;
  }

  // With its keys, or else with its verdict.
  Trial Prepare(Item& item) {
    if (!item.error.empty()) return {item, {}, Outcome::kBadInput};
    if (!item.file.empty()) {
      const Outcome outcome = ReadSignature(item);
      if (!item.error.empty()) return {item, {}, outcome};
    }
    // Whoever wrote the line must not choose the key in the user's place.
    if (!trusted_keys_.empty()) return {item, trusted_keys_};
    if (const KeyList* keys = KeysOfLine(item)) return {item, *keys};
    return {item, {}, Outcome::kBadPublicKey};
  }

  // Hashes the item for the next key that suits it. False if there is none.
  static bool MoveToASuitedKey(Trial& trial) {
    for (; !trial.keys.empty(); trial.keys.remove_prefix(1)) {
      const auto hashing = Hashing::For(trial.keys.front(), trial.item.format);
      if (hashing.ok() && trial.item.HashWith(*hashing)) return true;
      trial.Note(Outcome::kBadInput, std::string(hashing.status().message()));
    }
    return false;
  }

  // Tries one more key on each item that is not yet valid. False if none is
  // left to try.
  absl::StatusOr<bool> TryNextKeys(std::vector<Trial>& trials) {
    MixedCall<siglane_verify_item> call;
    std::vector<Trial*> tried;
    for (Trial& trial : trials) {
      if (trial.outcome == Outcome::kValid || !MoveToASuitedKey(trial))
        continue;
      const Client::Key& key = trial.keys.front();
      siglane_verify_item sent = {BytesOf(key.public_key),
                                  BytesOf(trial.item.digest),
                                  BytesOf(trial.item.signature)};
      SetFormat(trial.item, sent);
      call.Add(sent, {key.curve, key.binary_curve});
      tried.push_back(&trial);
    }
    const std::vector<Client::Result> results = call.Run(client_);
    for (size_t i = 0; i < tried.size(); ++i) {
      RETURN_IF_ERROR(NoteResult(*results[i], *tried[i]));
      tried[i]->keys.remove_prefix(1);
    }
    return !tried.empty();
  }

  absl::Status VerifyBatch(std::vector<Item>& batch) {
    const auto names_a_key = [](const Item& item) {
      return item.public_key.empty() && !item.key_id.empty();
    };
    if (trusted_keys_.empty() && std::ranges::any_of(batch, names_a_key)) {
      RETURN_IF_ERROR(ListServerKeys(""));
    }
    parsed_keys_.clear();
    std::vector<Trial> trials;
    trials.reserve(batch.size());
    for (Item& item : batch) trials.push_back(Prepare(item));

    for (bool more = true; more;) {
      ASSIGN_OR_RETURN(more, TryNextKeys(trials));
    }
    for (const Trial& trial : trials) {
      report_.Add(trial.item, trial.outcome.value());
    }
    return absl::OkStatus();
  }

  const BatchFlags& flags_;
  Client& client_;
  const OnUndefinedCurve define_curves_;
  const Curve* curve_ = nullptr;  // If the flags state it.
  KeyList trusted_keys_;          // From the flags.
  // For one batch: the lines' keys by their text, and the server's by their id.
  absl::node_hash_map<std::string, absl::StatusOr<KeyList>> parsed_keys_;
  absl::node_hash_map<std::string, KeyList> server_keys_;
  VerifyReport report_;
};

}  // namespace

absl::StatusOr<ExitCode> VerifyItems(BatchFlags& flags) {
  const size_t passed_over = PassOverSignatures(flags.source);
  ASSIGN_OR_RETURN(Client client, client::Open(flags.call));
  return VerifyCommand(flags, client, passed_over).Run();
}

}  // namespace siglane::cli
