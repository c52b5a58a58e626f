// siglane keys: lists the server's keys.

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <set>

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
#include "cli/commands/key_flags.h"
#include "cli/items/json_lines.h"
#include "cli/keys/jwks.h"
#include "client/provider/stub.h"
#include "server/keys/key_folder.h"

namespace siglane::cli {
namespace {

struct KeysFlags {
  client::CallOptions call;
  std::string id;
  std::optional<Ski> ski;
  bool all_versions = false;
  bool jwks = false;
  bool json = false;
  bool pem = false;
  bool stub = false;
  bool router_keys = false;
  bool slurm = false;
  std::optional<uint32_t> asn;
};

using KeyList = std::vector<Client::Key>;

const char* StateName(const Client::Key& key) {
  if (key.state < SIGLANE_CURRENT || key.state > SIGLANE_RETIRED)
    return "unknown";
  return server::NameOf(static_cast<server::KeyState>(key.state));
}

// The last three columns appear only where they tell keys apart.
void PrintTable(const KeyList& keys) {
  const bool any_old = std::ranges::any_of(keys, [](const Client::Key& key) {
    return key.state != SIGLANE_CURRENT;
  });
  const bool any_unusable = !std::ranges::all_of(keys, &Client::Key::usable);
  const bool any_bound = std::ranges::any_of(
      keys, [](const Client::Key& key) { return !key.bound_asns.empty(); });
  using Row = std::array<std::string, 7>;
  std::vector<Row> rows = {
      {"ID", "CURVE", "PURPOSE", "SKI", "VERSION", "USABLE", "BOUND TO"}};
  for (const Client::Key& key : keys) {
    rows.push_back(
        {EscapeControls(key.id), EscapeControls(CurveName(key)),
         PurposeName(key.purpose), UpperHex(key.ski), StateName(key),
         key.usable ? "yes" : "no",
         key.bound_asns.empty()
             ? ""
             : absl::StrCat("AS", absl::StrJoin(key.bound_asns, ",AS"),
                            key.paths_only ? "" : " (raw signing allowed)")});
  }
  const bool shown[] = {true,    true,         true,     true,
                        any_old, any_unusable, any_bound};
  int widths[std::size(shown)] = {0, 6, 9};
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max<int>(widths[i], row[i].size());
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      if (shown[i]) absl::StrAppendFormat(&line, "%-*s  ", widths[i], row[i]);
    }
    absl::PrintF("%s\n", absl::StripTrailingAsciiWhitespace(line));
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
    const std::optional<Jwk> jwk = AsJwk(key);
    absl::PrintF(
        "{\"key_id\":%s%s%s%s%s%s%s,\"usable\":%s%s%s}\n", JsonString(key.id),
        JsonMember("curve", CurveName(key)),
        JsonMember("purpose", PurposeName(key.purpose)),
        JsonMember("ski", UpperHex(key.ski)),
        JsonMember("public_key", absl::Base64Escape(key.public_key)), binding,
        JsonMember("state", StateName(key)), key.usable ? "true" : "false",
        jwk ? JsonMember("kid", jwk->kid) : "",
        key.certificate.empty()
            ? ""
            : JsonMember("certificate", absl::Base64Escape(key.certificate)));
  }
}

// An empty set would replace a good one, and is more likely a mistake.
absl::Status PrintJwkSet(const KeyList& keys) {
  std::vector<std::string> members;
  std::set<std::string> seen;  // One key may have several ids.
  for (const Client::Key& key : keys) {
    if (const std::optional<Jwk> jwk = AsJwk(key)) {
      if (seen.insert(jwk->kid).second) members.push_back(jwk->json);
    } else if (key.state == SIGLANE_CURRENT) {
      PrintError(absl::StrCat("left out the key ", Quoted(key.id),
                              ", since JWK has no form for ", CurveName(key)));
    }
  }
  if (members.empty()) return Invalid("there is no key for a JWK Set");
  absl::PrintF("{\"keys\":[\n  %s\n]}\n", absl::StrJoin(members, ",\n  "));
  return absl::OkStatus();
}

// A record for each AS that a key is bound to, or else for `asn`.
absl::StatusOr<std::vector<bgpsec::RouterKey>> AsRouterKeys(
    const KeyList& keys, std::optional<uint32_t> asn) {
  std::vector<bgpsec::RouterKey> records;
  for (const Client::Key& key : keys) {
    const auto parsed = PublicKey::Parse(kP256, AsBytes(key.public_key));
    if (!parsed && asn) {
      return Invalid("the key ", Quoted(key.id), " is on ", CurveName(key),
                     ", and BGPsec has only P-256");
    }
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

absl::StatusOr<KeyList> ChooseKeys(const KeysFlags& flags, Client& client) {
  const bool just_one = flags.pem || flags.stub;
  // Programs that read the JSON Lines expect one for each id.
  const bool all_versions = flags.all_versions || !(just_one || flags.json);
  if (flags.id.empty() && !just_one && !flags.asn && !flags.ski) {
    return all_versions ? client::ListKeyVersions(client, "")
                        : client::ListKeys(client);
  }
  const bool signing = flags.stub || flags.router_keys || flags.slurm;
  ASSIGN_OR_RETURN(
      const Client::Key key,
      FindServerKey(client, flags.id, signing ? SIGLANE_FOR_SIGNING : 0,
                    std::string(flags.ski ? AsChars(*flags.ski) : "")));
  if (just_one) return KeyList{key};
  // Only this listing has the certificates.
  ASSIGN_OR_RETURN(KeyList keys, client::ListKeyVersions(client, key.id));
  std::erase_if(keys, [&](const Client::Key& version) {
    return flags.ski ? version.ski != key.ski
                     : !all_versions && version.state != SIGLANE_CURRENT;
  });
  if (!keys.empty()) return keys;
  return absl::NotFoundError("the key " + Quoted(key.id) + " has just gone");
}

absl::StatusOr<ExitCode> PrintKeys(const KeysFlags& flags) {
  const bool publishing = flags.router_keys || flags.slurm;
  if (flags.asn && !publishing)
    return Invalid("--asn goes with --router-keys or --slurm");
  ASSIGN_OR_RETURN(Client client, client::Open(flags.call));
  ASSIGN_OR_RETURN(const KeyList keys, ChooseKeys(flags, client));

  if (publishing) {
    ASSIGN_OR_RETURN(const auto records, AsRouterKeys(keys, flags.asn));
    absl::PrintF("%s", flags.slurm
                           ? bgpsec::RouterKeysAsSlurm(records)
                           : bgpsec::RouterKeysAsJson(records, "siglane keys"));
  } else if (flags.jwks) {
    RETURN_IF_ERROR(PrintJwkSet(keys));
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
  CLI::Option* all_versions =
      app.add_flag("--all-versions", flags->all_versions,
                   "Give the next and retired versions a line too")
          ->needs(as_json);
  DeclareSki(app, flags->ski, "Only this version of the key")
      ->excludes(all_versions);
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
  CLI::Option* slurm = app.add_flag("--slurm", flags->slurm,
                                    "Write the bound keys as a SLURM file")
                           ->excludes(as_json, pem, stub, router_keys);
  app.add_flag("--jwks", flags->jwks, "Write every version as a JWK Set")
      ->excludes(as_json, pem, stub, router_keys, slurm);
  DeclareAs(app, "--asn", flags->asn,
            "Write one key for this AS, even if it is not bound");
  DeclareCallFlags(app, flags->call);
  return [flags] { return PrintKeys(*flags); };
}

}  // namespace siglane::cli
