#include "server/config/configuration.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"
#include "server/config/toml_file.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

namespace fs = std::filesystem;
using Kind = OptionSpec::Kind;
using Values = std::vector<std::string>;

constexpr std::string_view kVariablePrefix = "SIGLANE_SERVE_";

std::string VariableOf(const OptionSpec& option) {
  return std::string(kVariablePrefix) +
         absl::AsciiStrToUpper(absl::StrReplaceAll(option.name, {{"-", "_"}}));
}

const OptionSpec* OptionNamed(std::string_view name) {
  const auto found = std::ranges::find(AllOptions(), name, &OptionSpec::name);
  return found == AllOptions().end() ? nullptr : &*found;
}

// For a name that differs from an option's only in its style.
std::string Suggestion(std::string_view name) {
  std::string plain = absl::AsciiStrToLower(
      absl::StrReplaceAll(std::string(name), {{"_", "-"}}));
  plain.erase(0, plain.find_first_not_of('-'));
  return OptionNamed(plain) ? "; write " + plain : "";
}

// Makes a relative path, or that of a Unix socket, start at `folder`.
void Anchor(Kind kind, const fs::path& folder, std::string& value) {
  constexpr std::string_view kUnix = "unix:";
  if (kind == Kind::kPath && !value.empty() && value != "-") {
    value = folder / value;
  } else if (kind == Kind::kNamedPath) {
    const size_t path = value.find('=') + 1;
    if (path == 0 || path == value.size()) return;
    value = value.substr(0, path) + (folder / value.substr(path)).string();
  } else if (kind == Kind::kAddress && value.starts_with(kUnix) &&
             value != kUnix) {
    value = std::string(kUnix) + (folder / value.substr(kUnix.size())).string();
  }
}

// As a flag would give them.
absl::StatusOr<Values> ValuesOf(const OptionSpec& option,
                                const toml::node& node) {
  if (option.kind == Kind::kSwitch) {
    if (!node.is_boolean())
      return Invalid("expected true or false, without quotes");
    return Values{node.as_boolean()->get() ? "true" : "false"};
  }
  if (option.kind == Kind::kNumber) {
    if (!node.is_integer())
      return Invalid("expected a whole number, without quotes");
    return Values{std::to_string(node.as_integer()->get())};
  }
  if (!option.repeatable && !node.is_string()) {
    return Invalid("expected one value, in quotes");
  }
  std::optional<Values> values = StringsOf(node);
  if (!values)
    return Invalid("expected a value in quotes, or an array of them");
  return *std::move(values);
}

// Each step goes on past an error, and the first is kept.
class Reader {
 public:
  explicit Reader(Options& options) : options_(options) {}

  // The first source to name an option sets it. A flag has no `origin`.
  void Add(const OptionSpec& option, const Values& values,
           const std::string& origin) {
    const bool first = options_.origins.emplace(option.name, origin).second;
    if (first && values.empty()) empty_.insert(option.name);
    Options overridden;
    for (const std::string& value : values) {
      // An unset shell variable must not turn an option off in silence.
      const std::string problem =
          value.empty() ? "the value is empty"
          : value.find('\0') != std::string::npos
              ? "the value holds a NUL"
              : option.set(value, first ? options_ : overridden);
      if (!problem.empty()) {
        Fail(Label(option, origin) + ": " + problem);
      }
    }
  }

  void AddVariable(std::string_view entry) {
    if (!entry.starts_with(kVariablePrefix)) return;
    const std::string name(entry.substr(0, entry.find('=')));
    const auto option = std::ranges::find(AllOptions(), name, VariableOf);
    if (option == AllOptions().end()) {
      return Fail(Quoted(name) + " in the environment is not an option");
    }
    if (option->only_from == OptionSpec::kFlag) {
      return Fail(name, ": only the flag --", option->name, " can set this");
    }
    const std::string text(
        entry.substr(std::min(name.size() + 1, entry.size())));
    Values values;
    if (option->repeatable) {
      values =
          absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
    }
    if (values.empty()) values = {text};
    Add(*option, values, name);
  }

  void AddFile(const fs::path& file) {
    absl::StatusOr<toml::table> table = ReadTomlFile(file);
    // What a failed template or a full disk leaves behind.
    if (std::error_code ignored; fs::file_size(file, ignored) == 0) {
      table = Invalid(file.string() + " is empty");
    }
    if (!table.ok()) {
      return status_.Update(
          WithOrigins(About("--config", table.status()), options_));
    }
    for (const auto& [name, node] : *table) {
      AddEntry(name, node, file.parent_path());
    }
  }

  absl::Status Finish() {
    for (const auto& [name, origin] : options_.origins) {
      const OptionSpec& option = *OptionNamed(name);
      if (option.needs_keys && options_.keys.empty() &&
          !empty_.contains(name)) {
        Fail(Label(option, origin) + " needs --keys");
      }
    }
    return status_;
  }

 private:
  static std::string Label(const OptionSpec& option,
                           const std::string& origin) {
    if (origin.empty()) return "--" + option.name;
    return origin == VariableOf(option) ? origin : origin + ": " + option.name;
  }

  void AddEntry(const toml::key& name, const toml::node& node,
                const fs::path& folder) {
    const std::string place = PlaceOf(name.source());
    const OptionSpec* option = OptionNamed(name.str());
    if (option == nullptr) {
      return Fail(place, ": ", Quoted(name.str()), " is not an option",
                  node.is_table() ? "; the file has no sections"
                                  : Suggestion(name.str()));
    }
    if (option->only_from != OptionSpec::kAnywhere) {
      return Fail(Label(*option, place) + " cannot be set in the file");
    }
    absl::StatusOr<Values> values = ValuesOf(*option, node);
    if (!values.ok()) {
      return Fail(Label(*option, place), ": ", values.status().message());
    }
    for (std::string& value : *values) Anchor(option->kind, folder, value);
    Add(*option, *values, place);
  }

  void Fail(const auto&... parts) { status_.Update(Invalid(parts...)); }

  Options& options_;
  std::set<std::string> empty_;  // The options that are set to no values.
  absl::Status status_;
};

}  // namespace

absl::Status Configure(const Flags& flags, const char* const* environment,
                       Options& options) {
  Reader reader(options);
  for (const auto& [name, values] : flags) {
    reader.Add(*OptionNamed(name), values, "");
  }
  for (; *environment != nullptr; ++environment) {
    reader.AddVariable(*environment);
  }
  if (!options.config.empty()) reader.AddFile(options.config);
  return reader.Finish();
}

absl::Status WithOrigins(const absl::Status& status, const Options& options) {
  if (status.ok()) return status;
  std::string message(status.message());
  const std::set<std::string> words =
      absl::StrSplit(message, absl::ByAnyChar(" :;,."));
  for (const auto& [name, origin] : options.origins) {
    if (origin.empty() || !words.contains("--" + name)) continue;
    absl::StrAppend(&message, " (--", name, " comes from ", origin, ")");
  }
  return {status.code(), message};
}

}  // namespace siglane::server
