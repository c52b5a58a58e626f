// The low-level calls are deprecated, and are OpenSSL's fastest.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "loadtest/measure/openssl_peer.h"

#include <openssl/ec.h>
#include <openssl/obj_mac.h>
#include <openssl/x509.h>

#include <vector>

#include "crypto/key_file/openssl.h"
#include "loadtest/measure/corpus.h"

namespace siglane::loadtest {
namespace {

using EcKey = key_file::Owned<EC_KEY, EC_KEY_free>;

bool Verifies(const EcKey& key, ByteView digest, ByteView signature) {
  return ECDSA_verify(0, digest.data(), digest.size(), signature.data(),
                      signature.size(), key.get()) == 1;
}

// OpenSSL keeps nothing per key, so one key that stays in the CPU's cache is
// its best case for any mix of keys.
class OpenSslEcdsa : public Contender {
 public:
  explicit OpenSslEcdsa(bool sign) : Contender({}), sign_(sign) {
    Expect(key_ != nullptr && EC_KEY_generate_key(key_.get()) == 1, kFailed);
    for (size_t i = 0; status().ok() && i < kItems; ++i) Sign(i);
  }

  void Step() override {
    last_ = (last_ + 1) % kItems;
    sign_ ? Sign(last_) : Verify(last_);
  }

  void Check() override { Verify(last_); }

 private:
  static constexpr size_t kItems = 64;
  static constexpr char kFailed[] = "OpenSSL failed to sign or to verify";

  void Sign(size_t i) {
    unsigned size = 0;
    const int done = ECDSA_sign(0, digests_[i].data(), digests_[i].size(),
                                signatures_[i].bytes.data(), &size, key_.get());
    Expect(done == 1, kFailed);
    signatures_[i].size = size;
  }

  void Verify(size_t i) {
    Expect(Verifies(key_, digests_[i], signatures_[i].view()), kFailed);
  }

  const bool sign_;
  const EcKey key_{EC_KEY_new_by_curve_name(NID_X9_62_prime256v1)};
  const std::vector<Sha256Digest> digests_ = RandomDigests(kItems, 1);
  std::vector<DerSignature> signatures_{kItems};
  size_t last_ = 0;
};

}  // namespace

bool OpenSslAccepts(ByteView spki, ByteView digest, ByteView signature) {
  const uint8_t* cursor = spki.data();
  const EcKey key(d2i_EC_PUBKEY(nullptr, &cursor, spki.size()));
  return key != nullptr && Verifies(key, digest, signature);
}

std::unique_ptr<Contender> OpenSslSigning() {
  return std::make_unique<OpenSslEcdsa>(true);
}

std::unique_ptr<Contender> OpenSslVerifying() {
  return std::make_unique<OpenSslEcdsa>(false);
}

}  // namespace siglane::loadtest
