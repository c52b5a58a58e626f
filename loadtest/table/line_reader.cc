#include "loadtest/table/line_reader.h"

#include <lzma.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/escape.h"
#include "crypto/line_splitter.h"

namespace siglane::loadtest {
namespace {

constexpr size_t kMaxLineBytes = size_t{64} << 10;
constexpr size_t kMaxTextBytes = size_t{1} << 30;
constexpr size_t kMaxDecoderBytes = size_t{256} << 20;
constexpr size_t kBlockBytes = size_t{64} << 10;
constexpr absl::string_view kXzMagic("\xFD\x37\x7A\x58\x5A\x00", 6);

using OnText = std::function<absl::Status(absl::string_view)>;

class Lines {
 public:
  explicit Lines(const OnText& on_line) : on_line_(on_line) {}

  absl::Status Add(absl::string_view text) {
    bytes_ += text.size();
    if (bytes_ > kMaxTextBytes) {
      return absl::InvalidArgumentError("the text is over 1 GiB");
    }
    return text.empty() ? absl::OkStatus() : Split({text.data(), text.size()});
  }

  absl::Status Finish() { return Split({}); }

 private:
  absl::Status Split(std::string_view piece) {
    for (const LineSplitter::Line& line : splitter_.Add(piece)) {
      const absl::Status status =
          line.too_long ? absl::InvalidArgumentError("the line is over 64 KiB")
                        : on_line_(line.text);
      if (status.ok()) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("line ", line.number, ": ", status.message()));
    }
    return absl::OkStatus();
  }

  const OnText& on_line_;
  LineSplitter splitter_{kMaxLineBytes};
  size_t bytes_ = 0;
};

// An empty `block` is the end of the file.
absl::Status Decode(lzma_stream& stream, absl::string_view block,
                    Lines& lines) {
  stream.next_in = reinterpret_cast<const uint8_t*>(block.data());
  stream.avail_in = block.size();
  std::vector<char> text(kBlockBytes);
  while (block.empty() || stream.avail_in > 0) {
    stream.next_out = reinterpret_cast<uint8_t*>(text.data());
    stream.avail_out = text.size();
    const lzma_ret result =
        lzma_code(&stream, block.empty() ? LZMA_FINISH : LZMA_RUN);
    if (result != LZMA_OK && result != LZMA_STREAM_END) {
      return absl::InvalidArgumentError(
          result == LZMA_MEMLIMIT_ERROR
              ? "the xz data needs over 256 MiB to decompress"
              : "the xz data is damaged or cut short");
    }
    absl::Status status =
        lines.Add({text.data(), text.size() - stream.avail_out});
    if (!status.ok() || result == LZMA_STREAM_END) return status;
  }
  return absl::OkStatus();
}

absl::Status ReadAll(std::FILE* in, Lines& lines) {
  lzma_stream stream = LZMA_STREAM_INIT;
  const std::unique_ptr<lzma_stream, void (*)(lzma_stream*)> end(&stream,
                                                                 lzma_end);
  if (lzma_stream_decoder(&stream, kMaxDecoderBytes, LZMA_CONCATENATED) !=
      LZMA_OK) {
    return absl::InternalError("the xz decoder does not start");
  }
  std::vector<char> buffer(kBlockBytes);
  bool xz = false;
  for (bool first = true;; first = false) {
    const absl::string_view block(
        buffer.data(),
        std::feof(in) ? 0 : std::fread(buffer.data(), 1, buffer.size(), in));
    if (std::ferror(in)) return absl::UnknownError(std::strerror(errno));
    if (first) xz = absl::StartsWith(block, kXzMagic);
    absl::Status status = xz ? Decode(stream, block, lines) : lines.Add(block);
    if (!status.ok()) return status;
    if (block.empty()) return lines.Finish();
  }
}

}  // namespace

absl::Status ReadLines(const std::string& file, const OnText& on_line) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> in(
      std::fopen(file.c_str(), "rbe"), std::fclose);
  Lines lines(on_line);
  absl::Status status = in == nullptr ? absl::UnknownError(std::strerror(errno))
                                      : ReadAll(in.get(), lines);
  if (status.ok()) return status;
  return absl::InvalidArgumentError(
      absl::StrCat(EscapeControls(file), ": ", status.message()));
}

}  // namespace siglane::loadtest
