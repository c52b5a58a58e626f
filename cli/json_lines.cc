#include "cli/json_lines.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "crypto/key_file/text.h"

namespace siglane::cli {
namespace {

using nlohmann::json;

constexpr int kMaxDepth = 32;

struct BadLine : std::runtime_error {
  template <class... Pieces>
  explicit BadLine(const Pieces&... pieces)
      : std::runtime_error(absl::StrCat(pieces...)) {}
};

// The parser's account, less its numbering and its quotation of the input.
std::string Cause(const json::exception& error) {
  std::string_view text = error.what();
  text = text.substr(0, text.find("; last read"));
  const size_t dash = text.find(" - ");
  return std::string(dash == text.npos ? "a number is out of range"
                                       : text.substr(dash + 3));
}

json ParseObject(const std::string& text) {
  if (const char first = text[text.find_first_not_of(" \t")]; first != '{') {
    throw BadLine("expected one JSON object on each line",
                  first == '[' ? "; `jq -c '.[]'` converts an array" : "");
  }
  // The parser would take it for the end of the line.
  if (text.find('\0') != std::string::npos) {
    throw BadLine("not JSON: the line holds a zero byte");
  }
  std::set<std::string> names;
  const auto check = [&](int depth, json::parse_event_t event, json& parsed) {
    if (depth > kMaxDepth)
      throw BadLine("nested more than ", kMaxDepth, " deep");
    // Parsers differ on which of the two counts, so a verdict on one message
    // could be taken for a verdict on the other.
    if (depth == 1 && event == json::parse_event_t::key &&
        !names.insert(parsed.get<std::string>()).second) {
      throw BadLine("\"", parsed.get<std::string>().substr(0, 64),
                    "\" appears twice");
    }
    return true;
  };
  try {
    return json::parse(text, check);
  } catch (const json::parse_error& error) {
    throw BadLine("not JSON at byte ", error.byte, ": ", Cause(error));
  } catch (const json::exception& error) {
    throw BadLine("not JSON: ", Cause(error));
  }
}

// Null counts as absent, as tables export their empty cells that way.
const std::string* Text(const json& object, const char* name) {
  const auto member = object.find(name);
  if (member == object.end() || member->is_null()) return nullptr;
  if (!member->is_string()) throw BadLine("\"", name, "\" must be a string");
  return &member->get_ref<const std::string&>();
}

template <class Enum>
void ReadChoice(const json& object, const char* name, const char* choices,
                std::optional<Enum> (*parse)(std::string_view),
                std::optional<Enum> from_flag, Enum& choice) {
  const std::string* text = Text(object, name);
  if (text == nullptr) return;
  const std::optional<Enum> value = parse(*text);
  if (!value) throw BadLine("\"", name, "\" must be ", choices);
  if (from_flag && value != from_flag) {
    throw BadLine("\"", name, "\" is ", NameOf(*value), ", but --", name,
                  " is ", NameOf(*from_flag));
  }
  choice = *value;
}

std::string ReadDigest(const std::string& text, Hash hash) {
  const std::optional<std::string> digest = DecodeHexOrBase64(text);
  if (!digest) throw BadLine("\"digest\" is not whole bytes in hex or base64");
  if (digest->size() == DigestSize(hash)) return *digest;
  throw BadLine("\"digest\" has ", digest->size(), " bytes, but one of ",
                NameOf(hash), " has ", DigestSize(hash),
                std::ranges::all_of(*digest, absl::ascii_isxdigit)
                    ? "; it is hex text that was encoded again"
                    : "; --hash names the hash");
}

std::string HashMessage(std::string_view message, Hash hash) {
  return FinishDigest(Hasher(hash).Update(AsBytes(message)), hash);
}

std::string HashBase64Message(std::string text, Hash hash) {
  std::erase_if(text, absl::ascii_isspace);
  if (text.empty()) return HashMessage("", hash);
  const auto message = key_file::DecodeBase64(text);
  if (!message) throw BadLine("\"message_base64\" is not base64");
  return HashMessage(key_file::View(*message), hash);
}

// Sets the digest, and returns the name of the member that gave it.
const char* ReadInput(const json& object, Item& item) {
  const std::string* message = Text(object, "message");
  const std::string* encoded = Text(object, "message_base64");
  const std::string* digest = Text(object, "digest");
  if ((message != nullptr) + (encoded != nullptr) + (digest != nullptr) != 1) {
    throw BadLine(
        R"(expected exactly one of "message", "message_base64" and "digest")");
  }
  if (message != nullptr) {
    item.digest = HashMessage(*message, item.format.hash);
    return "message";
  }
  if (encoded != nullptr) {
    item.digest = HashBase64Message(*encoded, item.format.hash);
    return "message_base64";
  }
  item.digest = ReadDigest(*digest, item.format.hash);
  return "digest";
}

void ReadKey(const json& object, Item& item) {
  const auto key = object.find("public_key");
  if (key != object.end() && !key->is_null()) {
    item.public_key = key->is_string() ? key->get<std::string>() : key->dump();
  }
}

void ReadSignatureAndKey(const json& object, Item& item) {
  const std::string* text = Text(object, "signature");
  if (text == nullptr) throw BadLine("\"signature\" is missing");
  const std::optional<std::string> signature = DecodeHexOrBase64(*text);
  if (!signature) throw BadLine("\"signature\" is not in base64 or hex");
  item.signature = signature->substr(0, kMaxSignatureInput);
  ReadKey(object, item);
}

}  // namespace

Item ParseLine(const LineSplitter::Line& line, const ItemSource& source) {
  Item item{.line = line.number,
            .json = absl::StrCat("{\"line\":", line.number),
            .format = source.DefaultFormat()};
  try {
    if (line.too_long) {
      throw BadLine("longer than the limit of ", kMaxLineSize >> 20,
                    " MiB; give a digest in place of the message");
    }
    const json object = ParseObject(line.text);
    if (object.contains("id")) item.json += ",\"id\":" + object["id"].dump();
    if (source.purpose == ItemSource::Purpose::kDerive) {
      ReadKey(object, item);
      if (item.public_key.empty()) throw BadLine("\"public_key\" is missing");
      return item;
    }
    ReadChoice(object, "hash", "sha224, sha256, sha384 or sha512", ParseHash,
               source.hash, item.format.hash);
    ReadChoice(object, "encoding", "der or raw", ParseEncoding, source.encoding,
               item.format.encoding);
    const char* input = ReadInput(object, item);
    if (source.purpose == ItemSource::Purpose::kSign) {
      item.json += JsonMember(input, *Text(object, input));
    } else {
      ReadSignatureAndKey(object, item);
    }
  } catch (const BadLine& error) {
    item.error = error.what();
  }
  return item;
}

std::string JsonString(std::string_view text) {
  return json(text).dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string JsonMember(std::string_view name, std::string_view text) {
  return ",\"" + std::string(name) + "\":" + JsonString(text);
}

}  // namespace siglane::cli
