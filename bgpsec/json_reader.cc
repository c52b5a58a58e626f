#include "bgpsec/json_reader.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <istream>
#include <nlohmann/json.hpp>
#include <streambuf>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace siglane::bgpsec {
namespace {

using Kind = JsonValue::Kind;
using Action = JsonVisitor::Action;

// Turns the input into ASCII a chunk at a time, and ends it early if a token
// grows too long: the parser keeps all that it has read of one.
class AsciiBuffer : public std::streambuf {
 public:
  explicit AsciiBuffer(std::istream& in) : in_(in), chunk_(kChunkSize) {}

  void TokenEnded() { token_size_ = 0; }
  size_t line() const { return 1 + lines_ + std::count(eback(), gptr(), '\n'); }
  bool empty() const { return empty_; }
  // Why the text ended before the input did, if so.
  const absl::Status& status() const { return status_; }

 private:
  static constexpr size_t kChunkSize = size_t{64} << 10;

  int_type underflow() override {
    lines_ += std::count(eback(), egptr(), '\n');
    setg(nullptr, nullptr, nullptr);
    if (token_size_ > kMaxJsonToken) {
      status_ = absl::InvalidArgumentError(
          "a string, number or gap is longer than 1 MiB");
    }
    if (!status_.ok()) return traits_type::eof();
    in_.read(chunk_.data(), kChunkSize);
    if (in_.bad()) status_ = absl::DataLossError("the file cannot be read");
    std::string_view raw(chunk_.data(), in_.gcount());
    if (unit_ == 0) DetectEncoding(raw);
    const size_t size = Decode(raw);
    if (size == 0 || !status_.ok()) return traits_type::eof();
    empty_ = false;
    token_size_ += size;
    setg(chunk_.data(), chunk_.data(), chunk_.data() + size);
    return traits_type::to_int_type(chunk_[0]);
  }

  // JSON begins with ASCII, so zeros show the encoding where no mark does.
  void DetectEncoding(std::string_view& raw) {
    using std::string_view_literals::operator""sv;
    if (raw.starts_with("\x1f\x8b") || raw.starts_with("BZh") ||
        raw.starts_with("\xfd"
                        "7zXZ") ||
        raw.starts_with("\x28\xb5\x2f\xfd")) {
      status_ = absl::InvalidArgumentError(
          "the file is compressed; decompress it first");
    }
    const auto zero = [&](size_t i) { return i < raw.size() && raw[i] == 0; };
    big_endian_ = zero(0) || raw.starts_with("\xfe\xff");
    if ((zero(0) && zero(1)) || (zero(2) && zero(3))) {
      unit_ = 4;
    } else {
      unit_ = big_endian_ || zero(1) || raw.starts_with("\xff\xfe") ? 2 : 1;
    }
    for (const auto mark : {"\xef\xbb\xbf"sv, "\xff\xfe\0\0"sv,
                            "\0\0\xfe\xff"sv, "\xff\xfe"sv, "\xfe\xff"sv}) {
      if (raw.starts_with(mark)) raw.remove_prefix(mark.size());
    }
  }

  // Writes to the start of the chunk in which `raw` lies. A zero becomes '?'
  // too, as the parser would take it for the end of the document.
  size_t Decode(std::string_view raw) {
    const size_t unit = unit_;
    const size_t size = raw.size() / unit;
    char* out = chunk_.data();
    for (size_t i = 0; i < size; ++i) {
      uint32_t code = static_cast<uint8_t>(raw[i * unit]);
      for (size_t k = 1; k < unit; ++k) {
        const uint32_t octet = static_cast<uint8_t>(raw[i * unit + k]);
        code = big_endian_ ? code << 8 | octet : code | octet << (8 * k);
      }
      out[i] = code == 0 || code >= 0x7f ? '?' : static_cast<char>(code);
    }
    return size;
  }

  std::istream& in_;
  std::vector<char> chunk_;
  size_t unit_ = 0;  // Octets for each code unit; 0 before the first chunk.
  bool big_endian_ = false;
  bool empty_ = true;
  size_t lines_ = 0;  // In the chunks before this one.
  size_t token_size_ = 0;
  absl::Status status_;
};

class Handler final : public nlohmann::json::json_sax_t {
 public:
  Handler(AsciiBuffer& buffer, JsonVisitor& visitor)
      : buffer_(buffer), visitor_(visitor) {}

  const absl::Status& status() const { return status_; }

  bool null() override { return Value(Kind::kNull, {}); }
  bool boolean(bool /*value*/) override { return Value(Kind::kBoolean, {}); }
  bool number_integer(int64_t value) override {
    return Token(Kind::kNumber, absl::AlphaNum(value).Piece());
  }
  bool number_unsigned(uint64_t value) override {
    return Token(Kind::kNumber, absl::AlphaNum(value).Piece());
  }
  bool number_float(double value, const std::string& text) override {
    // Some tools write every number with a point.
    if (value >= 0 && value <= UINT32_MAX && value == std::floor(value)) {
      return number_unsigned(static_cast<uint64_t>(value));
    }
    return Token(Kind::kNumber, text);
  }
  bool string(std::string& text) override { return Token(Kind::kString, text); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool key(std::string& name) override {
    buffer_.TokenEnded();
    if (wanted()) name_ = name;
    return true;
  }
  bool start_object(size_t /*size*/) override { return Open(Kind::kObject); }
  bool start_array(size_t /*size*/) override { return Open(Kind::kArray); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    std::string_view cause = error.what();
    if (const size_t dash = cause.find(" - "); dash != cause.npos) {
      cause.remove_prefix(dash + 3);
    }
    // The parser has escaped the control characters in what it quotes.
    return Keep(absl::InvalidArgumentError("not JSON: " +
                                           std::string(cause.substr(0, 160))));
  }

 private:
  bool wanted() const { return depth_ == wanted_depth_; }

  bool Keep(absl::Status status) {
    status_ = std::move(status);
    return status_.ok();
  }

  bool Token(Kind kind, absl::string_view text) {
    buffer_.TokenEnded();
    return Value(kind, text);
  }

  bool Value(Kind kind, absl::string_view text) {
    action_ = Action::kSkip;
    if (!wanted()) return true;
    JsonValue value{std::exchange(name_, {}), kind, std::string(text)};
    if (collecting_) {
      members_.push_back(std::move(value));
      return members_.size() <= kMaxJsonRecordMembers ||
             Keep(absl::InvalidArgumentError(
                 absl::StrCat("a record has more than ", kMaxJsonRecordMembers,
                              " members")));
    }
    const absl::StatusOr<Action> action = visitor_.Visit(depth_, value);
    action_ = action.value_or(Action::kSkip);
    return Keep(action.status());
  }

  bool Open(Kind kind) {
    if (!Value(kind, {})) return false;
    if (++depth_ > kMaxJsonDepth) {
      return Keep(absl::InvalidArgumentError(
          absl::StrCat("the nesting is deeper than ", kMaxJsonDepth)));
    }
    if (action_ != Action::kSkip) {
      wanted_depth_ = depth_;
      collecting_ = action_ == Action::kCollect;
      members_.clear();
    }
    return true;
  }

  bool Close() {
    const bool was_wanted = wanted();
    --depth_;
    if (!was_wanted) return true;
    wanted_depth_ = depth_;
    return !std::exchange(collecting_, false) ||
           Keep(visitor_.Record(members_));
  }

  AsciiBuffer& buffer_;
  JsonVisitor& visitor_;
  size_t depth_ = 0;
  size_t wanted_depth_ = 0;        // Anything deeper is being skipped.
  Action action_ = Action::kSkip;  // For the latest value.
  bool collecting_ = false;
  std::string name_;
  std::vector<JsonValue> members_;
  absl::Status status_;
};

}  // namespace

absl::Status ReadJson(std::istream& in, JsonVisitor& visitor) {
  AsciiBuffer buffer(in);
  std::istream text(&buffer);
  Handler handler(buffer, visitor);
  nlohmann::json::sax_parse(text, &handler,
                            nlohmann::json::input_format_t::json,
                            /*strict=*/true, /*ignore_comments=*/true);
  const absl::Status& status =
      buffer.status().ok() ? handler.status() : buffer.status();
  if (buffer.empty()) {
    return buffer.status().ok()
               ? absl::InvalidArgumentError("the file is empty")
               : status;
  }
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat("line ", buffer.line(), ": ", status.message())};
}

}  // namespace siglane::bgpsec
