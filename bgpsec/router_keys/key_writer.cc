#include "bgpsec/router_keys/key_writer.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace siglane::bgpsec {

std::string RouterKeysAsJson(absl::Span<const RouterKey> keys,
                             std::string_view generator) {
  const auto append = [](std::string* out, const RouterKey& key) {
    absl::StrAppend(out, "\n", R"({"asn":)", key.id.asn, R"(,"ski":")",
                    absl::BytesToHexString(std::string(AsChars(key.id.ski))),
                    R"(","pubkey":")",
                    absl::Base64Escape(std::string(AsChars(key.key.Spki()))),
                    R"("})");
  };
  return absl::StrCat(R"({"metadata":{"generator":")", std::string(generator),
                      R"("},"roas":[],"bgpsec_keys":[)",
                      absl::StrJoin(keys, ",", append), "\n]}\n");
}

std::string RouterKeysAsSlurm(absl::Span<const RouterKey> keys) {
  const auto append = [](std::string* out, const RouterKey& key) {
    absl::StrAppend(
        out, "\n", R"({"asn":)", key.id.asn, R"(,"SKI":")",
        absl::WebSafeBase64Escape(std::string(AsChars(key.id.ski))),
        R"(","routerPublicKey":")",
        absl::WebSafeBase64Escape(std::string(AsChars(key.key.Spki()))),
        R"("})");
  };
  return absl::StrCat(
      R"({"slurmVersion":1,)", "\n",
      R"("validationOutputFilters":{"prefixFilters":[],"bgpsecFilters":[]},)",
      "\n",
      R"("locallyAddedAssertions":{"prefixAssertions":[],"bgpsecAssertions":[)",
      absl::StrJoin(keys, ",", append), "\n]}}\n");
}

}  // namespace siglane::bgpsec
