// siglane keys: lists the server's keys.

#include <algorithm>
#include <memory>
#include <optional>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/pem_writer.h"
#include "base/status_macros.h"
#include "bgpsec/router_keys/key_writer.h"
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
  bool router_keys = false;
  bool slurm = false;
  std::optional<uint32_t> asn;
};

using KeyList = std::vector<Client::Key>;

void PrintTable(const KeyList& keys) {
  int width = 2;
  for (const Client::Key& key : keys) {
    width = std::max<int>(width, EscapeControls(key.id).size());
  }
  const bool any_bound = std::ranges::any_of(
      keys, [](const Client::Key& key) { return !key.bound_asns.empty(); });
  constexpr char kRow[] = "%-*s  %-6s  %-9s  %s\n";
  absl::PrintF(kRow, width, "ID", "CURVE", "PURPOSE",
               any_bound ? absl::StrFormat("%-40s  BOUND TO", "SKI") : "SKI");
  for (const Client::Key& key : keys) {
    std::string end = UpperHex(key.ski);
    if (!key.bound_asns.empty()) {
      absl::StrAppend(&end, "  AS", absl::StrJoin(key.bound_asns, ",AS"),
                      key.paths_only ? "" : " (raw signing allowed)");
    }
    absl::PrintF(kRow, width, EscapeControls(key.id), CurveName(key.curve),
                 PurposeName(key.purpose), end);
  }
}

void PrintJsonLines(const KeyList& keys) {
  for (const Client::Key& key : keys) {
    const std::string binding =
        key.bound_asns.empty()
            ? ""
            : absl::StrFormat(R"(,"bound_asns":[%s],"paths_only":%s)",
                              absl::StrJoin(key.bound_asns, ","),
                              key.paths_only ? "true" : "false");
    absl::PrintF("{\"key_id\":%s%s%s%s%s%s}\n", JsonString(key.id),
                 JsonMember("curve", CurveName(key.curve)),
                 JsonMember("purpose", PurposeName(key.purpose)),
                 JsonMember("ski", UpperHex(key.ski)),
                 JsonMember("public_key", absl::Base64Escape(key.public_key)),
                 binding);
  }
}

// A record for each AS that a key is bound to, or else for `asn`.
absl::StatusOr<std::vector<bgpsec::RouterKey>> AsRouterKeys(
    const KeyList& keys, std::optional<uint32_t> asn) {
  std::vector<bgpsec::RouterKey> records;
  for (const Client::Key& key : keys) {
    const auto parsed = PublicKey::Parse(kP256, AsBytes(key.public_key));
    if (!parsed) continue;
    if (asn && !key.bound_asns.empty() &&
        std::ranges::count(key.bound_asns, *asn) == 0) {
      return Invalid("the key ", Quoted(key.id), " is not bound to AS", *asn);
    }
    for (const uint32_t one : asn ? std::vector{*asn} : key.bound_asns) {
      records.push_back({{one, parsed->ComputeSki()}, *parsed});
    }
  }
  if (!records.empty()) return records;
  return Invalid(
      "no such key is bound to an AS; serve it with --bind-key, or name it and "
      "give --asn");
}

absl::StatusOr<ExitCode> PrintKeys(const KeysFlags& flags) {
  const bool publishing = flags.router_keys || flags.slurm;
  if (flags.asn && !publishing)
    return Invalid("--asn goes with --router-keys or --slurm");
  ASSIGN_OR_RETURN(Client client, client::Open(flags.call));
  KeyList keys;
  if (flags.id.empty() && !flags.pem && !flags.stub && !flags.asn) {
    ASSIGN_OR_RETURN(keys, client::ListKeys(client));
  } else {
    const uint32_t purpose = flags.stub || publishing ? SIGLANE_FOR_SIGNING : 0;
    ASSIGN_OR_RETURN(keys.emplace_back(),
                     FindServerKey(client, flags.id, purpose));
  }

  if (publishing) {
    ASSIGN_OR_RETURN(const auto records, AsRouterKeys(keys, flags.asn));
    absl::PrintF("%s", flags.slurm
                           ? bgpsec::RouterKeysAsSlurm(records)
                           : bgpsec::RouterKeysAsJson(records, "siglane keys"));
  } else if (flags.stub) {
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
  CLI::Option* stub =
      app.add_flag(
             "--stub", flags->stub,
             "Write the file that stands for one key in the OpenSSL provider")
          ->excludes(as_json, pem);
  CLI::Option* router_keys =
      app.add_flag("--router-keys", flags->router_keys,
                   "Write the bound keys as an RPKI validator's JSON")
          ->excludes(as_json, pem, stub);
  app.add_flag("--slurm", flags->slurm, "Write the bound keys as a SLURM file")
      ->excludes(as_json, pem, stub, router_keys);
  DeclareAs(app, "--asn", flags->asn,
            "Write one key for this AS, even if it is not bound");
  DeclareCallFlags(app, flags->call);
  return [flags] { return PrintKeys(*flags); };
}

}  // namespace siglane::cli
