#include "client/lib/settings.h"

#include <cstdlib>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/status_macros.h"

namespace siglane::client {
namespace {

// Hands out each option once, so that what is left over is unknown.
class Options {
 public:
  explicit Options(const char* const* list) {
    for (; list != nullptr && list[0] != nullptr; list += 2) {
      values_[list[0]] = list[1] == nullptr ? "" : list[1];
    }
  }

  std::string Text(const char* name, const char* variable = nullptr) {
    const auto node = values_.extract(name);
    if (node && !node.mapped().empty()) return node.mapped();
    // A set-uid program's caller must not choose whom it believes.
    const char* value = variable == nullptr ? nullptr : secure_getenv(variable);
    return value == nullptr ? "" : value;
  }

  size_t Number(const char* name, size_t most, size_t otherwise) {
    const std::string text = Text(name);
    size_t number = otherwise;
    if (!text.empty() &&
        (!absl::SimpleAtoi(text, &number) || number == 0 || number > most)) {
      Refuse(absl::StrCat(name, ": expected a number from 1 to ", most));
    }
    return number;
  }

  void Refuse(const std::string& why) { status_.Update(Invalid(why)); }

  absl::Status Finish() {
    for (const auto& [name, value] : values_) {
      Refuse("there is no option \"" + EscapeControls(name) + "\"");
    }
    return status_;
  }

 private:
  std::map<std::string, std::string> values_;
  absl::Status status_;
};

void ReadServers(Options& options, Settings& settings) {
  std::string list = options.Text("server");
  const char* origin = list.empty() ? "SIGLANE_SERVER: " : "";
  if (list.empty()) list = options.Text("server", "SIGLANE_SERVER");
  if (list.empty()) {
    settings.servers = {DefaultAddress()};
    settings.default_server = true;
    return;
  }
  for (const auto text : absl::StrSplit(list, ',')) {
    const auto address = Address::Parse({text.data(), text.size()});
    if (address.ok()) {
      settings.servers.push_back(*address);
    } else {
      options.Refuse(absl::StrCat(origin, address.status().message()));
    }
  }
  if (settings.servers.size() > kMaxAddresses) {
    options.Refuse(
        absl::StrCat(origin, "more than ", kMaxAddresses, " addresses"));
  }
}

}  // namespace

absl::StatusOr<Settings> Settings::Parse(const char* const* options) {
  Options given(options);
  Settings settings;
  ReadServers(given, settings);
  settings.tls = {given.Text("server-ca", "SIGLANE_SERVER_CA"),
                  given.Text("server-name", "SIGLANE_SERVER_NAME"),
                  given.Text("client-cert", "SIGLANE_CLIENT_CERT"),
                  given.Text("client-key", "SIGLANE_CLIENT_KEY")};
  if (settings.tls.client_cert.empty() != settings.tls.client_key.empty()) {
    given.Refuse("client-cert and client-key go together");
  }
  settings.timeout = std::chrono::milliseconds(
      given.Number("timeout-ms", 86'400'000, settings.timeout.count()));
  settings.max_items = given.Number("max-items", 1 << 30, settings.max_items);
  settings.max_bytes = given.Number("max-bytes", SIZE_MAX, settings.max_bytes);
  const std::string wait = given.Text("wait-for-restart");
  settings.wait_for_restart = wait != "no";
  settings.wait_for_start = wait == "always";
  if (!wait.empty() && wait != "yes" && wait != "no" && wait != "always") {
    given.Refuse("wait-for-restart: expected always, yes or no");
  }
  RETURN_IF_ERROR(given.Finish());
  return settings;
}

}  // namespace siglane::client
