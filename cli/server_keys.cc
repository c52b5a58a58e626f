#include "cli/server_keys.h"

#include "absl/strings/str_cat.h"
#include "cli/messages.h"

namespace siglane::cli {

absl::StatusOr<Client::Key> FindServerKey(Client& client, const std::string& id,
                                          uint32_t purpose) {
  absl::StatusOr<std::vector<Client::Key>> list = client::ListKeys(client);
  if (!list.ok()) return list.status();
  if (list->empty()) {
    return absl::NotFoundError(
        "the server has no keys for you; `siglane serve` takes them from "
        "--keys");
  }
  const auto unfit = [purpose](const Client::Key& key) {
    return purpose != 0 && key.purpose != purpose;
  };
  for (const Client::Key& key : *list) {
    if (key.id != id) continue;
    if (!unfit(key)) return key;
    return absl::InvalidArgumentError(absl::StrCat(
        "the key \"", Printable(id), "\" is for ", PurposeName(key.purpose),
        ", not for ", PurposeName(purpose)));
  }
  std::erase_if(*list, unfit);
  if (list->empty()) {
    return absl::NotFoundError(
        absl::StrCat("the server has no key for ", PurposeName(purpose)));
  }
  if (id.empty() && list->size() == 1) return list->front();

  constexpr size_t kMostNamed = 10;
  std::string message = id.empty() ? "name one of the server's keys:"
                                   : "the server has no key \"" +
                                         Printable(id) + "\"; its keys are:";
  for (size_t i = 0; i < list->size() && i < kMostNamed; ++i) {
    absl::StrAppend(&message, i == 0 ? " " : ", ", Printable((*list)[i].id));
  }
  if (list->size() > kMostNamed) message += ", and more";
  return absl::NotFoundError(message);
}

const char* CurveName(uint32_t curve) {
  if (curve == SIGLANE_P256) return "P-256";
  return curve == SIGLANE_X25519 ? "X25519" : "unknown";
}

const char* PurposeName(uint32_t purpose) {
  if (purpose == SIGLANE_FOR_SIGNING) return "signing";
  return purpose == SIGLANE_FOR_AGREEMENT ? "agreement" : "unknown";
}

ExitCode WithClient(const client::CallOptions& options,
                    const std::function<ExitCode(Client&)>& command) {
  absl::StatusOr<Client> opened = client::Open(options);
  return opened.ok() ? command(*opened) : FailWith(opened.status());
}

}  // namespace siglane::cli
