#include "loadtest/table/key_handover.h"

#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/escape.h"
#include "bgpsec/router_keys/key_files.h"
#include "bgpsec/router_keys/key_writer.h"

namespace siglane::loadtest {
namespace {

namespace fs = std::filesystem;

constexpr char kOpening[] = R"({"metadata":{"generator":"siglane load"},)";
constexpr size_t kShortDocument = 256;

bool MayReplace(const std::string& file) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(file, ignored);
  if (!fs::exists(status)) return true;
  if (!fs::is_regular_file(status)) return false;
  std::ifstream in(file);
  if (!in) return false;
  std::string start(kShortDocument, '\0');
  start.resize(in.read(start.data(), start.size()).gcount());
  if (start.empty() || start.starts_with(kOpening)) return true;
  std::istringstream document(start);
  const auto list = bgpsec::ReadRouterKeys(document);
  return start.size() < kShortDocument && list.ok() && list->keys.empty() &&
         list->skipped.count == 0;
}

}  // namespace

absl::Status WriteRouterKeyFile(const std::string& file,
                                absl::Span<const bgpsec::RouterKey> keys) {
  const auto error = [&](const std::string& cause) {
    return Invalid(EscapeControls(file), ": ", cause);
  };
  if (!MayReplace(file)) {
    return error(
        "not replaced, as it is neither an empty list of router keys nor an "
        "earlier run's file");
  }
  const std::string json = bgpsec::RouterKeysAsJson(keys, "siglane load");
  const std::string draft = absl::StrCat(file, ".", getpid(), ".new");
  std::FILE* out = std::fopen(draft.c_str(), "wxe");
  if (out == nullptr) return error(SystemMessage());
  const bool written = std::fwrite(json.data(), json.size(), 1, out) == 1;
  if (std::fclose(out) == 0 && written &&
      std::rename(draft.c_str(), file.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status status = error(SystemMessage());
  unlink(draft.c_str());
  return status;
}

}  // namespace siglane::loadtest
