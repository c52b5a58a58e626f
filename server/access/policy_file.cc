// Reading a policy from TOML.

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/status_macros.h"
#include "server/access/policy.h"
#include "server/config/toml_file.h"

namespace siglane::server {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kVersion = 1;

absl::Status Mistake(const toml::source_region& where, const auto&... cause) {
  return Invalid(PlaceOf(where), ": ", cause...);
}

// These three take one value of a rule, and say what is wrong with it, if
// anything.

std::string AddIdentity(std::string name, bool insecure, Policy::Rule& rule) {
  const auto is = [&](std::string_view scheme) {
    return name.starts_with(scheme) && name.size() > scheme.size();
  };
  if (name == Policy::kAnonymous) {
    if (!insecure) return "would let anyone use keys, which needs --insecure";
  } else if (is("dns:") || is("spiffe://")) {
    if (name.find('*') != std::string::npos) {
      return "has a *, but identities are matched exactly";
    }
    if (!std::ranges::all_of(name, absl::ascii_isgraph)) {
      return "has a space, or a character that is not ASCII";
    }
    if (is("dns:")) absl::AsciiStrToLower(&name);
  } else if (!is("unix:")) {
    return "is not dns:NAME, spiffe://..., unix:PATH or anonymous";
  }
  rule.identities.push_back(std::move(name));
  return "";
}

std::string AddKey(const std::string& pattern, Policy::Rule& rule) {
  if (pattern.empty()) return "is not a key id";
  const size_t star = pattern.find('*');
  if (star == std::string::npos) {
    rule.key_ids.push_back(pattern);
  } else if (star + 1 == pattern.size()) {
    rule.key_prefixes.push_back(pattern.substr(0, star));
  } else {
    return "has a * that is not at its end";
  }
  return "";
}

std::string AddMethod(const std::string& name, Policy::Rule& rule) {
  const auto* const found = std::ranges::find(kKeyUseNames, name);
  if (found == kKeyUseNames.end()) {
    return "is not SignBatch, SignPaths, DeriveBatch or ListKeys; no other "
           "method needs a grant";
  }
  rule.uses[found - kKeyUseNames.begin()] = true;
  return "";
}

absl::StatusOr<Policy::Rule> ReadRule(const toml::table& table, bool insecure) {
  static constexpr std::string_view kFields[] = {"identities", "keys",
                                                 "methods"};
  Policy::Rule rule;
  for (const auto& [key, node] : table) {
    const std::string field(key.str());
    if (std::ranges::count(kFields, field) == 0) {
      return Mistake(key.source(),
                     Quoted(field) + " is not identities, keys or methods");
    }
    const std::optional<std::vector<std::string>> values = StringsOf(node);
    if (!values) {
      return Mistake(key.source(), field + ": expected an array of strings");
    }
    for (const std::string& value : *values) {
      const std::string problem = field == "keys" ? AddKey(value, rule)
                                  : field == "methods"
                                      ? AddMethod(value, rule)
                                      : AddIdentity(value, insecure, rule);
      if (problem.empty()) continue;
      return Mistake(key.source(), field, ": ", Quoted(value), " ", problem);
    }
  }
  for (const std::string_view field : kFields) {
    if (table.contains(field)) continue;
    return Mistake(table.source(), "the rule lacks " + std::string(field));
  }
  return rule;
}

// The version comes first, since a later one may have any other field.
absl::Status CheckOutline(const toml::table& table, const fs::path& file) {
  const toml::node* version = table.get("version");
  if (version == nullptr) {
    return Invalid(file.string(),
                   ": a policy begins with version = ", kVersion);
  }
  if (!version->is_integer()) {
    return Mistake(version->source(),
                   "version: expected a whole number, without quotes");
  }
  if (version->value_exact<int64_t>() != kVersion) {
    return Mistake(version->source(),
                   "this release reads only version = ", kVersion);
  }
  for (const auto& [key, node] : table) {
    if (key.str() == "version") continue;
    if (key.str() != "allow") {
      return Mistake(key.source(),
                     Quoted(key.str()) + " is not version or [[allow]]");
    }
    if (!node.is_array() ||
        !(node.as_array()->empty() || node.is_array_of_tables())) {
      return Mistake(key.source(), "each rule begins with [[allow]]");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Policy> Policy::Load(const fs::path& file, bool insecure) {
  // A pipe could not be read again, and might hold a reload up for ever.
  std::error_code ignored;
  if (fs::is_other(file, ignored)) {
    return Invalid(file.string() + ": not a regular file");
  }
  ASSIGN_OR_RETURN(const toml::table table, ReadTomlFile(file));
  RETURN_IF_ERROR(CheckOutline(table, file));
  std::vector<Rule> rules;
  if (const toml::array* allow = table.get_as<toml::array>("allow")) {
    for (const toml::node& node : *allow) {
      ASSIGN_OR_RETURN(rules.emplace_back(),
                       ReadRule(*node.as_table(), insecure));
    }
  }
  return Policy(std::move(rules));
}

}  // namespace siglane::server
