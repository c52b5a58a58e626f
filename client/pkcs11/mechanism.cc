#include "client/pkcs11/mechanism.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "crypto/der.h"

namespace siglane::pkcs11 {
namespace {

constexpr NistCurve kLargestCurve = std::end(kNistCurves)[-1];

constexpr std::pair<CK_MECHANISM_TYPE, Hash> kHashedMechanisms[] = {
    {CKM_ECDSA_SHA224, Hash::kSha224},
    {CKM_ECDSA_SHA256, Hash::kSha256},
    {CKM_ECDSA_SHA384, Hash::kSha384},
    {CKM_ECDSA_SHA512, Hash::kSha512}};

}  // namespace

std::span<const CK_MECHANISM_TYPE> MechanismsOf(const KeyVersion& key) {
  const std::span<const CK_MECHANISM_TYPE> all = kMechanisms;
  return key.signs ? all.first(all.size() - 1) : all.last(1);
}

CK_MECHANISM_INFO DescribeMechanism(CK_MECHANISM_TYPE type) {
  Require(std::ranges::count(kMechanisms, type) > 0, CKR_MECHANISM_INVALID);
  const CK_FLAGS uses =
      type == CKM_ECDH1_DERIVE ? CKF_DERIVE : CKF_SIGN | CKF_VERIFY;
  // CKF_HW is for what is done outside the program. Some use nothing else.
  return {kNistCurves[0].bits, kLargestCurve.bits,
          uses | CKF_HW | CKF_EC_F_P | CKF_EC_NAMEDCURVE | CKF_EC_UNCOMPRESS};
}

EcdsaInput::EcdsaInput(const CK_MECHANISM& mechanism) {
  for (const auto& [type, hash] : kHashedMechanisms) {
    if (type != mechanism.mechanism) continue;
    hasher_.emplace(hash);
    digest_.resize(DigestSize(hash));
  }
  Require(hasher_ || mechanism.mechanism == CKM_ECDSA, CKR_MECHANISM_INVALID);
  Require(mechanism.ulParameterLen == 0, CKR_MECHANISM_PARAM_INVALID);
}

void EcdsaInput::Add(std::string_view bytes) {
  if (hasher_) {
    hasher_->Update(AsBytes(bytes));
  } else {
    // ECDSA ignores the rest.
    digest_ += bytes.substr(0, kLargestCurve.bytes() - digest_.size());
  }
}

plugin::FittedDigest EcdsaInput::Finish(const NistCurve& curve) {
  if (hasher_) hasher_->Finish(reinterpret_cast<uint8_t*>(digest_.data()));
  auto fitted = plugin::FittedDigest::Of(digest_, curve.bits);
  if (!fitted || digest_.empty()) throw Error{CKR_DATA_LEN_RANGE};
  return *std::move(fitted);
}

std::string_view PeerPointOf(const CK_MECHANISM& mechanism,
                             const NistCurve& curve) {
  CK_ECDH1_DERIVE_PARAMS parameters;
  Require(mechanism.pParameter != nullptr &&
              mechanism.ulParameterLen == sizeof(parameters),
          CKR_MECHANISM_PARAM_INVALID);
  std::memcpy(&parameters, mechanism.pParameter, sizeof(parameters));
  Require(parameters.kdf == CKD_NULL && parameters.ulSharedDataLen == 0 &&
              parameters.pPublicData != nullptr,
          CKR_MECHANISM_PARAM_INVALID);
  const auto is_point = [&curve](ByteView bytes) {
    return bytes.size() == 1 + curve.bytes() ||
           bytes.size() == 1 + 2 * curve.bytes();
  };
  ByteView given(parameters.pPublicData, parameters.ulPublicDataLen);
  if (is_point(given)) return AsChars(given);
  // The standard also allows the form of CKA_EC_POINT.
  const std::optional<ByteView> point = der::Take(kOctetString, given);
  if (!point || !is_point(*point) || !given.empty())
    throw Error{CKR_MECHANISM_PARAM_INVALID};
  return AsChars(*point);
}

}  // namespace siglane::pkcs11
