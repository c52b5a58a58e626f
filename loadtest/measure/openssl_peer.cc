// The low-level calls are deprecated, and are OpenSSL's fastest.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "loadtest/measure/openssl_peer.h"

#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/x509.h>

#include <vector>

#include "crypto/key_file/elements.h"
#include "crypto/key_file/openssl.h"
#include "loadtest/measure/corpus.h"

namespace siglane::loadtest {
namespace {

using EcKey = key_file::Owned<EC_KEY, EC_KEY_free>;
using EvpKey = key_file::Owned<EVP_PKEY, EVP_PKEY_free>;
using EvpContext = key_file::Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;

// With no key in it yet. Null if OpenSSL lacks the curve.
EcKey EcKeyOn(const Curve& curve) {
  const key_file::ErrorMark mark;
  std::string_view algorithm = curve.algorithm;
  const ByteView parameters =
      AsBytes(key_file::Children(key_file::TakeElement(algorithm).value())
                  .back()
                  .whole);
  const uint8_t* cursor = parameters.data();
  return EcKey(d2i_ECParameters(nullptr, &cursor, parameters.size()));
}

// `start` is EVP_PKEY_sign_init or EVP_PKEY_verify_init. Null if that fails.
EvpContext ContextFor(EVP_PKEY* key, int (*start)(EVP_PKEY_CTX*)) {
  EvpContext context(key == nullptr ? nullptr : EVP_PKEY_CTX_new(key, nullptr));
  if (context != nullptr && start(context.get()) != 1) context.reset();
  return context;
}

bool Verifies(const EcKey& key, ByteView digest, ByteView signature) {
  return ECDSA_verify(0, digest.data(), digest.size(), signature.data(),
                      signature.size(), key.get()) == 1;
}

bool Verifies(const EvpContext& context, ByteView digest, ByteView signature) {
  return context != nullptr &&
         EVP_PKEY_verify(context.get(), signature.data(), signature.size(),
                         digest.data(), digest.size()) == 1;
}

// OpenSSL keeps nothing per key, so one key that stays in the CPU's cache is
// its best case for any mix of keys.
class OpenSslSignatures : public Contender {
 public:
  OpenSslSignatures(const Curve& curve, bool sign)
      : Contender({}), sign_(sign) {
    if (curve.sm2) {
      const EvpKey key(EVP_PKEY_Q_keygen(nullptr, nullptr, "SM2"));
      sm2_signer_ = ContextFor(key.get(), EVP_PKEY_sign_init);
      sm2_verifier_ = ContextFor(key.get(), EVP_PKEY_verify_init);
      Expect(sm2_signer_ != nullptr, kFailed);
    } else {
      key_ = EcKeyOn(curve);
      Expect(key_ != nullptr && EC_KEY_generate_key(key_.get()) == 1, kFailed);
    }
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
    const Sha256Digest& digest = digests_[i];
    uint8_t* const out = signatures_[i].bytes.data();
    unsigned size = 0;
    size_t sm2_size = signatures_[i].bytes.size();
    const int done = key_ ? ECDSA_sign(0, digest.data(), digest.size(), out,
                                       &size, key_.get())
                          : EVP_PKEY_sign(sm2_signer_.get(), out, &sm2_size,
                                          digest.data(), digest.size());
    Expect(done == 1, kFailed);
    signatures_[i].size = key_ ? size : sm2_size;
  }

  void Verify(size_t i) {
    const ByteView signature = signatures_[i].view();
    Expect(key_ ? Verifies(key_, digests_[i], signature)
                : Verifies(sm2_verifier_, digests_[i], signature),
           kFailed);
  }

  const bool sign_;
  EcKey key_;  // Null on SM2.
  EvpContext sm2_signer_;
  EvpContext sm2_verifier_;
  const std::vector<Sha256Digest> digests_ = RandomDigests(kItems, 1);
  std::vector<DerSignature> signatures_{kItems};
  size_t last_ = 0;
};

}  // namespace

bool OpenSslHas(const Curve& curve) { return EcKeyOn(curve) != nullptr; }

bool OpenSslAccepts(ByteView spki, ByteView digest, ByteView signature) {
  const uint8_t* cursor = spki.data();
  if (AsChars(spki).find(kSm2.algorithm) != std::string_view::npos) {
    const EvpKey key(d2i_PUBKEY(nullptr, &cursor, spki.size()));
    return Verifies(ContextFor(key.get(), EVP_PKEY_verify_init), digest,
                    signature);
  }
  const EcKey key(d2i_EC_PUBKEY(nullptr, &cursor, spki.size()));
  return key != nullptr && Verifies(key, digest, signature);
}

std::unique_ptr<Contender> OpenSslSigning(const Curve& curve) {
  return std::make_unique<OpenSslSignatures>(curve, true);
}

std::unique_ptr<Contender> OpenSslVerifying(const Curve& curve) {
  return std::make_unique<OpenSslSignatures>(curve, false);
}

}  // namespace siglane::loadtest
