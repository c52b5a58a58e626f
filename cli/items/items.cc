#include "cli/items/items.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/input_file.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "cli/items/json_lines.h"
#include "cli/progress.h"
#include "crypto/key_file/text.h"
#include "crypto/keys/public_key.h"

namespace siglane::cli {
namespace {

// How far the input is read ahead of the output. The library makes the calls.
constexpr size_t kBatchItems = 4096;
constexpr size_t kBatchBytes = size_t{16} << 20;

template <class Enum>
std::optional<Enum> ParseName(std::string_view text,
                              std::initializer_list<Enum> values) {
  std::string name = absl::AsciiStrToLower(std::string(text));
  std::erase(name, '-');
  for (const Enum value : values) {
    if (name == NameOf(value)) return value;
  }
  return std::nullopt;
}

class Batcher {
 public:
  Batcher(const BatchHandler& handle, Progress& progress)
      : handle_(handle), progress_(progress) {}

  size_t count() const { return count_; }

  absl::Status Add(Item item) {
    ++count_;
    bytes_ += item.json.size() + item.public_key.size() + item.key_id.size() +
              (item.message ? item.message->size() : 0) +
              (item.format.sm2_id ? item.format.sm2_id->size() : 0) +
              item.file_digests.size() * sizeof(item.file_digests[0]);
    batch_.push_back(std::move(item));
    const bool full = batch_.size() == kBatchItems || bytes_ >= kBatchBytes;
    return full ? Flush() : absl::OkStatus();
  }

  absl::Status Flush() {
    if (batch_.empty()) return absl::OkStatus();
    progress_.Clear();
    absl::Status status = handle_(batch_);
    batch_.clear();
    bytes_ = 0;
    status.Update(FlushOutput());
    return status;
  }

 private:
  const BatchHandler& handle_;
  Progress& progress_;
  std::vector<Item> batch_;
  size_t bytes_ = 0;
  size_t count_ = 0;
};

const char* Activity(const ItemSource& source) {
  constexpr const char* kNames[] = {"signing", "verifying", "deriving"};
  return kNames[static_cast<int>(source.purpose)];
}

absl::Status ReadFiles(const ItemSource& source, const BatchHandler& handle,
                       const std::vector<Hashing>& hashings) {
  const bool single = source.files.size() == 1;
  std::error_code no_size;
  const uint64_t size = std::filesystem::file_size(source.files[0], no_size);
  Progress progress(Activity(source), single ? "MiB" : "files",
                    single ? (no_size ? 0 : size >> 20) : source.files.size());
  Batcher batcher(handle, progress);

  for (const std::string& name : source.files) {
    Item item = source.NewItem();
    item.file = name;
    InputFile file(name);
    std::vector<Hasher> hashers;
    hashers.reserve(hashings.size());
    for (const Hashing& hashing : hashings) hashers.push_back(hashing.Start());
    uint64_t bytes = 0;
    for (std::string_view piece; !(piece = file.Read()).empty();) {
      for (Hasher& hasher : hashers) hasher.Update(AsBytes(piece));
      bytes += piece.size();
      progress.Update(single ? bytes >> 20 : batcher.count());
    }
    for (size_t i = 0; i < hashings.size(); ++i) {
      item.file_digests.emplace_back(hashings[i],
                                     hashings[i].Finish(hashers[i]));
    }
    item.error = std::string(file.status().message());
    RETURN_IF_ERROR(batcher.Add(std::move(item)));
  }
  return batcher.Flush();
}

absl::Status ReadLines(const ItemSource& source, const BatchHandler& handle) {
  Progress progress(Activity(source), "items");
  Batcher batcher(handle, progress);
  InputFile file(source.json_lines);
  // `verify` leaves room for the members that `sign` adds.
  LineSplitter splitter(
      kMaxLineSize +
      (source.purpose == ItemSource::Purpose::kVerify ? 64 << 10 : 0));

  for (bool more = true; more;) {
    const std::string_view piece = file.Read();
    more = !piece.empty();
    for (const LineSplitter::Line& line : splitter.Add(piece)) {
      RETURN_IF_ERROR(batcher.Add(ParseLine(line, source)));
    }
    if (!more || file.ReadWouldWait()) RETURN_IF_ERROR(batcher.Flush());
    progress.Update(batcher.count());
  }
  if (!file.status().ok()) return InFile(source.json_lines, file.status());
  // Otherwise `false | siglane verify --jsonl -` would succeed.
  if (batcher.count() > 0) return absl::OkStatus();
  return InFile(source.json_lines, Invalid("holds no items"));
}

}  // namespace

const char* NameOf(Hash hash) {
  constexpr const char* kNames[] = {"sha224", "sha256", "sha384", "sha512",
                                    "sm3"};
  return kNames[static_cast<int>(hash)];
}

const char* NameOf(Encoding encoding) {
  return encoding == Encoding::kDer ? "der" : "raw";
}

std::optional<Hash> ParseHash(std::string_view name) {
  return ParseName(name, {Hash::kSha224, Hash::kSha256, Hash::kSha384,
                          Hash::kSha512, Hash::kSm3});
}

std::optional<Encoding> ParseEncoding(std::string_view name) {
  return ParseName(name, {Encoding::kDer, Encoding::kRaw});
}

std::optional<std::string> DecodeHexOrBase64(std::string_view text) {
  std::string compact(text);
  std::erase_if(compact, absl::ascii_isspace);
  auto bytes = key_file::DecodeHex(compact);
  if (!bytes && !std::ranges::all_of(compact, absl::ascii_isxdigit)) {
    bytes = key_file::DecodeBase64(compact);
  }
  if (!bytes) return std::nullopt;
  return std::string(key_file::View(*bytes));
}

std::optional<std::string> ParseSki(std::string_view text) {
  const auto bytes = key_file::DecodeHex(text);
  if (!bytes || bytes->size() != Ski().size()) return std::nullopt;
  return std::string(key_file::View(*bytes));
}

bool Item::HashWith(const Hashing& wanted) {
  if (hashing == wanted) return true;
  if (message) {
    Hasher hasher = wanted.Start();
    digest = wanted.Finish(hasher.Update(AsBytes(*message)));
  } else if (!file.empty()) {
    const auto found = std::ranges::find(
        file_digests, wanted, &std::pair<Hashing, std::string>::first);
    if (found == file_digests.end()) return false;
    digest = found->second;
  }
  hashing = wanted;
  return true;
}

void Tally::Add(const Item& item, std::string_view failure) {
  ++items_;
  if (failure.empty()) return;
  if (++failed_ == 1 && item.file.empty()) {
    first_ = absl::StrCat("line ", item.line, ": ", std::string(failure));
  }
}

void Tally::PrintSummary(const char* outcome) const {
  if (first_.empty()) return;
  PrintError(absl::StrCat(failed_, " of ", items_, " items ", outcome,
                          "; the first is ", first_));
}

absl::Status ForEachBatch(const ItemSource& source, const BatchHandler& handle,
                          const std::vector<Hashing>& hashings) {
  return source.files.empty() ? ReadLines(source, handle)
                              : ReadFiles(source, handle, hashings);
}

}  // namespace siglane::cli
