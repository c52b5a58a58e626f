// siglane sign: has the server sign files or JSON Lines.

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>
#include <set>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "cli/call_flags.h"
#include "cli/command.h"
#include "cli/json_lines.h"
#include "cli/messages.h"
#include "cli/server_keys.h"

namespace siglane::cli {
namespace {

struct SignFlags {
  client::CallOptions call;
  ItemSource source{.purpose = ItemSource::Purpose::kSign};
  std::string key_id;
  std::string signature_file;
  bool low_s = false;
};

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
  explicit SignCommand(const SignFlags& flags)
      : flags_(flags), client_(flags.call) {
    for (const std::string& file : flags.source.files) {
      if (const auto identity = Identify(file)) inputs_.insert(*identity);
    }
  }

  ExitCode Run() {
    absl::Status status = LookUpKey(flags_.key_id);
    if (status.ok()) {
      status = ForEachBatch(flags_.source, [this](std::vector<Item>& batch) {
        return SignBatch(batch);
      });
    }
    if (!status.ok()) return FailWith(status);
    tally_.PrintSummary("not signed");
    return tally_.any_failed() ? kBadInput : kSuccess;
  }

 private:
  absl::Status LookUpKey(const std::string& id) {
    absl::StatusOr<v1::KeyInfo> key = FindServerKey(client_, id);
    if (key.ok()) key_ = *key;
    return key.status();
  }

  absl::Status SignBatch(std::vector<Item>& batch) {
    for (const auto& [format, items] : GroupByFormat(batch)) {
      if (absl::Status status = SignGroup(format, items); !status.ok())
        return status;
    }
    for (Item& item : batch) {
      if (item.file.empty()) {
        PrintLine(item);
      } else {
        if (item.error.empty()) item.error = WriteSignature(item);
        if (!item.error.empty())
          PrintError(Printable(item.file) + ": " + item.error);
      }
      tally_.Add(item, item.error);
    }
    return absl::OkStatus();
  }

  absl::Status SignGroup(Format format, const std::vector<Item*>& items) {
    v1::SignBatchRequest request;
    request.set_key_id(key_.key_id());
    request.set_low_s(flags_.low_s);
    SetFormat(format, request);
    for (const Item* item : items)
      request.add_items()->set_digest(item->digest);
    const absl::StatusOr<v1::SignBatchResponse> response =
        client_.Sign(request);
    if (!response.ok()) return response.status();

    // The id passes to another key when the server's file is replaced.
    if (response->ski() != key_.ski()) {
      if (absl::Status status = LookUpKey(request.key_id()); !status.ok())
        return status;
      if (response->ski() != key_.ski()) {
        return absl::UnavailableError(
            "the server's key changed while it signed");
      }
    }
    const std::string public_key = absl::Base64Escape(key_.public_key());
    for (int i = 0; i < request.items_size(); ++i) {
      const v1::SignResult& result = response->results(i);
      items[i]->signature = result.signature();
      items[i]->public_key = public_key;
      if (result.status() != v1::ITEM_STATUS_OK) {
        items[i]->error = "the server refused this item";
      }
    }
    return absl::OkStatus();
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
    if (name.empty()) name = item.file == "-" ? "-" : item.file + ".sig";
    if (name == "-") {
      if (isatty(STDOUT_FILENO) == 1) {
        return "a signature is binary; redirect the output or give --signature";
      }
      absl::PrintF("%s", item.signature);
      return "";
    }
    if (const auto identity = Identify(name);
        identity && inputs_.contains(*identity)) {
      return "its signature would overwrite " + Printable(name) +
             ", which is also to be signed";
    }
    std::ofstream file(name, std::ios::binary);
    file << item.signature;
    file.close();
    if (file) return "";
    const char* cause = std::strerror(errno);
    return "cannot write " + Printable(name) + ": " + cause;
  }

  const SignFlags& flags_;
  client::Client client_;
  v1::KeyInfo key_;
  std::set<FileIdentity> inputs_;
  Tally tally_;
};

Action DeclareSign(CLI::App& app) {
  auto flags = std::make_shared<SignFlags>();
  app.add_option("--key", flags->key_id,
                 "The id of the server's key (default: its only key)")
      ->type_name("ID")
      ->check(RefuseEmpty);
  DeclareItemFlags(app, flags->source, flags->signature_file,
                   "Where one file's signature goes (default: FILE.sig); - is "
                   "standard output");
  app.add_flag("--low-s", flags->low_s, "Make signatures with s <= n/2");
  DeclareCallFlags(app, flags->call);
  return [flags] { return SignCommand(*flags).Run(); };
}

const Registration kSign({"sign", "Sign files or JSON Lines", DeclareSign});

}  // namespace
}  // namespace siglane::cli
