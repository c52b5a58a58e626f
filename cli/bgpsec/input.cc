#include "cli/bgpsec/input.h"

#include <bzlib.h>
#include <zlib.h>

#include <algorithm>
#include <new>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"

namespace siglane::cli {

// Of one stream.
class Decompressor {
 public:
  enum class State { kGoing, kEnded, kDamaged };

  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  // Takes what it uses off the front of both.
  virtual State Step(std::string_view& in, absl::Span<char>& out) = 0;

 protected:
  // The two libraries' streams have the same members.
  template <class Stream, class Function>
  static int Run(Stream& stream, std::string_view& in, absl::Span<char>& out,
                 Function function) {
    using Pointer = decltype(stream.next_out);
    stream.next_in = reinterpret_cast<Pointer>(const_cast<char*>(in.data()));
    stream.avail_in = in.size();
    stream.next_out = reinterpret_cast<Pointer>(out.data());
    stream.avail_out = out.size();
    const int code = function(&stream);
    in.remove_prefix(in.size() - stream.avail_in);
    out.remove_prefix(out.size() - stream.avail_out);
    return code;
  }
};

namespace {

class Gzip : public Decompressor {
 public:
  Gzip() {
    constexpr int kGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipHeader) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~Gzip() override { inflateEnd(&stream_); }

  State Step(std::string_view& in, absl::Span<char>& out) override {
    const int code = Run(stream_, in, out, [](z_stream* stream) {
      return inflate(stream, Z_NO_FLUSH);
    });
    if (code == Z_STREAM_END) return State::kEnded;
    return code == Z_OK || code == Z_BUF_ERROR ? State::kGoing
                                               : State::kDamaged;
  }

 private:
  z_stream stream_{};
};

class Bzip2 : public Decompressor {
 public:
  Bzip2() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  ~Bzip2() override { BZ2_bzDecompressEnd(&stream_); }

  State Step(std::string_view& in, absl::Span<char>& out) override {
    const int code = Run(stream_, in, out, BZ2_bzDecompress);
    if (code == BZ_STREAM_END) return State::kEnded;
    return code == BZ_OK ? State::kGoing : State::kDamaged;
  }

 private:
  bz_stream stream_{};
};

template <class Format>
std::unique_ptr<Decompressor> Make() {
  return std::make_unique<Format>();
}

// "BZh" alone also begins a timestamp of 2005, so the mark of a block, or of an
// empty stream's end, must follow.
constexpr size_t kHeadSize = 10;

bool IsBzip2(std::string_view head) {
  return head.size() >= kHeadSize && head.starts_with("BZh") &&
         (head.substr(4, 6) == "1AY&SY" || head.substr(4, 6) == "\027rE8P\220");
}

// The size of what stands between hex digits at the front of `text`, or 0.
size_t SeparatorSize(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  if (text.starts_with(kNoBreakSpace) || text.starts_with("\\x")) return 2;
  const char c = text[0];
  return absl::ascii_isspace(c) || c == ':' || c == ',' || c == '-' ? 1 : 0;
}

// The first word of a line, if it could be an offset and more words follow.
std::optional<uint32_t> LeadingNumber(absl::string_view line) {
  line = absl::StripAsciiWhitespace(line);
  const size_t end = line.find_first_of(" \t");
  if (end == line.npos) return std::nullopt;
  const std::string digits(
      absl::StripSuffix(absl::StripPrefix(line.substr(0, end), "0x"), ":"));
  uint32_t number = 0;
  const bool fits = digits.size() >= 3 && digits.size() <= 16 &&
                    absl::SimpleHexAtoi(digits, &number);
  return fits ? std::optional(number) : std::nullopt;
}

// Offsets are hex too, so they would pass for octets of the route. Neither an
// UPDATE nor an attribute begins with two zeros, as a whole dump does.
bool HasOffsets(std::string_view text) {
  std::vector<std::optional<uint32_t>> numbers;
  for (const absl::string_view line :
       absl::StrSplit(absl::string_view(text.data(), text.size()),
                      absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
    numbers.push_back(LeadingNumber(line));
    if (numbers.size() == 2) break;
  }
  numbers.resize(2);
  if (!numbers[0] || *numbers[0] % 16 != 0) return false;
  return numbers[0] == 0U || numbers[1] == *numbers[0] + 16 ||
         numbers[1] == *numbers[0] + 32;
}

}  // namespace

UnpackedFile::UnpackedFile(const std::string& name)
    : file_(name), status_(file_.status()), buffer_(size_t{64} << 10) {}

UnpackedFile::~UnpackedFile() = default;

bool UnpackedFile::ReadWouldWait() const {
  return gptr() == egptr() && packed_.empty() && file_.ReadWouldWait();
}

std::string_view UnpackedFile::ReadPiece() {
  // A terminal would wait again after its end of file.
  if (ended_) return {};
  const std::string_view piece = file_.Read();
  ended_ = piece.empty();
  bytes_read_ += piece.size();
  status_.Update(file_.status());
  return piece;
}

void UnpackedFile::Start() {
  started_ = true;
  while (head_.size() < kHeadSize && !ended_) head_ += ReadPiece();
  packed_ = head_;
  if (head_.starts_with("\x1f\x8b\x08")) make_decompressor_ = Make<Gzip>;
  if (IsBzip2(head_)) make_decompressor_ = Make<Bzip2>;
}

size_t UnpackedFile::Unpack() {
  absl::Span<char> room = absl::MakeSpan(buffer_);
  const auto size = [&] { return buffer_.size() - room.size(); };
  while (size() == 0 && status_.ok()) {
    // A decompressor may hold output though it has taken all the input.
    if (decompressor_ != nullptr) {
      const Decompressor::State state = decompressor_->Step(packed_, room);
      if (state == Decompressor::State::kEnded) decompressor_.reset();
      if (state == Decompressor::State::kDamaged) {
        status_ = absl::DataLossError("the compressed data is damaged");
      }
      if (size() > 0 || state != Decompressor::State::kGoing) continue;
    }
    if (packed_.empty()) packed_ = ReadPiece();
    if (packed_.empty()) {
      if (decompressor_ == nullptr) break;
      status_.Update(absl::DataLossError("the compressed data is cut short"));
    } else if (make_decompressor_ == nullptr) {
      const size_t copied = packed_.copy(room.data(), room.size());
      packed_.remove_prefix(copied);
      room.remove_prefix(copied);
    } else if (decompressor_ == nullptr) {
      decompressor_ = make_decompressor_();
    }
  }
  return size();
}

UnpackedFile::int_type UnpackedFile::underflow() {
  if (!started_) Start();
  const size_t size = Unpack();
  setg(buffer_.data(), buffer_.data(), buffer_.data() + size);
  return size == 0 ? traits_type::eof() : traits_type::to_int_type(buffer_[0]);
}

absl::Status InFile(const std::string& name, const absl::Status& fault) {
  return absl::InvalidArgumentError(absl::StrCat(
      name == "-" ? "standard input" : name, ": ", fault.message()));
}

absl::StatusOr<std::string> ParsePastedHex(std::string_view text) {
  if (HasOffsets(text)) {
    return absl::InvalidArgumentError(
        "the first column is the offsets of a hex dump; give the octets alone, "
        "as `xxd -p` or Wireshark's \"Copy as a Hex Stream\" writes them");
  }
  std::string digits;
  for (std::string_view rest = text; !rest.empty();) {
    if (const size_t size = SeparatorSize(rest); size > 0) {
      rest.remove_prefix(size);
      continue;
    }
    const bool marked = rest.starts_with("0x") || rest.starts_with("0X");
    if (marked) rest.remove_prefix(2);
    const size_t count =
        std::ranges::find_if_not(rest, absl::ascii_isxdigit) - rest.begin();
    if (count == 0) {
      const std::string_view before = text.substr(0, text.size() - rest.size());
      return absl::InvalidArgumentError(absl::StrCat(
          "expected a hex digit at line ", std::ranges::count(before, '\n') + 1,
          ", column ", before.size() - (before.rfind('\n') + 1) + 1));
    }
    // As in a C array.
    if (marked && count == 1) digits += '0';
    digits += rest.substr(0, count);
    rest.remove_prefix(count);
  }
  if (digits.empty()) return absl::InvalidArgumentError("there is no hex");
  if (digits.size() % 2 != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("the number of hex digits is odd: ", digits.size()));
  }
  return absl::HexStringToBytes(digits);
}

}  // namespace siglane::cli
