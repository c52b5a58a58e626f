#include "server/keys/stored_key.h"

#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/escape.h"

namespace siglane::server {

StoredKey::StoredKey(std::string name, KeyState key_state, KeyHalves halves,
                     bool for_agreement)
    : id(std::move(name)),
      state(key_state),
      spki(AsChars(halves.public_half.Spki())),
      ski(halves.public_half.ComputeSki()),
      halves_(std::move(halves)),
      signs_(curve().signs() && !for_agreement) {}

const PrivateKey& StoredKey::KeyIf(bool has_purpose) const {
  if (!has_purpose || !usable()) std::abort();
  return *halves_.private_half;
}

// The binding and the purpose follow from the id.
bool StoredKey::operator==(const StoredKey& other) const {
  return id == other.id && state == other.state && spki == other.spki &&
         halves_.private_half == other.halves_.private_half &&
         certificate == other.certificate;
}

std::string StoredKey::Describe() const {
  return absl::StrCat(
      "key ", Quoted(id), ", SKI ", UpperHex(AsChars(ski)),
      state == KeyState::kCurrent ? "" : std::string(", ") + NameOf(state),
      has_private_half() ? "" : ", public half only",
      curve() == kDefaultCurve ? "" : std::string(", ") + curve().name,
      for_agreement() ? ", for agreement" : "",
      binding.asns.empty() ? "" : ", " + binding.Describe(),
      certificate.empty() ? "" : ", with a certificate");
}

}  // namespace siglane::server
