#pragma once

#include <memory>
#include <string>

#include "crypto/keys/private_key.h"
#include "server/keys/key_binding.h"
#include "server/keys/key_folder.h"

namespace siglane::server {

// What a key's file holds.
struct KeyHalves {
  PublicKey public_half;
  std::shared_ptr<const PrivateKey> private_half;  // May be null.
};

// One version of a key.
class StoredKey {
 public:
  StoredKey(std::string name, KeyState key_state, KeyHalves halves,
            bool for_agreement);

  bool for_agreement() const { return !signs_; }
  // Whether it signs or derives for a caller that has a grant.
  bool usable() const { return has_private_half() && state != KeyState::kNext; }
  // Each ends the process if the key has the other purpose, or is not usable.
  const PrivateKey& signing_key() const { return KeyIf(signs_); }
  const PrivateKey& agreement_key() const { return KeyIf(!signs_); }
  bool has_private_half() const { return halves_.private_half != nullptr; }

  const PublicKey& public_key() const { return halves_.public_half; }
  const Curve& curve() const { return public_key().curve(); }
  std::string Describe() const;  // For the log.

  // A change of state keeps the one copy of the private half. This expires when
  // that is wiped.
  std::weak_ptr<const PrivateKey> secret() const {
    return halves_.private_half;
  }
  void ForgetSecret() { halves_.private_half = nullptr; }

  bool operator==(const StoredKey& other) const;

  std::string id;
  KeyState state;
  std::string spki;
  Ski ski;
  KeyBinding binding;
  std::string certificate;  // DER, or empty.

 private:
  const PrivateKey& KeyIf(bool has_purpose) const;

  KeyHalves halves_;
  bool signs_;
};

using SharedKey = std::shared_ptr<const StoredKey>;

}  // namespace siglane::server
