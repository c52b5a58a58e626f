#include "cli/server_keys.h"

#include "absl/strings/str_cat.h"
#include "cli/messages.h"

namespace siglane::cli {

absl::StatusOr<v1::KeyInfo> FindServerKey(client::Client& client,
                                          const std::string& id) {
  const absl::StatusOr<v1::ListKeysResponse> list = client.ListKeys();
  if (!list.ok()) return list.status();
  if (list->keys().empty()) {
    return absl::NotFoundError(
        "the server has no keys for you; `siglane serve` takes them from "
        "--keys");
  }
  for (const v1::KeyInfo& key : list->keys()) {
    if (id.empty() ? list->keys_size() == 1 : key.key_id() == id) return key;
  }

  constexpr int kMostNamed = 10;
  std::string message = id.empty() ? "name one of the server's keys:"
                                   : "the server has no key \"" +
                                         Printable(id) + "\"; its keys are:";
  for (int i = 0; i < list->keys_size() && i < kMostNamed; ++i) {
    absl::StrAppend(&message, i == 0 ? " " : ", ",
                    Printable(list->keys(i).key_id()));
  }
  if (list->keys_size() > kMostNamed) message += ", and more";
  return absl::NotFoundError(message);
}

}  // namespace siglane::cli
