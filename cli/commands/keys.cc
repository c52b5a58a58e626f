// siglane keys: lists the server's keys.

#include <algorithm>
#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "base/escape.h"
#include "base/pem_writer.h"
#include "base/status_macros.h"
#include "cli/calls/server_keys.h"
#include "cli/command.h"
#include "cli/commands/flags.h"
#include "cli/items/json_lines.h"
#include "client/provider/stub.h"

namespace siglane::cli {
namespace {

struct KeysFlags {
  client::CallOptions call;
  std::string id;
  bool json = false;
  bool pem = false;
  bool stub = false;
};

using KeyList = std::vector<Client::Key>;

void PrintTable(const KeyList& keys) {
  int width = 2;
  for (const Client::Key& key : keys) {
    width = std::max<int>(width, EscapeControls(key.id).size());
  }
  absl::PrintF("%-*s  %-6s  %-9s  %s\n", width, "ID", "CURVE", "PURPOSE",
               "SKI");
  for (const Client::Key& key : keys) {
    absl::PrintF("%-*s  %-6s  %-9s  %s\n", width, EscapeControls(key.id),
                 CurveName(key.curve), PurposeName(key.purpose),
                 UpperHex(key.ski));
  }
}

void PrintJsonLines(const KeyList& keys) {
  for (const Client::Key& key : keys) {
    absl::PrintF("{\"key_id\":%s%s%s%s%s}\n", JsonString(key.id),
                 JsonMember("curve", CurveName(key.curve)),
                 JsonMember("purpose", PurposeName(key.purpose)),
                 JsonMember("ski", UpperHex(key.ski)),
                 JsonMember("public_key", absl::Base64Escape(key.public_key)));
  }
}

absl::StatusOr<ExitCode> PrintKeys(const KeysFlags& flags) {
  ASSIGN_OR_RETURN(Client client, client::Open(flags.call));
  KeyList keys;
  if (flags.id.empty() && !flags.pem && !flags.stub) {
    ASSIGN_OR_RETURN(keys, client::ListKeys(client));
  } else {
    const uint32_t purpose = flags.stub ? SIGLANE_FOR_SIGNING : 0;
    ASSIGN_OR_RETURN(keys.emplace_back(),
                     FindServerKey(client, flags.id, purpose));
  }

  if (flags.stub) {
    ASSIGN_OR_RETURN(const std::string pem,
                     provider::StubPem(keys[0].id, keys[0].public_key));
    absl::PrintF("%s", pem);
  } else if (flags.pem) {
    absl::PrintF("%s", ToPem("PUBLIC KEY", keys[0].public_key));
  } else {
    (flags.json ? PrintJsonLines : PrintTable)(keys);
  }
  RETURN_IF_ERROR(FlushOutput());
  return kSuccess;
}

}  // namespace

Action DeclareKeys(CLI::App& app) {
  auto flags = std::make_shared<KeysFlags>();
  app.add_option("id", flags->id, "Only this key")->check(RefuseEmpty);
  CLI::Option* as_json =
      app.add_flag("--json", flags->json, "Write JSON Lines, with public keys");
  CLI::Option* pem =
      app.add_flag("--pem", flags->pem, "Write one public key as PEM")
          ->excludes(as_json);
  app.add_flag("--stub", flags->stub,
               "Write the file that stands for one key in the OpenSSL provider")
      ->excludes(as_json, pem);
  DeclareCallFlags(app, flags->call);
  return [flags] { return PrintKeys(*flags); };
}

}  // namespace siglane::cli
