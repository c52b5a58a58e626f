#include "client/pkcs11/service.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/escape.h"
#include "client/pkcs11/cryptoki.h"
#include "client/plugin/complaint.h"
#include "client/plugin/ec_key_info.h"

namespace siglane::pkcs11 {
namespace {

constexpr char kPluginName[] = "pkcs11";

[[noreturn]] void Fail(CK_RV code, const std::string& cause) {
  plugin::Complain(kPluginName, cause);
  throw Error{code};
}

CK_RV CodeOf(siglane_status status) {
  switch (status) {
    case SIGLANE_NO_SUCH_KEY:
      return CKR_KEY_HANDLE_INVALID;
    case SIGLANE_DENIED:
      return CKR_KEY_FUNCTION_NOT_PERMITTED;
    case SIGLANE_BAD_PUBLIC_KEY:
      return CKR_MECHANISM_PARAM_INVALID;
    case SIGLANE_NO_RESOURCES:
      return CKR_HOST_MEMORY;
    default:
      return CKR_DEVICE_ERROR;
  }
}

Client::Result Checked(Client::Result result, const KeyVersion& key,
                       size_t output_size) {
  if (result->status != SIGLANE_OK) {
    Fail(CodeOf(result->status),
         "key " + Quoted(key.id) + ": " + result->error);
  }
  if (result->output.size != output_size) {
    Fail(CKR_DEVICE_ERROR,
         "key " + Quoted(key.id) + ": the answer has the wrong length");
  }
  return result;
}

Client::Options OptionsOfEnvironment() {
  const char* timeout = secure_getenv("SIGLANE_TIMEOUT_MS");
  return {{"wait-for-restart", "no"},
          {"timeout-ms",
           timeout == nullptr || *timeout == '\0' ? "2000" : timeout}};
}

}  // namespace

Service::Service() try : client_(OptionsOfEnvironment()) {
} catch (const ClientError& error) {
  Fail(CKR_FUNCTION_FAILED, error.what());
}

std::vector<KeyVersion> Service::Versions(const std::string& id) try {
  std::vector<KeyVersion> versions;
  for (Client::Key& key : client_.ListKeyVersions(id)) {
    const NistCurve* curve =
        std::ranges::find(kNistCurves, key.curve, &NistCurve::number);
    if (!key.usable || key.paths_only || curve == std::end(kNistCurves))
      continue;
    const auto parts = plugin::EcKeyInfo::Parse(key.public_key);
    if (!parts || parts->point.size() != 1 + 2 * curve->bytes() ||
        key.ski.empty()) {
      Fail(CKR_DEVICE_ERROR,
           "key " + Quoted(key.id) + ": its public half is malformed");
    }
    versions.push_back(
        {std::move(key.id), std::move(key.ski), std::move(key.public_key),
         curve, key.state == SIGLANE_CURRENT,
         key.purpose != SIGLANE_FOR_AGREEMENT, std::move(key.certificate)});
  }
  return versions;
} catch (const ClientError& error) {
  if (error.status() != SIGLANE_DENIED) Fail(CKR_DEVICE_ERROR, error.what());
  // To a caller that may use no key, the token is empty.
  plugin::Complain(kPluginName, error.what());
  return {};
}

Client::Result Service::Sign(const KeyVersion& key,
                             const plugin::FittedDigest& digest) {
  const siglane_sign_item item = {key.id.c_str(), BytesOf(digest.bytes),
                                  digest.hash, SIGLANE_RAW};
  return Checked(client_.Call(item, {.key_ski = BytesOf(key.ski)}), key,
                 2 * key.curve->bytes());
}

bool Service::Verify(const KeyVersion& key, const plugin::FittedDigest& digest,
                     std::string_view signature) {
  const siglane_verify_item item = {BytesOf(key.spki), BytesOf(digest.bytes),
                                    BytesOf(signature), digest.hash,
                                    SIGLANE_RAW};
  return Checked(client_.Call(item, {.curve = key.curve->number}), key, 0)
             ->verdict == SIGLANE_VALID;
}

Client::Result Service::Derive(const KeyVersion& key,
                               std::string_view peer_point) {
  const siglane_derive_item item = {key.id.c_str(), BytesOf(peer_point)};
  return Checked(client_.Call(item, {.key_ski = BytesOf(key.ski)}), key,
                 key.curve->bytes());
}

}  // namespace siglane::pkcs11
