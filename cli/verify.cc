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

// A verdict that this version does not know is not valid.
const char* VerdictName(v1::Verdict verdict) {
  switch (verdict) {
    case v1::VERDICT_VALID:
      return "valid";
    case v1::VERDICT_MALFORMED_SIGNATURE:
      return "malformed_signature";
    case v1::VERDICT_BAD_PUBLIC_KEY:
      return "bad_public_key";
    case v1::VERDICT_BAD_INPUT:
      return "bad_input";
    default:
      return "invalid";
  }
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
  explicit VerifyCommand(const VerifyFlags& flags)
      : flags_(flags), client_(flags.call) {}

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
      const absl::StatusOr<v1::KeyInfo> key =
          FindServerKey(client_, flags_.key_id);
      if (key.ok()) trusted_key_ = key->public_key();
      return key.status();
    }
    if (flags_.source.files.empty()) return absl::OkStatus();
    return absl::InvalidArgumentError("give --public-key FILE or --key ID");
  }

  // Gives the item its signature, and its key as a SubjectPublicKeyInfo, or an
  // error and the verdict for that.
  v1::Verdict Prepare(Item& item) {
    if (item.error.empty() && !item.file.empty()) {
      const std::string& name = flags_.signature_file;
      if (item.file == "-" && (name.empty() || name == "-")) {
        item.error = "give its signature's file with --signature";
      } else {
        ReadSignatureFile(name.empty() ? item.file + ".sig" : name, item);
      }
    }
    if (!item.error.empty()) return v1::VERDICT_BAD_INPUT;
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
    return item.error.empty() ? v1::VERDICT_UNSPECIFIED
                              : v1::VERDICT_BAD_PUBLIC_KEY;
  }

  absl::StatusOr<v1::VerifyBatchResponse> VerifyGroup(
      Format format, const std::vector<Item*>& items) {
    v1::VerifyBatchRequest request;
    request.set_require_low_s(flags_.require_low_s);
    SetFormat(format, request);
    absl::flat_hash_map<std::string, uint32_t> indexes;
    for (const Item* item : items) {
      const auto [key, added] =
          indexes.try_emplace(item->public_key, indexes.size());
      if (added) request.add_public_keys(item->public_key);
      v1::VerifyItem& sent = *request.add_items();
      sent.set_key_index(key->second);
      sent.set_digest(item->digest);
      sent.set_signature(item->signature);
    }
    return client_.Verify(request);
  }

  absl::Status VerifyBatch(std::vector<Item>& batch) {
    parsed_keys_.clear();
    std::vector<v1::Verdict> verdicts;
    verdicts.reserve(batch.size());
    for (Item& item : batch) verdicts.push_back(Prepare(item));
    for (const auto& [format, items] : GroupByFormat(batch)) {
      const auto response = VerifyGroup(format, items);
      if (!response.ok()) return response.status();
      for (int i = 0; i < response->verdicts_size(); ++i) {
        verdicts[items[i] - batch.data()] = response->verdicts(i);
      }
    }
    for (size_t i = 0; i < batch.size(); ++i) Report(batch[i], verdicts[i]);
    return absl::OkStatus();
  }

  void Report(const Item& item, v1::Verdict verdict) {
    bad_input_ |= verdict == v1::VERDICT_BAD_INPUT ||
                  verdict == v1::VERDICT_BAD_PUBLIC_KEY;
    const std::string error = verdict == v1::VERDICT_MALFORMED_SIGNATURE
                                  ? WhyMalformed(item)
                                  : item.error;
    const std::string failure = error.empty() ? VerdictName(verdict) : error;
    tally_.Add(item, verdict == v1::VERDICT_VALID ? "" : failure);
    if (item.file.empty()) {
      absl::PrintF("%s,\"verdict\":\"%s\"%s}\n", item.json,
                   VerdictName(verdict),
                   error.empty() ? "" : JsonMember("error", error));
    } else {
      absl::PrintF("%s: %s%s\n", Printable(item.file), VerdictName(verdict),
                   error.empty() ? "" : " (" + error + ")");
    }
  }

  const VerifyFlags& flags_;
  client::Client client_;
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
  return [flags] { return VerifyCommand(*flags).Run(); };
}

const Registration kVerify({"verify", "Verify files or JSON Lines",
                            DeclareVerify});

}  // namespace
}  // namespace siglane::cli
