// siglane verify: has the server verify files or JSON Lines.

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/call_flags.h"
#include "cli/command.h"
#include "cli/input_file.h"
#include "cli/json_lines.h"
#include "cli/messages.h"
#include "cli/server_keys.h"
#include "crypto/backend.h"
#include "crypto/key_file.h"
#include "crypto/key_file/text.h"
#include "crypto/secret_memory.h"

namespace siglane::cli {
namespace {

struct VerifyFlags {
  client::CallOptions call;
  ItemSource source{.purpose = ItemSource::Purpose::kVerify};
  std::string key_id;
  std::string public_key_file;
  std::string passphrase_file;
  std::string signature_file;
  bool require_low_s = false;
};

enum class Outcome { kValid, kInvalid, kMalformed, kBadPublicKey, kBadInput };

const char* OutcomeName(Outcome outcome) {
  constexpr const char* kNames[] = {"valid", "invalid", "malformed_signature",
                                    "bad_public_key", "bad_input"};
  return kNames[static_cast<int>(outcome)];
}

absl::StatusOr<Outcome> OutcomeOf(const siglane_result& result) {
  if (result.status == SIGLANE_BAD_PUBLIC_KEY) return Outcome::kBadPublicKey;
  if (result.status == SIGLANE_BAD_INPUT) return Outcome::kBadInput;
  if (result.status != SIGLANE_OK) return client::ToStatus(result);
  if (result.verdict == SIGLANE_MALFORMED) return Outcome::kMalformed;
  return result.verdict == SIGLANE_VALID ? Outcome::kValid : Outcome::kInvalid;
}

std::string WhyMalformed(const Item& item) {
  if (item.format.encoding == Encoding::kRaw) {
    return item.signature.starts_with('\x30')
               ? "the signature is not 64 bytes; it may need --encoding der"
               : "the signature is not 64 bytes";
  }
  return item.signature.size() == 64
             ? "the signature is not DER; it may need --encoding raw"
             : "the signature is not minimal DER";
}

// Binary, as OpenSSL writes it, or that in hex or base64.
void ReadSignatureFile(const std::string& name, Item& item) {
  InputFile file(name);
  std::string content;
  for (std::string_view piece;
       content.size() < kMaxSignatureInput && !(piece = file.Read()).empty();) {
    content += piece.substr(0, kMaxSignatureInput - content.size());
  }
  if (!file.status().ok()) {
    item.error = absl::StrCat(Printable(name), ": ", file.status().message());
  }
  item.signature = DecodeHexOrBase64(key_file::View(key_file::ToUtf8(content)))
                       .value_or(content);
}

absl::StatusOr<std::string> LoadSpki(const VerifyFlags& flags) {
  const absl::StatusOr<const Backend*> backend = Backend::Select();
  if (!backend.ok()) return backend.status();
  // A private key's file may stand in for the public key, and is held briefly.
  AllowUnlockedSecrets();
  const absl::StatusOr<PublicKey> key =
      LoadPublicKey(flags.public_key_file, flags.passphrase_file, **backend);
  if (!key.ok()) return absl::InvalidArgumentError(key.status().message());
  return std::string(AsChars(key->Spki()));
}

class VerifyCommand {
 public:
  VerifyCommand(const VerifyFlags& flags, Client& client)
      : flags_(flags), client_(client) {}

  ExitCode Run() {
    absl::Status status = ChooseKey();
    if (status.ok()) {
      status = ForEachBatch(flags_.source, [this](std::vector<Item>& batch) {
        return VerifyBatch(batch);
      });
    }
    if (!status.ok()) return FailWith(status);
    if (!tally_.any_failed()) return kSuccess;
    tally_.PrintSummary("not valid");
    return bad_input_ ? kBadInput : kNotValid;
  }

 private:
  absl::Status ChooseKey() {
    if (!flags_.public_key_file.empty()) {
      absl::StatusOr<std::string> spki = LoadSpki(flags_);
      if (spki.ok()) trusted_key_ = *spki;
      return spki.status();
    }
    if (!flags_.key_id.empty()) {
      const absl::StatusOr<Client::Key> key =
          FindServerKey(client_, flags_.key_id, SIGLANE_FOR_SIGNING);
      if (key.ok()) trusted_key_ = key->public_key;
      return key.status();
    }
    if (flags_.source.files.empty()) return absl::OkStatus();
    return absl::InvalidArgumentError("give --public-key FILE or --key ID");
  }

  // Gives the item its signature, and its key as a SubjectPublicKeyInfo, or an
  // error and the verdict for that.
  Outcome Prepare(Item& item) {
    if (item.error.empty() && !item.file.empty()) {
      const std::string& name = flags_.signature_file;
      if (item.file == "-" && (name.empty() || name == "-")) {
        item.error = "give its signature's file with --signature";
      } else {
        ReadSignatureFile(name.empty() ? item.file + ".sig" : name, item);
      }
    }
    if (!item.error.empty()) return Outcome::kBadInput;
    // Whoever wrote the line must not choose the key in the user's place.
    if (trusted_key_) {
      item.public_key = *trusted_key_;
    } else if (item.public_key.empty()) {
      item.error = R"("public_key" is missing; or give --public-key or --key)";
    } else {
      const auto [known, added] = parsed_keys_.try_emplace(item.public_key);
      if (added) known->second = ParsePublicKey(AsBytes(item.public_key));
      if (known->second.ok()) {
        item.public_key = AsChars(known->second->Spki());
      } else {
        item.error =
            absl::StrCat("\"public_key\" ", known->second.status().message());
      }
    }
    return item.error.empty() ? Outcome::kInvalid : Outcome::kBadPublicKey;
  }

  absl::Status VerifyBatch(std::vector<Item>& batch) {
    parsed_keys_.clear();
    std::vector<Outcome> outcomes;
    std::vector<siglane_verify_item> sent;
    outcomes.reserve(batch.size());
    for (Item& item : batch) {
      outcomes.push_back(Prepare(item));
      if (!item.error.empty()) continue;
      sent.push_back({BytesOf(item.public_key), BytesOf(item.digest),
                      BytesOf(item.signature)});
      SetFormat(item.format, flags_.require_low_s, sent.back());
    }
    const std::vector<Client::Result> results = client_.Call(sent);
    auto next = results.begin();
    for (size_t i = 0; i < batch.size(); ++i) {
      if (!batch[i].error.empty()) continue;
      const absl::StatusOr<Outcome> outcome = OutcomeOf(**next++);
      if (!outcome.ok()) return outcome.status();
      outcomes[i] = *outcome;
    }
    for (size_t i = 0; i < batch.size(); ++i) Report(batch[i], outcomes[i]);
    return absl::OkStatus();
  }

  void Report(const Item& item, Outcome verdict) {
    bad_input_ |=
        verdict == Outcome::kBadInput || verdict == Outcome::kBadPublicKey;
    const std::string error =
        verdict == Outcome::kMalformed ? WhyMalformed(item) : item.error;
    const std::string failure = error.empty() ? OutcomeName(verdict) : error;
    tally_.Add(item, verdict == Outcome::kValid ? "" : failure);
    if (item.file.empty()) {
      absl::PrintF("%s,\"verdict\":\"%s\"%s}\n", item.json,
                   OutcomeName(verdict),
                   error.empty() ? "" : JsonMember("error", error));
    } else {
      absl::PrintF("%s: %s%s\n", Printable(item.file), OutcomeName(verdict),
                   error.empty() ? "" : " (" + error + ")");
    }
  }

  const VerifyFlags& flags_;
  Client& client_;
  std::optional<std::string> trusted_key_;
  // By their text, for one batch.
  absl::flat_hash_map<std::string, absl::StatusOr<PublicKey>> parsed_keys_;
  Tally tally_;
  bool bad_input_ = false;
};

Action DeclareVerify(CLI::App& app) {
  auto flags = std::make_shared<VerifyFlags>();
  CLI::Option* file =
      app.add_option("--public-key", flags->public_key_file,
                     "The signer's key, certificate or certificate request")
          ->type_name("FILE")
          ->check(RefuseEmpty);
  app.add_option("--passphrase-file", flags->passphrase_file,
                 "Its passphrase, if that file is an encrypted private key")
      ->type_name("FILE")
      ->needs(file);
  app.add_option("--key", flags->key_id,
                 "Or the id of one of the server's keys")
      ->type_name("ID")
      ->check(RefuseEmpty)
      ->excludes(file);
  DeclareItemFlags(
      app, flags->source, flags->signature_file,
      "One file's signature (default: FILE.sig); - is standard input");
  app.add_flag("--require-low-s", flags->require_low_s,
               "Find signatures with s > n/2 invalid");
  DeclareCallFlags(app, flags->call);
  return [flags] {
    return WithClient(flags->call, [&](Client& client) {
      return VerifyCommand(*flags, client).Run();
    });
  };
}

const Registration kVerify({"verify", "Verify files or JSON Lines",
                            DeclareVerify});

}  // namespace
}  // namespace siglane::cli
