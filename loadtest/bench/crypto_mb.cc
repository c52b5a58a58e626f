#include "loadtest/bench/contenders.h"

#ifdef SIGLANE_CRYPTO_MB

#include <crypto_mb/cpu_features.h>
#include <crypto_mb/ec_nistp256.h>
#include <crypto_mb/ec_nistp384.h>
#include <crypto_mb/ec_nistp521.h>
#include <crypto_mb/ec_sm2.h>
#include <crypto_mb/x25519.h>

#include <array>
#include <vector>

#include "crypto/sm2.h"
#include "loadtest/measure/corpus.h"
#include "loadtest/measure/openssl_peer.h"

namespace siglane::loadtest {
namespace {

constexpr size_t kLanes = 8;

// crypto_mb takes keys and nonces as words, least significant first, and
// digests and signatures as big-endian bytes.
using Words = std::array<int64u, Number::kWords>;
using Bytes = std::array<uint8_t, sizeof(Number)>;

Words ToWords(absl::Span<const uint64_t> words) {
  Words all = {};
  std::ranges::copy(words, all.begin());
  return all;
}

// A value for each lane, and the array of pointers to them.
template <class Value>
struct Lanes {
  Lanes() {
    for (size_t i = 0; i < kLanes; ++i) pointers[i] = values[i].data();
  }
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;

  Value values[kLanes] = {};
  typename Value::value_type* pointers[kLanes];
};

// Eight signatures under eight keys. On SM2 the digests serve as messages.
class MbSignatures : public Contender {
 public:
  MbSignatures(const Curve& curve, Task task)
      : Contender({kLanes}), curve_(curve), task_(task) {
    const Backend& backend = *OrExit(Backend::Select());
    for (size_t i = 0; i < kLanes; ++i) {
      const PrivateKey key = OrExit(PrivateKey::Generate(curve, backend));
      public_keys_.push_back(key.public_key());
      keys_.values[i] = ToWords(key.ExposeSecret());
      x_.values[i] = ToWords(key.public_key().x().word);
      y_.values[i] = ToWords(key.public_key().y().word);
      nonces_.values[i] =
          ToWords(OrExit(PrivateKey::Generate(curve, backend)).ExposeSecret());
      curve.Write(ToDigest(digests_[i], curve).value, inputs_.pointers[i]);
      ids_[i] = AsBytes(kDefaultSm2Id).data();
      id_sizes_[i] = kDefaultSm2Id.size();
      input_sizes_[i] = curve.bytes();
    }
    result_ = Sign();
    if (task == Task::kVerify) inputs_.values[0][curve.bytes() - 1] ^= 1;
  }

  void Step() override { result_ = task_ == Task::kSign ? Sign() : Verify(); }

  void Check() override {
    for (size_t i = 0; i < kLanes; ++i) {
      const bool forged = task_ == Task::kVerify && i == 0;
      Expect((MBX_GET_STS(result_, i) == MBX_STATUS_OK) != forged,
             "a result is wrong");
    }
    const size_t i = checks_++ % kLanes;
    Sha256Digest digest = digests_[i];
    if (curve_.sm2) {
      kSm2.Write(Sm2Prefix(public_keys_[i], AsBytes(kDefaultSm2Id))
                     .DigestOf(digest)
                     .value,
                 digest.data());
    }
    const DerSignature der(
        {curve_.Read(r_.pointers[i]), curve_.Read(s_.pointers[i])}, curve_);
    Expect(OpenSslAccepts(public_keys_[i].Spki(), digest, der.view()),
           "OpenSSL rejects a signature");
  }

 private:
  mbx_status Sign() {
    if (curve_.sm2) {
      return mbx_sm2_ecdsa_sign_mb8(r_.pointers, s_.pointers, ids_, id_sizes_,
                                    inputs_.pointers, input_sizes_,
                                    nonces_.pointers, keys_.pointers,
                                    x_.pointers, y_.pointers, nullptr, nullptr);
    }
    const auto sign = curve_ == kP256   ? mbx_nistp256_ecdsa_sign_mb8
                      : curve_ == kP384 ? mbx_nistp384_ecdsa_sign_mb8
                                        : mbx_nistp521_ecdsa_sign_mb8;
    return sign(r_.pointers, s_.pointers, inputs_.pointers, nonces_.pointers,
                keys_.pointers, nullptr);
  }

  mbx_status Verify() {
    if (curve_.sm2) {
      return mbx_sm2_ecdsa_verify_mb8(
          r_.pointers, s_.pointers, ids_, id_sizes_, inputs_.pointers,
          input_sizes_, x_.pointers, y_.pointers, nullptr, nullptr);
    }
    const auto verify = curve_ == kP256   ? mbx_nistp256_ecdsa_verify_mb8
                        : curve_ == kP384 ? mbx_nistp384_ecdsa_verify_mb8
                                          : mbx_nistp521_ecdsa_verify_mb8;
    return verify(r_.pointers, s_.pointers, inputs_.pointers, x_.pointers,
                  y_.pointers, nullptr, nullptr);
  }

  const Curve& curve_;
  const Task task_;
  const std::vector<Sha256Digest> digests_ = RandomDigests(kLanes, 1);
  std::vector<PublicKey> public_keys_;
  Lanes<Words> keys_, nonces_, x_, y_;
  Lanes<Bytes> inputs_, r_, s_;
  const uint8_t* ids_[kLanes];
  int id_sizes_[kLanes], input_sizes_[kLanes];
  mbx_status result_ = MBX_STATUS_OK;
  size_t checks_ = 0;
};

class MbAgreeing : public Contender {
 public:
  explicit MbAgreeing(Task kind)
      : Contender({kLanes}), kind_(kind), sample_(kind) {
    for (size_t i = 0; i < kLanes; ++i) {
      key_.values[i] = ToWords(sample_.key.ExposeSecret());
      x_.values[i] = ToWords(sample_.peer.x().word);
      y_.values[i] = ToWords(sample_.peer.y().word);
      std::ranges::copy(sample_.secret, secret_.pointers[i]);
      kX25519.Write(sample_.peer.x(), u_.pointers[i]);
    }
  }

  void Step() override {
    if (kind_ == Task::kEcdh) {
      result_ |=
          mbx_nistp256_ecdh_mb8(answer_.pointers, key_.pointers, x_.pointers,
                                y_.pointers, nullptr, nullptr);
    } else if (kind_ == Task::kX25519Shared) {
      result_ |=
          mbx_x25519_mb8(answer_.pointers, secret_.pointers, u_.pointers);
    } else {
      result_ |= mbx_x25519_public_key_mb8(answer_.pointers, secret_.pointers);
    }
  }

  void Check() override {
    Expect(result_ == MBX_STATUS_OK, "it failed");
    for (const Bytes& answer : answer_.values) {
      Expect(sample_.Check(answer.data()));
    }
  }

 private:
  const Task kind_;
  const AgreementSample sample_;
  Lanes<Words> key_, x_, y_;
  Lanes<Bytes> secret_, u_, answer_;
  mbx_status result_ = MBX_STATUS_OK;
};

}  // namespace

std::string_view CryptoMbObstacle() {
  // Its AVX2 code multiplies with AVX-IFMA, and faults on a CPU without that.
  const int64u features = mbx_get_cpu_features();
  const bool runs =
      (features & MBX_AVX512_GENERAL_ISA) == MBX_AVX512_GENERAL_ISA ||
      (features & mbcpCPUID_AVXIFMA) != 0;
  return runs ? ""
              : "this CPU has neither AVX-512 IFMA with VBMI2, nor AVX-IFMA";
}

std::unique_ptr<Contender> CryptoMbDoing(Task task, const Curve& curve) {
  if (task == Task::kSign || task == Task::kVerify) {
    return std::make_unique<MbSignatures>(curve, task);
  }
  return std::make_unique<MbAgreeing>(task);
}

}  // namespace siglane::loadtest

#else

namespace siglane::loadtest {

std::string_view CryptoMbObstacle() {
  return "the build was not given SIGLANE_CRYPTO_MB_ROOT";
}

std::unique_ptr<Contender> CryptoMbDoing(Task, const Curve&) { return nullptr; }

}  // namespace siglane::loadtest

#endif
