// siglane sign: has the server sign files or JSON Lines.

#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "cli/batch/commands.h"
#include "cli/calls/server_keys.h"
#include "cli/items/json_lines.h"
#include "cli/items/signature_file.h"

namespace siglane::cli {
namespace {

using FileIdentity = std::pair<dev_t, ino_t>;

std::optional<FileIdentity> Identify(const std::string& file) {
  struct stat info{};
  const int result =
      file == "-" ? fstat(STDIN_FILENO, &info) : stat(file.c_str(), &info);
  if (result != 0 || !S_ISREG(info.st_mode)) return std::nullopt;
  return FileIdentity(info.st_dev, info.st_ino);
}

class SignCommand {
 public:
  SignCommand(const BatchFlags& flags, Client& client)
      : flags_(flags), client_(client) {
    for (const std::string& file : flags.source.files) {
      if (const auto identity = Identify(file)) inputs_.insert(*identity);
    }
  }

  absl::StatusOr<ExitCode> Run() {
    RETURN_IF_ERROR(ChooseKey());
    RETURN_IF_ERROR(ForEachBatch(
        flags_.source, [this](auto& batch) { return SignBatch(batch); }));
    tally_.PrintSummary("not signed");
    return tally_.any_failed() ? kBadInput : kSuccess;
  }

 private:
  absl::Status ChooseKey() {
    const ItemSource& source = flags_.source;
    const absl::StatusOr<Client::Key> key =
        FindServerKey(client_, source.key_id, SIGLANE_FOR_SIGNING);
    if (key.ok()) {
      default_id_ = key->id;
      Remember(*key);
      return absl::OkStatus();
    }
    default_id_ = key.status();
    const bool lines_may_choose = source.files.empty() && source.key_id.empty();
    return lines_may_choose && absl::IsNotFound(key.status()) ? absl::OkStatus()
                                                              : key.status();
  }

  void Remember(const Client::Key& key) {
    public_keys_[key.ski] = absl::Base64Escape(key.public_key);
  }

  // In base64. An id passes to another key when the server's file is replaced,
  // so only the SKI tells which key signed.
  absl::StatusOr<std::string> PublicKeyOf(std::string_view ski) {
    if (!public_keys_.contains(ski)) {
      ASSIGN_OR_RETURN(const auto keys, client::ListKeys(client_));
      for (const Client::Key& key : keys) Remember(key);
    }
    const auto found = public_keys_.find(ski);
    if (found != public_keys_.end()) return found->second;
    return absl::FailedPreconditionError(
        "the server's key changed while it signed, or its replicas hold "
        "different keys");
  }

  absl::Status SignBatch(std::vector<Item>& batch) {
    RETURN_IF_ERROR(Sign(batch));
    for (Item& item : batch) {
      if (item.file.empty()) {
        PrintLine(item);
      } else {
        if (item.error.empty()) item.error = WriteSignature(item);
        if (!item.error.empty()) PrintError(item.file + ": " + item.error);
      }
      tally_.Add(item, item.error);
    }
    return absl::OkStatus();
  }

  absl::Status Sign(std::vector<Item>& batch) {
    std::vector<siglane_sign_item> sent;
    for (Item& item : batch) {
      if (item.error.empty() && item.key_id.empty() && !default_id_.ok()) {
        item.error = std::string(default_id_.status().message());
      }
      if (!item.error.empty()) continue;
      const std::string& id = item.key_id.empty() ? *default_id_ : item.key_id;
      sent.push_back({.key_id = id.c_str(), .input = BytesOf(item.digest)});
      SetFormat(item.format, item.low_s, sent.back());
    }
    const std::vector<Client::Result> results = client_.Call(sent);

    auto next = results.begin();
    for (Item& item : batch) {
      if (!item.error.empty()) continue;
      const siglane_result& result = **next++;
      if (SpoilsOnlyTheItem(result.status, item)) {
        item.error = result.error;
        continue;
      }
      if (result.status != SIGLANE_OK) return client::ToStatus(result);
      ASSIGN_OR_RETURN(item.public_key, PublicKeyOf(ViewOf(result.ski)));
      item.signature = ViewOf(result.output);
    }
    return absl::OkStatus();
  }

  bool SpoilsOnlyTheItem(siglane_status status, const Item& item) const {
    const bool own_key = !item.key_id.empty() && flags_.source.key_id.empty();
    return status == SIGLANE_BAD_INPUT ||
           (own_key && (status == SIGLANE_NO_SUCH_KEY ||
                        status == SIGLANE_DENIED || status == SIGLANE_REFUSED));
  }

  static void PrintLine(const Item& item) {
    if (!item.error.empty()) {
      absl::PrintF("%s%s}\n", item.json, JsonMember("error", item.error));
      return;
    }
    absl::PrintF(
        R"(%s,"hash":"%s","encoding":"%s","signature":"%s","public_key":"%s"})"
        "\n",
        item.json, NameOf(item.format.hash), NameOf(item.format.encoding),
        absl::Base64Escape(item.signature), item.public_key);
  }

  // Returns what went wrong, if anything.
  std::string WriteSignature(const Item& item) const {
    std::string name = flags_.signature_file;
    if (name.empty())
      name = item.file == "-" ? "-" : item.file + kSignatureSuffix;
    if (name == "-") {
      if (isatty(STDOUT_FILENO) == 1) {
        return "a signature is binary; redirect the output or give --signature";
      }
      absl::PrintF("%s", item.signature);
      return "";
    }
    if (const auto identity = Identify(name);
        identity && inputs_.contains(*identity)) {
      return "its signature would overwrite " + name +
             ", which is also to be signed";
    }
    std::ofstream file(name, std::ios::binary);
    file << item.signature;
    file.close();
    return file ? ""
                : absl::StrCat("cannot write ", name, ": ", SystemMessage());
  }

  const BatchFlags& flags_;
  Client& client_;
  // For the items that name no key.
  absl::StatusOr<std::string> default_id_;
  std::map<std::string, std::string, std::less<>> public_keys_;  // By SKI.
  std::set<FileIdentity> inputs_;
  Tally tally_;
};

}  // namespace

absl::StatusOr<ExitCode> SignItems(BatchFlags& flags) {
  PassOverSignatures(flags.source);
  ASSIGN_OR_RETURN(Client client, client::Open(flags.call));
  return SignCommand(flags, client).Run();
}

}  // namespace siglane::cli
