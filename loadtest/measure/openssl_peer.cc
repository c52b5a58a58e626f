// The low-level calls are deprecated, and are OpenSSL's fastest.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "loadtest/measure/openssl_peer.h"

#include <openssl/ec.h>
#include <openssl/obj_mac.h>
#include <openssl/x509.h>

#include <vector>

#include "loadtest/measure/corpus.h"

namespace siglane::loadtest {
namespace {

using EcKey = std::unique_ptr<EC_KEY, decltype(&EC_KEY_free)>;

// OpenSSL keeps nothing per key, so one key that stays in the CPU's cache is
// its best case for any mix of keys.
class OpenSslEcdsa : public Contender {
 public:
  explicit OpenSslEcdsa(bool sign) : Contender({}), sign_(sign) {
    ok_ = key_ != nullptr && EC_KEY_generate_key(key_.get()) == 1;
    for (size_t i = 0; ok_ && i < kItems; ++i) Sign(i);
  }

  void Step() override {
    if (!ok_) return;
    last_ = (last_ + 1) % kItems;
    sign_ ? Sign(last_) : Verify(last_);
  }

  absl::Status Check() override {
    if (ok_) Verify(last_);
    return ok_ ? absl::OkStatus()
               : absl::InternalError("OpenSSL failed to sign or to verify");
  }

 private:
  static constexpr size_t kItems = 64;

  void Sign(size_t i) {
    unsigned size = 0;
    ok_ = ECDSA_sign(0, digests_[i].data(), digests_[i].size(),
                     signatures_[i].bytes.data(), &size, key_.get()) == 1;
    signatures_[i].size = size;
  }

  void Verify(size_t i) {
    ok_ = ECDSA_verify(0, digests_[i].data(), digests_[i].size(),
                       signatures_[i].bytes.data(), signatures_[i].size,
                       key_.get()) == 1;
  }

  const bool sign_;
  const EcKey key_{EC_KEY_new_by_curve_name(NID_X9_62_prime256v1), EC_KEY_free};
  const std::vector<Sha256Digest> digests_ = RandomDigests(kItems, 1);
  std::vector<DerSignature> signatures_{kItems};
  size_t last_ = 0;
  bool ok_;
};

}  // namespace

bool OpenSslAccepts(ByteView spki, ByteView digest, ByteView signature) {
  const uint8_t* cursor = spki.data();
  const EcKey key(d2i_EC_PUBKEY(nullptr, &cursor, spki.size()), EC_KEY_free);
  return key != nullptr &&
         ECDSA_verify(0, digest.data(), digest.size(), signature.data(),
                      signature.size(), key.get()) == 1;
}

std::unique_ptr<Contender> OpenSslSigning() {
  return std::make_unique<OpenSslEcdsa>(true);
}

std::unique_ptr<Contender> OpenSslVerifying() {
  return std::make_unique<OpenSslEcdsa>(false);
}

}  // namespace siglane::loadtest
