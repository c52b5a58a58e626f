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
#include "base/text.h"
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
  SignCommand(BatchFlags& flags, Client& client)
      : flags_(flags), client_(client) {}

  absl::StatusOr<ExitCode> Run() {
    RETURN_IF_ERROR(ChooseKey());
    PassOverSignatures(flags_.source);
    for (const std::string& file : flags_.source.files) {
      if (const auto identity = Identify(file)) inputs_.insert(*identity);
    }
    RETURN_IF_ERROR(ForEachBatch(
        flags_.source, [this](auto& batch) { return SignBatch(batch); },
        file_hashings_));
    tally_.PrintSummary("not signed");
    return tally_.any_failed() ? kBadInput : kSuccess;
  }

 private:
  absl::Status ChooseKey() {
    const ItemSource& source = flags_.source;
    const absl::StatusOr<Client::Key> key = FindServerKey(
        client_, source.key_id, SIGLANE_FOR_SIGNING, source.key_ski);
    if (!key.ok()) {
      default_id_ = key.status();
      const bool lines_may_choose = source.files.empty() &&
                                    source.key_id.empty() &&
                                    source.key_ski.empty();
      return lines_may_choose && absl::IsNotFound(key.status())
                 ? absl::OkStatus()
                 : key.status();
    }
    default_id_ = key->id;
    Remember(*key);
    if (source.files.empty()) return absl::OkStatus();
    // So that a raw signature on a generic curve is known by its size.
    CurveOf(*key).IgnoreError();
    ASSIGN_OR_RETURN(file_hashings_.emplace_back(),
                     Hashing::For(*key, source.NewItem().format));
    return absl::OkStatus();
  }

  void Remember(const Client::Key& key) {
    keys_[{key.id, key.ski}] = key;
    if (key.state == SIGLANE_CURRENT) keys_[{key.id, ""}] = key;
  }

  // An empty `ski` stands for the current version. Null if the server lists no
  // such key. It is asked at most once after `listed_` is cleared.
  absl::StatusOr<const Client::Key*> Find(const std::string& id,
                                          std::string_view ski) {
    const std::pair<std::string, std::string> name(id, ski);
    if (!keys_.contains(name) && !std::exchange(listed_, true)) {
      ASSIGN_OR_RETURN(const auto keys, client::ListKeyVersions(client_));
      for (const Client::Key& key : keys) Remember(key);
    }
    const auto found = keys_.find(name);
    return found == keys_.end() ? nullptr : &found->second;
  }

  static absl::Status KeyChanged() {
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

  const std::string& IdOf(const Item& item) const {
    return item.key_id.empty() ? *default_id_ : item.key_id;
  }

  absl::Status Sign(std::vector<Item>& batch) {
    std::vector<Item*> pending;
    for (Item& item : batch) {
      if (item.error.empty() && item.key_id.empty() && !default_id_.ok()) {
        item.error = std::string(default_id_.status().message());
      }
      if (item.error.empty()) pending.push_back(&item);
    }
    for (int attempt = 0; attempt < 3 && !pending.empty(); ++attempt) {
      RETURN_IF_ERROR(HashEach(pending));
      RETURN_IF_ERROR(Attempt(pending));
    }
    return pending.empty() ? absl::OkStatus() : KeyChanged();
  }

  // Drops the items whose options do not suit their keys.
  absl::Status HashEach(std::vector<Item*>& items) {
    listed_ = false;
    for (Item* item : items) {
      ASSIGN_OR_RETURN(const Client::Key* key,
                       Find(IdOf(*item), item->key_ski));
      // The server will say what is wrong with a key that it does not list.
      const absl::StatusOr<Hashing> hashing =
          key != nullptr ? Hashing::For(*key, item->format)
                         : Hashing::For({}, {.hash = item->format.hash});
      if (!hashing.ok()) {
        item->error = std::string(hashing.status().message());
      } else if (!item->HashWith(*hashing)) {
        return KeyChanged();
      }
    }
    std::erase_if(items, [](const Item* item) { return !item->error.empty(); });
    return absl::OkStatus();
  }

  // Leaves the items that were hashed for another key than the one that signed.
  // An id passes from key to key, so only the SKI tells which that was.
  absl::Status Attempt(std::vector<Item*>& items) {
    MixedCall<siglane_sign_item> call;
    for (const Item* item : items) {
      siglane_sign_item sent = {.key_id = IdOf(*item).c_str(),
                                .input = BytesOf(item->digest)};
      SetFormat(*item, sent);
      call.Add(sent, {.key_ski = item->key_ski});
    }
    const std::vector<Client::Result> results = call.Run(client_);

    listed_ = false;
    auto next = results.begin();
    for (Item* item : std::exchange(items, {})) {
      const siglane_result& result = **next++;
      if (SpoilsOnlyTheItem(result.status, *item)) {
        item->error = result.error;
        continue;
      }
      if (result.status != SIGLANE_OK) return client::ToStatus(result);
      ASSIGN_OR_RETURN(const Client::Key* key,
                       Find(IdOf(*item), ViewOf(result.ski)));
      if (key == nullptr) return KeyChanged();
      const absl::StatusOr<Hashing> right = Hashing::For(*key, item->format);
      if (right.ok() && *right == item->hashing) {
        item->public_key = absl::Base64Escape(key->public_key);
        item->signature = ViewOf(result.output);
      } else {
        if (item->key_ski.empty()) keys_[{key->id, ""}] = *key;
        items.push_back(item);
      }
    }
    return absl::OkStatus();
  }

  bool SpoilsOnlyTheItem(siglane_status status, const Item& item) const {
    const bool own_key =
        (!item.key_id.empty() && flags_.source.key_id.empty()) ||
        item.key_ski != flags_.source.key_ski;
    return status == SIGLANE_BAD_INPUT ||
           (own_key && (status == SIGLANE_NO_SUCH_KEY ||
                        status == SIGLANE_DENIED || status == SIGLANE_REFUSED));
  }

  static void PrintLine(const Item& item) {
    if (!item.error.empty()) {
      absl::PrintF("%s%s}\n", item.json, JsonMember("error", item.error));
      return;
    }
    const std::optional<std::string>& id = item.format.sm2_id;
    absl::PrintF(
        R"(%s%s,"hash":"%s","encoding":"%s","signature":"%s","public_key":"%s"})"
        "\n",
        item.json, id && IsUtf8(*id) ? JsonMember("sm2_id", *id) : "",
        NameOf(item.hashing.value().hash), NameOf(item.format.encoding),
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

  BatchFlags& flags_;
  Client& client_;
  // For the items that name no key.
  absl::StatusOr<std::string> default_id_;
  // By id and SKI.
  std::map<std::pair<std::string, std::string>, Client::Key> keys_;
  bool listed_ = false;
  std::vector<Hashing> file_hashings_;
  std::set<FileIdentity> inputs_;
  Tally tally_;
};

}  // namespace

absl::StatusOr<ExitCode> SignItems(BatchFlags& flags) {
  ASSIGN_OR_RETURN(Client client, client::Open(flags.call));
  return SignCommand(flags, client).Run();
}

}  // namespace siglane::cli
