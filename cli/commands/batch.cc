// The flags of `siglane sign`, `verify` and `derive`.

#include <algorithm>
#include <memory>

#include "cli/batch/commands.h"
#include "cli/commands/flags.h"

namespace siglane::cli {
namespace {

void DeclareItemFlags(CLI::App& app, ItemSource& source,
                      std::string& signature_file, const char* signature_help) {
  CLI::Option* files =
      app.add_option("files", source.files, "Files; - is standard input")
          ->type_name("FILE")
          ->check([](const std::string& name) {
            return name.starts_with('[') && name.ends_with(']')
                       ? "needs ./"
                       : RefuseEmpty(name);
          });
  // Checks each name as it was typed. CLI11 would read [a,b] as two other
  // files.
  app.validate_positionals();
  CLI::Option* lines =
      app.add_option("--jsonl", source.json_lines,
                     "Read items from JSON Lines instead; - is standard input")
          ->type_name("FILE")
          ->excludes(files);
  DeclareText(app, "--signature", "FILE", signature_file, signature_help)
      ->excludes(lines);
  const char* hashes = "sha224, sha256, sha384, sha512 or sm3";
  DeclareParsed(app, "--hash", "NAME", source.hash, ParseHash, hashes,
                "sha224, sha256, sha384, sha512 or sm3 (default: sm3 on SM2, "
                "and sha256 on every other curve)");
  app.add_option_function<std::string>(
         "--sm2-id", [&source](const std::string& id) { source.sm2_id = id; },
         "On SM2, the signer's identity, which may be \"\" (default: "
         "1234567812345678)")
      ->type_name("TEXT");
  const char* encodings = "der (default) or raw";
  DeclareParsed(app, "--encoding", "NAME", source.encoding, ParseEncoding,
                encodings, encodings);
  app.callback([&source, &signature_file] {
    if (source.files.empty() && source.json_lines.empty()) {
      throw CLI::RequiredError("A file, or --jsonl,");
    }
    if (source.files.size() > 1 && !signature_file.empty()) {
      throw CLI::ValidationError("--signature", "it goes with one file only");
    }
    if (std::ranges::count(source.files, "-") > 1) {
      throw CLI::ValidationError("files",
                                 "standard input can be read only once");
    }
  });
}

CLI::Option* DeclareKeySki(CLI::App& app, ItemSource& source) {
  return DeclareParsed(app, "--key-ski", "HEX", source.key_ski, ParseSki,
                       "40 hex digits",
                       "Which version of that key (default: the current one)");
}

void DeclareCurve(CLI::App& app, std::string& curve) {
  DeclareText(app, "--curve", "NAME[=FILE]", curve,
              "Take only keys of this curve; FILE has a generic curve's "
              "parameters (default: each key's own)");
}

}  // namespace

Action DeclareSign(CLI::App& app) {
  auto flags = std::make_shared<BatchFlags>();
  flags->source.purpose = ItemSource::Purpose::kSign;
  DeclareText(app, "--key", "ID", flags->source.key_id,
              "The id of the server's key (default: its only one for signing)");
  DeclareKeySki(app, flags->source);
  DeclareItemFlags(app, flags->source, flags->signature_file,
                   "Where one file's signature goes (default: FILE.sig); - is "
                   "standard output");
  app.add_flag("--low-s", flags->source.low_s, "Make signatures with s <= n/2");
  DeclareCallFlags(app, flags->call);
  return [flags] { return SignItems(*flags); };
}

Action DeclareVerify(CLI::App& app) {
  auto flags = std::make_shared<BatchFlags>();
  flags->source.purpose = ItemSource::Purpose::kVerify;
  CLI::Option* file =
      DeclareText(app, "--public-key", "FILE", flags->public_key_file,
                  "The signer's key, certificate or request, or a set of keys");
  app.add_option("--passphrase-file", flags->passphrase_file,
                 "Its passphrase, if that file is an encrypted private key")
      ->type_name("FILE")
      ->needs(file);
  DeclareText(app, "--key", "ID", flags->source.key_id,
              "Or the id of one of the server's keys, in any published version")
      ->excludes(file);
  DeclareCurve(app, flags->curve);
  DeclareItemFlags(
      app, flags->source, flags->signature_file,
      "One file's signature (default: FILE.sig); - is standard input");
  app.add_flag("--require-low-s", flags->source.low_s,
               "Find signatures with s > n/2 invalid");
  app.add_flag("-q,--quiet", flags->quiet,
               "Print only the items that are not valid");
  app.add_flag("--json", flags->json,
               "Print JSON Lines for files too, and end with a summary");
  DeclareCallFlags(app, flags->call);
  return [flags] { return VerifyItems(*flags); };
}

Action DeclareDerive(CLI::App& app) {
  auto flags = std::make_shared<BatchFlags>();
  flags->source.purpose = ItemSource::Purpose::kDerive;
  CLI::Option* peer = DeclareText(app, "peer", "FILE", flags->public_key_file,
                                  "The peer's public key; - is standard input");
  CLI::Option* lines =
      DeclareText(app, "--jsonl", "FILE", flags->source.json_lines,
                  "Read peers from JSON Lines instead; - is standard input")
          ->excludes(peer);
  CLI::Option* key = DeclareText(
      app, "--key", "ID", flags->source.key_id,
      "The id of the server's key (default: its only one for agreement)");
  CLI::Option* version = DeclareKeySki(app, flags->source);
  DeclareCurve(app, flags->curve);
  CLI::Option* ephemeral =
      app.add_flag("--ephemeral", flags->source.ephemeral,
                   "Use a fresh key for each peer, on the peer's curve")
          ->excludes(key)
          ->excludes(version);
  DeclareText(app, "--ephemeral-out", "FILE", flags->ephemeral_file,
              "Where that key's public half goes, as PEM")
      ->needs(ephemeral)
      ->excludes(lines);
  DeclareCallFlags(app, flags->call);
  app.callback([flags] {
    if (flags->public_key_file.empty() && flags->source.json_lines.empty()) {
      throw CLI::RequiredError("A peer's file, or --jsonl,");
    }
    if (flags->source.ephemeral && !flags->public_key_file.empty() &&
        flags->ephemeral_file.empty()) {
      throw CLI::ValidationError(
          "--ephemeral", "the peer needs its public key: give --ephemeral-out");
    }
  });
  return [flags] { return DeriveSecrets(*flags); };
}

}  // namespace siglane::cli
