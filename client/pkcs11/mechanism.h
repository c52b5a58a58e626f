// The mechanisms that the token offers, and their parameters.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "client/pkcs11/cryptoki.h"
#include "client/pkcs11/key_version.h"
#include "client/plugin/fitted_digest.h"
#include "crypto/der.h"
#include "crypto/hash.h"

namespace siglane::pkcs11 {

inline constexpr der::Tag kOctetString{0x04};

// The last is for keys that derive, and the others for those that sign.
inline constexpr CK_MECHANISM_TYPE kMechanisms[] = {
    CKM_ECDSA,        CKM_ECDSA_SHA224, CKM_ECDSA_SHA256,
    CKM_ECDSA_SHA384, CKM_ECDSA_SHA512, CKM_ECDH1_DERIVE};

std::span<const CK_MECHANISM_TYPE> MechanismsOf(const KeyVersion& key);
CK_MECHANISM_INFO DescribeMechanism(CK_MECHANISM_TYPE type);

// What is to be signed or verified. It is hashed here, so only a digest
// travels.
class EcdsaInput {
 public:
  explicit EcdsaInput(const CK_MECHANISM& mechanism);

  void Add(std::string_view bytes);
  // Ends the object's use.
  plugin::FittedDigest Finish(const NistCurve& curve);

 private:
  std::optional<Hasher> hasher_;  // None if the input is itself the digest.
  std::string digest_;
};

// The other side's SEC 1 point, from the parameters of CKM_ECDH1_DERIVE.
std::string_view PeerPointOf(const CK_MECHANISM& mechanism,
                             const NistCurve& curve);

}  // namespace siglane::pkcs11
