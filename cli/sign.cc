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
  SignCommand(const SignFlags& flags, Client& client)
      : flags_(flags), client_(client) {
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
    const absl::StatusOr<Client::Key> key =
        FindServerKey(client_, id, SIGLANE_FOR_SIGNING);
    if (key.ok()) key_ = *key;
    return key.status();
  }

  absl::Status SignBatch(std::vector<Item>& batch) {
    if (absl::Status status = Sign(batch); !status.ok()) return status;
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

  absl::Status Sign(std::vector<Item>& batch) {
    const std::string id = key_.id;
    std::vector<siglane_sign_item> sent;
    for (const Item& item : batch) {
      if (!item.error.empty()) continue;
      sent.push_back({.key_id = id.c_str(), .input = BytesOf(item.digest)});
      SetFormat(item.format, flags_.low_s, sent.back());
    }
    const std::vector<Client::Result> results = client_.Call(sent);

    std::string public_key = absl::Base64Escape(key_.public_key);
    auto next = results.begin();
    for (Item& item : batch) {
      if (!item.error.empty()) continue;
      const siglane_result& result = **next++;
      if (result.status == SIGLANE_BAD_INPUT) {
        item.error = result.error;
        continue;
      }
      if (result.status != SIGLANE_OK) return client::ToStatus(result);
      // The id passes to another key when the server's file is replaced.
      if (ViewOf(result.ski) != key_.ski) {
        if (absl::Status status = LookUpKey(id); !status.ok()) return status;
        if (ViewOf(result.ski) != key_.ski) {
          return absl::UnavailableError(
              "the server's key changed while it signed, or its replicas "
              "hold different keys");
        }
        public_key = absl::Base64Escape(key_.public_key);
      }
      item.signature = ViewOf(result.output);
      item.public_key = public_key;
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
  Client& client_;
  Client::Key key_;
  std::set<FileIdentity> inputs_;
  Tally tally_;
};

Action DeclareSign(CLI::App& app) {
  auto flags = std::make_shared<SignFlags>();
  app.add_option(
         "--key", flags->key_id,
         "The id of the server's key (default: its only one for signing)")
      ->type_name("ID")
      ->check(RefuseEmpty);
  DeclareItemFlags(app, flags->source, flags->signature_file,
                   "Where one file's signature goes (default: FILE.sig); - is "
                   "standard output");
  app.add_flag("--low-s", flags->low_s, "Make signatures with s <= n/2");
  DeclareCallFlags(app, flags->call);
  return [flags] {
    return WithClient(flags->call, [&](Client& client) {
      return SignCommand(*flags, client).Run();
    });
  };
}

const Registration kSign({"sign", "Sign files or JSON Lines", DeclareSign});

}  // namespace
}  // namespace siglane::cli
