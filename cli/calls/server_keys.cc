#include "cli/calls/server_keys.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/status_macros.h"

namespace siglane::cli {

namespace {

absl::StatusOr<Client::Key> ChooseKey(std::vector<Client::Key> keys,
                                      const std::string& id, uint32_t purpose) {
  if (keys.empty()) {
    return absl::NotFoundError(
        "the server has no keys for you; `siglane serve` takes them from "
        "--keys");
  }
  const auto unfit = [purpose](const Client::Key& key) {
    return purpose != 0 && key.purpose != purpose;
  };
  for (const Client::Key& key : keys) {
    if (key.id != id) continue;
    if (!unfit(key)) return key;
    return Invalid("the key \"", id, "\" is for ", PurposeName(key.purpose),
                   ", not for ", PurposeName(purpose));
  }
  std::erase_if(keys, unfit);
  if (keys.empty()) {
    return absl::NotFoundError(
        absl::StrCat("the server has no key for ", PurposeName(purpose)));
  }
  // A caller may be shown keys that it cannot use.
  if (id.empty() && std::ranges::any_of(keys, &Client::Key::usable)) {
    std::erase_if(keys, [](const Client::Key& key) { return !key.usable; });
  }
  if (id.empty() && keys.size() == 1) return keys.front();

  constexpr size_t kMostNamed = 10;
  std::string message =
      id.empty() ? "name one of the server's keys:"
                 : "the server has no key \"" + id + "\"; its keys are:";
  for (size_t i = 0; i < keys.size() && i < kMostNamed; ++i) {
    absl::StrAppend(&message, i == 0 ? " " : ", ", keys[i].id);
  }
  if (keys.size() > kMostNamed) message += ", and more";
  return absl::NotFoundError(message);
}

}  // namespace

absl::StatusOr<Client::Key> FindServerKey(Client& client, const std::string& id,
                                          uint32_t purpose) {
  const absl::StatusOr<std::vector<Client::Key>> keys =
      client::ListKeys(client);
  if (!keys.ok() && !absl::IsPermissionDenied(keys.status())) {
    return keys.status();
  }
  absl::StatusOr<Client::Key> key =
      keys.ok() ? ChooseKey(*keys, id, purpose) : keys.status();
  if (key.ok() || id.empty()) return key;
  absl::Status refusal = client::AttemptKey(client, id, purpose);
  // A key that the policy hides is not known to be missing.
  if (absl::IsNotFound(key.status()) && absl::IsPermissionDenied(refusal)) {
    return refusal;
  }
  return key;
}

absl::StatusOr<Client::Key> FindServerKey(Client& client, const std::string& id,
                                          uint32_t purpose,
                                          const std::string& ski) {
  ASSIGN_OR_RETURN(Client::Key current, FindServerKey(client, id, purpose));
  if (ski.empty() || ski == current.ski) return current;
  ASSIGN_OR_RETURN(auto versions, client::ListKeyVersions(client, current.id));
  for (Client::Key& version : versions) {
    if (version.ski == ski) return std::move(version);
  }
  return absl::NotFoundError(absl::StrCat("the key \"", current.id,
                                          "\" has no version with the SKI ",
                                          UpperHex(ski)));
}

const char* PurposeName(uint32_t purpose) {
  if (purpose == SIGLANE_FOR_SIGNING) return "signing";
  return purpose == SIGLANE_FOR_AGREEMENT ? "agreement" : "unknown";
}

}  // namespace siglane::cli
