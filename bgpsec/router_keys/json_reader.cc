#include "bgpsec/router_keys/json_reader.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <istream>
#include <nlohmann/json.hpp>
#include <streambuf>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/compression.h"
#include "base/errors.h"
#include "base/text.h"

namespace siglane::bgpsec {
namespace {

using Kind = JsonValue::Kind;
using Action = JsonVisitor::Action;

// Turns the input into ASCII a chunk at a time, and ends it early if a token
// or a run grows too long: the parser keeps all that it has read since a string
// or number last began.
class BoundedText : public std::streambuf {
 public:
  explicit BoundedText(std::istream& in) : in_(in), chunk_(kChunkSize) {}

  void TokenEnded() { token_size_ = 0; }
  void RunEnded() { token_size_ = run_size_ = 0; }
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
      status_ = Invalid("a string, number or gap is longer than 1 MiB");
    } else if (run_size_ > kMaxJsonRun) {
      status_ = Invalid("there is no string or number in more than 8 MiB");
    }
    if (status_.ok()) ReadText();
    if (text_.empty() || !status_.ok()) return traits_type::eof();
    // A zero too, as the parser would take it for the end of the document.
    std::ranges::replace_if(
        text_, [](uint8_t c) { return c == 0 || c >= 0x7f; }, '?');
    empty_ = false;
    token_size_ += text_.size();
    run_size_ += text_.size();
    setg(text_.data(), text_.data(), text_.data() + text_.size());
    return traits_type::to_int_type(text_[0]);
  }

  void ReadText() {
    text_.clear();
    in_.read(chunk_.data(), kChunkSize);
    const std::string_view raw(chunk_.data(), in_.gcount());
    if (in_.bad()) status_ = absl::DataLossError("the file cannot be read");
    if (empty_ && !CompressionOf(raw).empty()) {
      status_ = Invalid("the file is compressed; decompress it first");
    }
    decoder_.Add(raw, text_);
    if (raw.size() < kChunkSize) decoder_.Add({}, text_);
  }

  std::istream& in_;
  std::vector<char> chunk_;
  TextDecoder decoder_;
  std::string text_;
  bool empty_ = true;
  size_t lines_ = 0;  // In the chunks before this one.
  size_t token_size_ = 0;
  size_t run_size_ = 0;
  absl::Status status_;
};

class Handler final : public nlohmann::json::json_sax_t {
 public:
  Handler(BoundedText& buffer, JsonVisitor& visitor)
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
    buffer_.RunEnded();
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
    return Keep(Invalid("not JSON: " + std::string(cause.substr(0, 160))));
  }

 private:
  bool wanted() const { return depth_ == wanted_depth_; }

  bool Keep(absl::Status status) {
    status_ = std::move(status);
    return status_.ok();
  }

  bool Token(Kind kind, absl::string_view text) {
    buffer_.RunEnded();
    return Value(kind, text);
  }

  bool Value(Kind kind, absl::string_view text) {
    buffer_.TokenEnded();
    action_ = Action::kSkip;
    if (!wanted()) return true;
    JsonValue value{std::exchange(name_, {}), kind, std::string(text)};
    if (collecting_) {
      if (visitor_.Keeps(value)) members_.push_back(std::move(value));
      return members_.size() <= kMaxJsonRecordMembers ||
             Keep(Invalid("a record has more than ", kMaxJsonRecordMembers,
                          " members"));
    }
    const absl::StatusOr<Action> action = visitor_.Visit(depth_, value);
    action_ = action.value_or(Action::kSkip);
    return Keep(action.status());
  }

  bool Open(Kind kind) {
    if (!Value(kind, {})) return false;
    if (++depth_ > kMaxJsonDepth) {
      return Keep(Invalid("the nesting is deeper than ", kMaxJsonDepth));
    }
    if (action_ != Action::kSkip) {
      wanted_depth_ = depth_;
      collecting_ = action_ == Action::kCollect;
      members_.clear();
    }
    return true;
  }

  bool Close() {
    buffer_.TokenEnded();
    const bool was_wanted = wanted();
    --depth_;
    if (!was_wanted) return true;
    wanted_depth_ = depth_;
    return !std::exchange(collecting_, false) ||
           Keep(visitor_.Record(members_));
  }

  BoundedText& buffer_;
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
  BoundedText buffer(in);
  std::istream text(&buffer);
  Handler handler(buffer, visitor);
  nlohmann::json::sax_parse(text, &handler,
                            nlohmann::json::input_format_t::json,
                            /*strict=*/true, /*ignore_comments=*/true);
  const absl::Status& status =
      buffer.status().ok() ? handler.status() : buffer.status();
  if (buffer.empty()) {
    return buffer.status().ok() ? Invalid("the file is empty") : status;
  }
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat("line ", buffer.line(), ": ", status.message())};
}

}  // namespace siglane::bgpsec
