#include "server/keys/key_binding.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"
#include "bgpsec/asn.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

// Short enough for a gRPC status, however many there are.
std::string ListOf(const std::set<uint32_t>& asns) {
  constexpr size_t kLongest = 256;
  std::string list;
  for (const uint32_t asn : asns) {
    if (list.size() > kLongest) return list + " and more";
    absl::StrAppend(&list, list.empty() ? "AS" : ", AS", asn);
  }
  return list;
}

}  // namespace

absl::Status KeyBinding::CheckPaths(std::string_view key_id,
                                    uint32_t local_as) const {
  if (asns.empty() || asns.contains(local_as)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("the key ", Quoted(key_id), " is bound to ", ListOf(asns),
                   ", and may not sign for AS", local_as));
}

absl::Status KeyBinding::CheckRaw(std::string_view key_id) const {
  if (asns.empty() || raw_signing) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      "the key ", Quoted(key_id), " is bound to ", ListOf(asns),
      ", which a bare digest would get round; use SignPaths, or start the "
      "server with --allow-raw-signing for this key"));
}

std::string KeyBinding::Describe() const {
  return absl::StrCat("bound to ", ListOf(asns),
                      raw_signing ? ", raw signing allowed" : "");
}

absl::StatusOr<KeyBindings> ParseKeyBindings(
    const std::vector<std::string>& bind_key,
    const std::vector<std::string>& allow_raw_signing) {
  KeyBindings bindings;
  for (const std::string& text : bind_key) {
    const auto refuse = [&](const std::string& cause) {
      return Invalid("--bind-key ", Quoted(text), ": ", cause);
    };
    // The last, since a file's name may have one too.
    const size_t equals = text.rfind('=');
    if (equals == std::string::npos)
      return refuse("expected KEY_ID=AS[,AS...]");
    KeyBinding& binding = bindings[text.substr(0, equals)];
    for (const absl::string_view item :
         absl::StrSplit(absl::string_view(text).substr(equals + 1), ',')) {
      const uint32_t asn = bgpsec::ParseAsn(item).value_or(0);
      if (asn == 0) {
        return refuse(Quoted(std::string(item)) +
                      " is not an AS number from 1 to 4294967295");
      }
      binding.asns.insert(asn);
    }
  }
  for (const std::string& id : allow_raw_signing) {
    bindings[id].raw_signing = true;
  }
  return bindings;
}

}  // namespace siglane::server
