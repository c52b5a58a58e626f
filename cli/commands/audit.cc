// siglane audit: finds the calls that signed given digests in an audit log.

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/input_file.h"
#include "base/line_splitter.h"
#include "base/status_macros.h"
#include "base/unpacked_file.h"
#include "cli/command.h"
#include "cli/commands/flags.h"
#include "cli/items/items.h"
#include "proto/limits.h"
#include "server/access/hash_of_digests.h"

namespace siglane::cli {
namespace {

struct AuditFlags {
  std::string log;
  std::vector<std::string> files;
  std::string digests;
  Hash hash = Hash::kSha256;
};

// A call's line is far shorter, and so is a digest with a file's name.
constexpr size_t kMaxAuditLine = size_t{64} << 10;

absl::Status ForEachLineOf(const std::string& name, const auto& handle) {
  UnpackedFile file(name);
  LineSplitter splitter(kMaxAuditLine);
  for (bool ended = false; !ended;) {
    const std::string_view piece = file.Read();
    ended = piece.empty();
    for (const LineSplitter::Line& line : splitter.Add(piece)) {
      if (const absl::Status status = handle(line); !status.ok()) {
        return InFile(name, About(absl::StrCat("line ", line.number), status));
      }
    }
  }
  return file.status().ok() ? file.status() : InFile(name, file.status());
}

// Each is the first word of its line, so that sha256sum's output will do.
absl::StatusOr<std::vector<std::string>> ReadDigests(const std::string& name) {
  std::vector<std::string> digests;
  RETURN_IF_ERROR(ForEachLineOf(name, [&](const LineSplitter::Line& line) {
    std::string word(absl::StripAsciiWhitespace(line.text));
    word = word.substr(0, word.find_first_of(" \t"));
    // That is how sha256sum marks a name that it has escaped.
    if (word.starts_with('\\')) word.erase(0, 1);
    const std::optional<std::string> digest = DecodeHexOrBase64(word);
    const auto fits = [&](Hash hash) {
      return digest && digest->size() == DigestSize(hash);
    };
    if (!fits(Hash::kSha224) && !fits(Hash::kSha256) && !fits(Hash::kSha384) &&
        !fits(Hash::kSha512)) {
      return Invalid("expected 28, 32, 48 or 64 bytes in hex or base64");
    }
    if (digests.size() == kMaxBatchItems) {
      return Invalid("a call has at most ", kMaxBatchItems, " digests");
    }
    digests.push_back(*digest);
    return absl::OkStatus();
  }));
  if (digests.empty()) return InFile(name, Invalid("it has no digests"));
  return digests;
}

absl::StatusOr<std::vector<std::string>> DigestsOfFiles(
    const AuditFlags& flags) {
  std::vector<std::string> digests;
  for (const std::string& name : flags.files) {
    InputFile file(name);
    Hasher hasher(flags.hash);
    for (std::string_view piece; !(piece = file.Read()).empty();) {
      hasher.Update(AsBytes(piece));
    }
    if (!file.status().ok()) return InFile(name, file.status());
    uint8_t digest[kMaxDigestSize];
    hasher.Finish(digest);
    digests.emplace_back(AsChars({digest, DigestSize(flags.hash)}));
  }
  return digests;
}

// Empty if the line has none, and nothing if it is not a JSON object.
std::optional<std::string> LoggedHash(const std::string& line) {
  const auto flat = [](int depth, nlohmann::json::parse_event_t,
                       const nlohmann::json&) { return depth <= 1; };
  const auto call =
      nlohmann::json::parse(line, flat, /*allow_exceptions=*/false);
  if (!call.is_object()) return std::nullopt;
  const auto hash = call.find("digests_sha256");
  return hash != call.end() && hash->is_string() ? hash->get<std::string>()
                                                 : "";
}

absl::StatusOr<ExitCode> FindCalls(const AuditFlags& flags) {
  if (flags.files.empty() && flags.digests.empty()) {
    return Invalid("name the files that were signed, or give --digests");
  }
  if (std::ranges::count(flags.files, "-") + (flags.log == "-") +
          (flags.digests == "-") >
      1) {
    return Invalid("standard input can be read only once");
  }
  ASSIGN_OR_RETURN(
      const std::vector<std::string> digests,
      flags.files.empty() ? ReadDigests(flags.digests) : DigestsOfFiles(flags));
  const std::string wanted = server::HashOfDigests(digests);
  uint64_t calls = 0;
  uint64_t found = 0;
  uint64_t unread = 0;
  RETURN_IF_ERROR(ForEachLineOf(flags.log, [&](const LineSplitter::Line& line) {
    const std::optional<std::string> hash = LoggedHash(line.text);
    // A writer may have been cut short, and a rule's line may be too long.
    unread += hash ? 0 : 1;
    calls += hash.value_or("").empty() ? 0 : 1;
    if (hash == wanted) {
      ++found;
      absl::PrintF("%s\n", EscapeControls(line.text));
    }
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(FlushOutput());
  if (found > 0) return kSuccess;
  if (unread > 0) {
    PrintError(absl::StrCat("passed over ", Counted(unread, "line"),
                            " that could not be read as one JSON object"));
  }
  if (calls == 0) {
    return InFile(flags.log,
                  Invalid("no line has a hash of digests, which `siglane serve "
                          "--audit-digests` records"));
  }
  PrintError(absl::StrCat("of ", Counted(calls, "call"),
                          ", none signed just the ",
                          Counted(digests.size(), "digest"), " given"));
  return kNotValid;
}

}  // namespace

Action DeclareAudit(CLI::App& app) {
  auto flags = std::make_shared<AuditFlags>();
  DeclareText(app, "log", "FILE", flags->log,
              "The audit log or some of its lines, compressed or not; - is "
              "standard input")
      ->required();
  CLI::Option* files =
      app.add_option("files", flags->files, "All that the call signed")
          ->type_name("FILE");
  CLI::Option* digests =
      DeclareText(app, "--digests", "FILE", flags->digests,
                  "Their digests instead, one to a line in hex or base64")
          ->excludes(files);
  const auto parse_sha2 = [](const std::string& text) {
    const std::optional<Hash> hash = ParseHash(text);
    return hash == Hash::kSm3 ? std::nullopt : hash;
  };
  DeclareParsed(app, "--hash", "NAME", flags->hash, parse_sha2,
                "sha224, sha256, sha384 or sha512; give SM3's as --digests",
                "The files' hash (default: sha256)")
      ->excludes(digests);
  app.footer(
      "It prints the line of each call that signed exactly these, in any "
      "order. "
      "Exit codes: 0 there is one, 1 there is none, 2 bad input.");
  return [flags] { return FindCalls(*flags); };
}

}  // namespace siglane::cli
