// siglane keys: lists the server's keys.

#include <algorithm>
#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "cli/call_flags.h"
#include "cli/command.h"
#include "cli/json_lines.h"
#include "cli/messages.h"
#include "cli/server_keys.h"
#include "crypto/key_file.h"

namespace siglane::cli {
namespace {

struct KeysFlags {
  client::CallOptions call;
  std::string id;
  bool json = false;
  bool pem = false;
};

const char* CurveName(v1::Curve curve) {
  if (curve == v1::CURVE_P256) return "P-256";
  return curve == v1::CURVE_X25519 ? "X25519" : "unknown";
}

void PrintTable(const v1::ListKeysResponse& list) {
  int width = 2;
  for (const v1::KeyInfo& key : list.keys()) {
    width = std::max<int>(width, Printable(key.key_id()).size());
  }
  absl::PrintF("%-*s  %-6s  %s\n", width, "ID", "CURVE", "SKI");
  for (const v1::KeyInfo& key : list.keys()) {
    absl::PrintF("%-*s  %-6s  %s\n", width, Printable(key.key_id()),
                 CurveName(key.curve()), SkiText(key.ski()));
  }
}

void PrintJson(const v1::ListKeysResponse& list) {
  for (const v1::KeyInfo& key : list.keys()) {
    absl::PrintF(
        "{\"key_id\":%s%s%s%s}\n", JsonString(key.key_id()),
        JsonMember("curve", CurveName(key.curve())),
        JsonMember("ski", SkiText(key.ski())),
        JsonMember("public_key", absl::Base64Escape(key.public_key())));
  }
}

absl::Status PrintKeys(const KeysFlags& flags) {
  client::Client client(flags.call);
  absl::StatusOr<v1::ListKeysResponse> list = v1::ListKeysResponse();
  if (flags.id.empty() && !flags.pem) {
    list = client.ListKeys();
    if (!list.ok()) return list.status();
  } else {
    const absl::StatusOr<v1::KeyInfo> key = FindServerKey(client, flags.id);
    if (!key.ok()) return key.status();
    *list->add_keys() = *key;
  }

  if (flags.pem) {
    const auto key = PublicKey::Parse(AsBytes(list->keys(0).public_key()));
    if (!key) return absl::InternalError("the server's key is not on P-256");
    absl::PrintF("%s", PublicKeyPem(*key));
  } else if (flags.json) {
    PrintJson(*list);
  } else {
    PrintTable(*list);
  }
  return FlushOutput();
}

Action DeclareKeys(CLI::App& app) {
  auto flags = std::make_shared<KeysFlags>();
  app.add_option("id", flags->id, "Only this key")->check(RefuseEmpty);
  CLI::Option* json =
      app.add_flag("--json", flags->json, "Write JSON Lines, with public keys");
  app.add_flag("--pem", flags->pem, "Write one public key as PEM")
      ->excludes(json);
  DeclareCallFlags(app, flags->call);
  return [flags] {
    const absl::Status status = PrintKeys(*flags);
    return status.ok() ? kSuccess : FailWith(status);
  };
}

const Registration kKeys({"keys", "List the server's keys", DeclareKeys});

}  // namespace
}  // namespace siglane::cli
