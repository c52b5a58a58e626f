#include "loadtest/bench/contenders.h"

#ifdef SIGLANE_CRYPTO_MB

#include <crypto_mb/cpu_features.h>
#include <crypto_mb/ec_nistp256.h>
#include <crypto_mb/x25519.h>

#include <array>
#include <vector>

#include "loadtest/measure/corpus.h"
#include "loadtest/measure/openssl_peer.h"

namespace siglane::loadtest {
namespace {

constexpr size_t kLanes = 8;

// crypto_mb takes keys and nonces as words, least significant first, and
// digests and signatures as big-endian bytes.
using Words = std::array<int64u, 4>;
using Bytes = std::array<uint8_t, 32>;

Words ToWords(absl::Span<const uint64_t> words) {
  return {words[0], words[1], words[2], words[3]};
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

class MbSigning : public Contender {
 public:
  MbSigning() : Contender({kLanes}) {
    const Backend& backend = *OrExit(Backend::Select());
    const std::vector<Sha256Digest> digests = RandomDigests(kLanes, 1);
    for (size_t i = 0; i < kLanes; ++i) {
      const PrivateKey key = OrExit(PrivateKey::Generate(kP256, backend));
      public_keys_[i] = key.public_key().Spki();
      keys_.values[i] = ToWords(key.ExposeSecret());
      nonces_.values[i] =
          ToWords(OrExit(PrivateKey::Generate(kP256, backend)).ExposeSecret());
      digests_.values[i] = digests[i];
    }
  }

  void Step() override {
    result_ |=
        mbx_nistp256_ecdsa_sign_mb8(r_.pointers, s_.pointers, digests_.pointers,
                                    nonces_.pointers, keys_.pointers, nullptr);
  }

  void Check() override {
    for (size_t i = 0; i < kLanes; ++i) {
      const DerSignature der(
          {kP256.Read(r_.pointers[i]), kP256.Read(s_.pointers[i])});
      Expect(
          result_ == MBX_STATUS_OK &&
              OpenSslAccepts(public_keys_[i], digests_.values[i], der.view()),
          "OpenSSL rejects a signature");
    }
  }

 private:
  Spki public_keys_[kLanes];
  Lanes<Words> keys_, nonces_;
  Lanes<Bytes> digests_, r_, s_;
  mbx_status result_ = MBX_STATUS_OK;
};

class MbVerifying : public Contender {
 public:
  MbVerifying() : Contender({kLanes}) {
    for (size_t i = 0; i < kLanes; ++i) {
      const SignedItem& item = corpus_.items[i];
      const PublicKey key =
          PublicKey::Parse(kP256, corpus_.keys[item.key]).value();
      const Signature signature =
          Signature::Parse(kP256, Encoding::kDer, item.signature.view())
              .value();
      x_.values[i] = ToWords(key.x().word);
      y_.values[i] = ToWords(key.y().word);
      kP256.Write(signature.r, r_.pointers[i]);
      kP256.Write(signature.s, s_.pointers[i]);
      digests_.values[i] = item.digest;
    }
  }

  void Step() override {
    result_ = mbx_nistp256_ecdsa_verify_mb8(r_.pointers, s_.pointers,
                                            digests_.pointers, x_.pointers,
                                            y_.pointers, nullptr, nullptr);
  }

  void Check() override {
    for (size_t i = 0; i < kLanes; ++i) {
      const bool valid = MBX_GET_STS(result_, i) == MBX_STATUS_OK;
      Expect(valid == corpus_.items[i].valid, "a verdict is wrong");
    }
  }

 private:
  const Corpus corpus_ =
      OrExit(Corpus::Make(DrawSigners(Popularity::kNew, kLanes, kLanes)));
  Lanes<Words> x_, y_;
  Lanes<Bytes> digests_, r_, s_;
  mbx_status result_ = MBX_STATUS_OK;
};

class MbAgreeing : public Contender {
 public:
  explicit MbAgreeing(Task kind)
      : Contender({kLanes}), kind_(kind), sample_(kind) {
    for (size_t i = 0; i < kLanes; ++i) {
      key_.values[i] = ToWords(sample_.key.ExposeSecret());
      x_.values[i] = ToWords(sample_.peer.x().word);
      y_.values[i] = ToWords(sample_.peer.y().word);
      secret_.values[i] = sample_.secret;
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

std::unique_ptr<Contender> CryptoMbDoing(Task task) {
  if (task == Task::kSign) return std::make_unique<MbSigning>();
  if (task == Task::kVerify) return std::make_unique<MbVerifying>();
  return std::make_unique<MbAgreeing>(task);
}

}  // namespace siglane::loadtest

#else

namespace siglane::loadtest {

std::string_view CryptoMbObstacle() {
  return "the build was not given SIGLANE_CRYPTO_MB_ROOT";
}

std::unique_ptr<Contender> CryptoMbDoing(Task) { return nullptr; }

}  // namespace siglane::loadtest

#endif
