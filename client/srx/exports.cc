// The functions that SRxCryptoAPI looks up. A status pointer may be null.

#include <arpa/inet.h>

#include <optional>

#include "client/srx/key_list.h"
#include "client/srx/log.h"
#include "client/srx/plugin.h"
#include "crypto/key_file.h"

namespace siglane::srx {
namespace {

// Never destroyed: the daemon's threads may still call while it exits.
Plugin& ThePlugin() {
  static Plugin& plugin = *new Plugin();
  return plugin;
}

bool Report(uint32_t bits, uint32_t* status) {
  if (status != nullptr) *status = bits;
  return bits == kOk;
}

uint32_t Check(const Key* key) {
  if (key == nullptr) return kNoData;
  return key->suite == bgpsec::kSuiteP256 ? kOk : kUnsupportedSuite;
}

KeyName NameOf(const Key& key) { return {ntohl(key.asn), SkiAt(key.ski)}; }

bool HasData(const Key& key) { return key.der != nullptr && key.size > 0; }

std::optional<PublicKey> PublicKeyOf(const Key& key) {
  if (!HasData(key)) return std::nullopt;
  const absl::StatusOr<PublicKey> parsed = ParsePublicKey({key.der, key.size});
  return parsed.ok() ? std::optional(*parsed) : std::nullopt;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int getDebugLevel() noexcept { return log_level; }

// Returns the level before. A negative one changes nothing.
int setDebugLevel(int level) noexcept {
  return level < 0 ? log_level.load() : log_level.exchange(level);
}

int init(const char* value, int level, uint32_t* status) noexcept {
  if (level >= 0) log_level = level;
  const absl::StatusOr<Environment> settings = Environment::Read();
  if (!settings.ok()) {
    Log(kLogError, std::string(settings.status().message()));
    return Report(kSyntax, status);
  }
  ThePlugin().Configure(*settings);
  if (settings->server_keys) return Report(kOk, status);
  const uint32_t bits =
      LoadKeyLists(value == nullptr ? "" : value, ThePlugin().keys());
  Report(bits, status);
  return (bits & (kSyntax | kNoKeyLoaded)) == 0;
}

int release(uint32_t* status) noexcept {
  ThePlugin().keys().Reset();
  return Report(kOk, status);
}

int validate(ValidationData* data) noexcept {
  return data == nullptr ? kError : ThePlugin().Validate(*data);
}

int sign(int count, SignData** routes) noexcept {
  return count >= 0 && routes != nullptr &&
         ThePlugin().Sign({routes, static_cast<size_t>(count)});
}

// The key's bytes are never read.
uint8_t registerPrivateKey(Key* key, uint32_t* status) noexcept {
  const uint32_t bits = Check(key);
  if (bits == kOk) ThePlugin().keys().AllowSigning(NameOf(*key), true);
  return Report(bits, status);
}

uint8_t unregisterPrivateKey(uint32_t asn, uint8_t* ski, uint8_t suite,
                             uint32_t* status) noexcept {
  if (ski == nullptr) return Report(kNoData, status);
  if (suite != bgpsec::kSuiteP256) return Report(kUnsupportedSuite, status);
  ThePlugin().keys().AllowSigning({ntohl(asn), SkiAt(ski)}, false);
  return Report(kOk, status);
}

uint8_t cleanPrivateKeys(uint32_t* status) noexcept {
  ThePlugin().keys().ForbidAllSigning();
  return Report(kOk, status);
}

uint8_t registerPublicKey(Key* key, uint8_t source, uint32_t* status) noexcept {
  if (const uint32_t bits = Check(key)) return Report(bits, status);
  const std::optional<PublicKey> parsed = PublicKeyOf(*key);
  if (!parsed) return Report(HasData(*key) ? kBadKey : kNoData, status);
  const bool added = ThePlugin().keys().Add(NameOf(*key), *parsed, source);
  return Report(added ? kOk : kTooManyKeys, status);
}

uint8_t unregisterPublicKey(Key* key, uint8_t source,
                            uint32_t* status) noexcept {
  if (const uint32_t bits = Check(key)) return Report(bits, status);
  const std::optional<PublicKey> parsed = PublicKeyOf(*key);
  if (HasData(*key) && !parsed) return Report(kBadKey, status);
  const bool removed = ThePlugin().keys().Remove(NameOf(*key), parsed, source);
  return Report(removed ? kOk : kKeyNotFound, status);
}

uint8_t cleanKeys(uint8_t source, uint32_t* status) noexcept {
  Report(ThePlugin().keys().RemoveSource(source) ? kOk : kKeyNotFound, status);
  return 1;
}

bool freeHashMessage(HashMessage* message) noexcept { return Free(message); }

bool freeSignature(SignatureData* signature) noexcept {
  return Free(signature);
}

bool isAlgorithmSupported(uint8_t suite) noexcept {
  return suite == bgpsec::kSuiteP256;
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace siglane::srx
