#include "loadtest/table/line_reader.h"

#include "absl/strings/str_cat.h"
#include "base/escape.h"
#include "base/line_splitter.h"
#include "base/unpacked_file.h"

namespace siglane::loadtest {

absl::Status ReadLines(
    const std::string& file,
    const std::function<absl::Status(absl::string_view line)>& on_line) {
  constexpr size_t kMaxLineBytes = size_t{64} << 10;
  constexpr size_t kMaxTextBytes = size_t{1} << 30;
  const auto fault = [&](const auto&... cause) {
    return absl::InvalidArgumentError(
        absl::StrCat(EscapeControls(file), ": ", cause...));
  };
  UnpackedFile in(file);
  LineSplitter splitter(kMaxLineBytes);
  for (size_t bytes = 0; bytes <= kMaxTextBytes;) {
    const std::string_view piece = in.Read();
    if (!in.status().ok()) return fault(in.status().message());
    for (const LineSplitter::Line& line : splitter.Add(piece)) {
      const absl::Status status =
          line.too_long ? absl::InvalidArgumentError("the line is over 64 KiB")
                        : on_line(line.text);
      if (!status.ok())
        return fault("line ", line.number, ": ", status.message());
    }
    if (piece.empty()) return absl::OkStatus();
    bytes += piece.size();
  }
  return fault("the text is over 1 GiB");
}

}  // namespace siglane::loadtest
