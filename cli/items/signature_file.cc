#include "cli/items/signature_file.h"

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "base/errors.h"
#include "base/input_file.h"
#include "base/text.h"
#include "crypto/curves/served.h"

namespace siglane::cli {
namespace {

// An empty file is what a write that failed leaves behind.
bool HoldsNothingButASignature(const std::string& name) {
  std::error_code ignored;
  // To look into a pipe would empty it.
  if (!std::filesystem::is_regular_file(name, ignored)) return false;
  const absl::StatusOr<SignatureFile> file = ReadSignatureFile(name);
  if (!file.ok() || file->is_other_text) return false;
  const ByteView bytes = AsBytes(file->signature);
  return bytes.empty() ||
         Signature::Parse(kDefaultCurve, Encoding::kDer, bytes) ||
         std::ranges::any_of(KnownCurves(), [bytes](const Curve* curve) {
           return bytes.size() == 2 * curve->scalar_bytes();
         });
}

std::string NormalName(const std::string& name) {
  return std::filesystem::path(name).lexically_normal();
}

}  // namespace

absl::StatusOr<SignatureFile> ReadSignatureFile(const std::string& name) {
  const absl::StatusOr<std::string> read = ReadStart(name, kMaxSignatureInput);
  if (!read.ok()) return About(name, read.status());
  const std::string& content = *read;
  const std::string text = ToUtf8(content);
  // What was cut off could be anything.
  if (content.size() < kMaxSignatureInput) {
    if (auto decoded = DecodeHexOrBase64(text)) return SignatureFile{*decoded};
  }
  const bool is_text = !text.empty() && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isprint(c) || absl::ascii_isspace(c);
  });
  return SignatureFile{content, is_text};
}

size_t PassOverSignatures(ItemSource& source) {
  absl::flat_hash_set<std::string> named;
  for (const std::string& name : source.files) {
    if (name != "-") named.insert(NormalName(name));
  }
  return std::erase_if(source.files, [&](const std::string& name) {
    if (!name.ends_with(kSignatureSuffix)) return false;
    const std::string subject =
        name.substr(0, name.size() - std::string_view(kSignatureSuffix).size());
    if (!named.contains(NormalName(subject))) return false;
    // Whatever it holds, it is judged as the signature of its subject. Any
    // other file must be neither overwritten nor left unchecked.
    const bool judged = source.purpose == ItemSource::Purpose::kVerify &&
                        !subject.ends_with(kSignatureSuffix);
    return judged || HoldsNothingButASignature(name);
  });
}

}  // namespace siglane::cli
