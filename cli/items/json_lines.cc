#include "cli/items/json_lines.h"

#include <algorithm>
#include <climits>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/escape.h"
#include "base/json_outline.h"
#include "crypto/key_file/text.h"

namespace siglane::cli {
namespace {

using nlohmann::json;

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

// JSON needs only the controls below U+0020 escaped. The others can stand
// nowhere but in a string, where an escape means the same.
std::string Dump(const json& value) {
  namespace utf = boost::locale::utf;
  std::string text = value.dump(-1, ' ', false, json::error_handler_t::replace);
  if (std::ranges::all_of(text, absl::ascii_isprint)) return text;
  std::string escaped;
  for (auto at = text.begin(); at != text.end();) {
    const auto start = at;
    const utf::code_point c = utf::utf_traits<char>::decode_valid(at);
    if (IsControlCharacter(c)) {
      absl::StrAppend(&escaped, "\\u", absl::Hex(c, absl::kZeroPad4));
    } else {
      escaped.append(start, at);
    }
  }
  return escaped;
}

// Parsers differ on which of the two counts, so a verdict on one message could
// be taken for a verdict on the other.
void RefuseRepeatedName(const JsonOutline& outline) {
  std::set<std::string> names;
  for (const std::string_view written : outline.names) {
    const auto name = json::parse(written).get<std::string>();
    if (names.insert(name).second) continue;
    throw BadLine("\"", name.substr(0, 64), "\" appears twice");
  }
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
  // The parser's own hook for such checks takes time with the square of the
  // number of objects.
  const JsonOutline outline = OutlineJson(text);
  if (outline.depth > kMaxObjectDepth) {
    throw BadLine("nested more than ", kMaxObjectDepth, " deep");
  }
  try {
    json object = json::parse(text);
    if (object.size() != outline.names.size()) RefuseRepeatedName(outline);
    return object;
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

// A member that says how to treat the line.
struct Option {
  const std::string& Text() const {
    if (!value.is_string()) throw BadLine("\"", name, "\" must be a string");
    return value.get_ref<const std::string&>();
  }
  bool Switch() const {
    if (!value.is_boolean()) {
      throw BadLine("\"", name, "\" must be true or false");
    }
    return value.get<bool>();
  }
  [[noreturn]] void Contradicts(const std::string& flags) const {
    throw BadLine("\"", name, "\" is ", Dump(value).substr(0, 64), ", but ",
                  flags);
  }

  const std::string& name;
  const json& value;
};

template <class Enum>
Enum ReadChoice(const Option& option, const char* flag, const char* choices,
                std::optional<Enum> (*parse)(std::string_view),
                std::optional<Enum> from_flag) {
  const std::optional<Enum> value = parse(option.Text());
  if (!value) throw BadLine("\"", option.name, "\" must be ", choices);
  if (from_flag && value != from_flag) {
    throw BadLine("\"", option.name, "\" is ", NameOf(*value), ", but ", flag,
                  " is ", NameOf(*from_flag));
  }
  return *value;
}

std::string ReadKeyId(const Option& option, const ItemSource& source) {
  const std::string& id = option.Text();
  // An id is a file's name.
  if (id.empty() || id.size() > NAME_MAX || id.find('\0') != id.npos) {
    throw BadLine("\"", option.name, "\" is not the id of a key");
  }
  if (source.ephemeral) option.Contradicts("--ephemeral is given");
  if (!source.key_id.empty() && id != source.key_id) {
    option.Contradicts("--key is " + source.key_id);
  }
  return id;
}

std::string ReadKeySki(const Option& option, const ItemSource& source) {
  const std::optional<std::string> ski = ParseSki(option.Text());
  if (!ski) throw BadLine("\"", option.name, "\" must be 40 hex digits");
  if (source.ephemeral) option.Contradicts("--ephemeral is given");
  if (!source.key_ski.empty() && ski != source.key_ski) {
    option.Contradicts("--key-ski is " + UpperHex(source.key_ski));
  }
  return *ski;
}

// False if `kind` is not an option of this command.
bool ReadOption(std::string_view kind, const Option& option,
                const ItemSource& source, Item& item) {
  const bool verifying = source.purpose == ItemSource::Purpose::kVerify;
  if (kind == "keyid") {
    item.key_id = ReadKeyId(option, source);
  } else if (kind == "keyski" && !verifying) {
    item.key_ski = ReadKeySki(option, source);
  } else if (source.purpose == ItemSource::Purpose::kDerive) {
    if (kind != "ephemeral") return false;
    if (option.Switch() != source.ephemeral) {
      option.Contradicts(source.ephemeral ? "--ephemeral is given"
                                          : "--ephemeral is not given");
    }
  } else if (kind == "hash") {
    item.format.hash =
        ReadChoice(option, "--hash", "sha224, sha256, sha384, sha512 or sm3",
                   ParseHash, source.hash);
  } else if (kind == "encoding") {
    item.format.encoding = ReadChoice(option, "--encoding", "der or raw",
                                      ParseEncoding, source.encoding);
  } else if (kind == "sm2id") {
    item.format.sm2_id = option.Text();
    if (source.sm2_id && source.sm2_id != item.format.sm2_id) {
      option.Contradicts("--sm2-id differs");
    }
  } else if (kind == "lows") {
    item.format.low_s = option.Switch();
    if (source.low_s && !item.format.low_s) {
      option.Contradicts(verifying ? "--require-low-s is given"
                                   : "--low-s is given");
    }
  } else {
    return false;
  }
  return true;
}

// An option that went unnoticed would give a wrong result and no error, so it
// counts however it is spelt: low_s, lowS, Low-S.
void ReadOptions(const json& object, const ItemSource& source, Item& item) {
  std::map<std::string, Option> found;
  for (const auto& [name, value] : object.get_ref<const json::object_t&>()) {
    if (value.is_null()) continue;
    std::string kind = absl::AsciiStrToLower(name);
    std::erase_if(kind,
                  [](char c) { return c == '_' || c == '-' || c == ' '; });
    if (kind == "requirelows") kind = "lows";
    const Option option{name, value};
    if (!ReadOption(kind, option, source, item)) continue;
    const Option& first = found.emplace(kind, option).first->second;
    if (first.value != value) {
      throw BadLine("\"", first.name, "\" and \"", name, "\" differ");
    }
  }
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

// Sets the message or the digest, and returns the name of the member that gave
// it.
const char* ReadInput(const json& object, Item& item) {
  const std::string* message = Text(object, "message");
  const std::string* encoded = Text(object, "message_base64");
  const std::string* digest = Text(object, "digest");
  if ((message != nullptr) + (encoded != nullptr) + (digest != nullptr) != 1) {
    throw BadLine(
        R"(expected exactly one of "message", "message_base64" and "digest")");
  }
  if (digest != nullptr) {
    // SM3, the other default, is as long.
    item.digest = ReadDigest(*digest, item.format.hash.value_or(Hash::kSha256));
    return "digest";
  }
  item.message = message != nullptr ? *message : "";
  std::string base64 = encoded == nullptr ? "" : *encoded;
  std::erase_if(base64, absl::ascii_isspace);
  if (!base64.empty()) {
    const auto bytes = key_file::DecodeBase64(base64);
    if (!bytes) throw BadLine("\"message_base64\" is not base64");
    item.message = key_file::View(*bytes);
  }
  return message != nullptr ? "message" : "message_base64";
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
  Item item = source.NewItem();
  item.line = line.number;
  item.json = absl::StrCat("{\"line\":", line.number);
  try {
    if (line.too_long) {
      throw BadLine("longer than the limit of ", kMaxLineSize >> 20,
                    " MiB; give a digest in place of the message");
    }
    const json object = ParseObject(line.text);
    if (object.contains("id")) item.json += ",\"id\":" + Dump(object["id"]);
    ReadOptions(object, source, item);
    if (source.purpose == ItemSource::Purpose::kDerive) {
      ReadKey(object, item);
      if (item.public_key.empty()) throw BadLine("\"public_key\" is missing");
      return item;
    }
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

std::string JsonString(std::string_view text) { return Dump(json(text)); }

std::string JsonMember(std::string_view name, std::string_view text) {
  return ",\"" + std::string(name) + "\":" + JsonString(text);
}

}  // namespace siglane::cli
