// The low-level calls are deprecated, and are OpenSSL's fastest.
#define OPENSSL_SUPPRESS_DEPRECATED

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/obj_mac.h>

#include <algorithm>
#include <vector>

#include "base/status_macros.h"
#include "crypto/agreement.h"
#include "crypto/huge_pages.h"
#include "crypto/key_file/openssl.h"
#include "loadtest/bench/contenders.h"

namespace siglane::loadtest {
namespace {

PrivateKey NewKeyFor(Task kind) {
  return OrExit(PrivateKey::Generate(kind == Task::kEcdh ? kP256 : kX25519,
                                     *OrExit(Backend::Select())));
}

// The yardstick, and the source of the answers that the others must give.
class OpenSslAgreer : public Contender {
 public:
  OpenSslAgreer(Task kind, const AgreementSample& sample)
      : Contender({}), kind_(kind), secret_(sample.secret) {
    Expect(SetUp(sample.peer.Point()), kFailed);
  }

  void Step() override { Expect(Compute(), kFailed); }

  absl::StatusOr<AgreementSample::Bytes> Answer() {
    if (status().ok()) Step();
    RETURN_IF_ERROR(status());
    return answer_;
  }

 private:
  using Key = key_file::Owned<EVP_PKEY, EVP_PKEY_free>;
  static constexpr char kFailed[] = "OpenSSL failed to derive";

  bool SetUp(ByteView peer) {
    if (kind_ == Task::kEcdh) {
      key_.reset(EC_KEY_new_by_curve_name(NID_X9_62_prime256v1));
      const EC_GROUP* group = EC_KEY_get0_group(key_.get());
      point_.reset(EC_POINT_new(group));
      return EC_KEY_oct2priv(key_.get(), secret_.data(), secret_.size()) == 1 &&
             EC_POINT_oct2point(group, point_.get(), peer.data(), peer.size(),
                                nullptr) == 1;
    }
    if (kind_ == Task::kX25519Shared) {
      const Key own(EVP_PKEY_new_raw_private_key(
          EVP_PKEY_X25519, nullptr, secret_.data(), secret_.size()));
      const Key other(EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr,
                                                  peer.data(), peer.size()));
      context_.reset(EVP_PKEY_CTX_new(own.get(), nullptr));
      return EVP_PKEY_derive_init(context_.get()) == 1 &&
             EVP_PKEY_derive_set_peer(context_.get(), other.get()) == 1;
    }
    context_.reset(EVP_PKEY_CTX_new_from_name(nullptr, "X25519", nullptr));
    return EVP_PKEY_fromdata_init(context_.get()) == 1;
  }

  bool Compute() {
    size_t size = answer_.size();
    if (kind_ == Task::kEcdh) {
      return ECDH_compute_key(answer_.data(), size, point_.get(), key_.get(),
                              nullptr) > 0;
    }
    if (kind_ == Task::kX25519Shared) {
      return EVP_PKEY_derive(context_.get(), answer_.data(), &size) == 1;
    }
    // Importing a private key is the only call that computes its public half.
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PRIV_KEY,
                                          secret_.data(), secret_.size()),
        OSSL_PARAM_construct_end()};
    EVP_PKEY* made = nullptr;
    EVP_PKEY_fromdata(context_.get(), &made, EVP_PKEY_KEYPAIR, parameters);
    const Key pair(made);
    return made != nullptr &&
           EVP_PKEY_get_raw_public_key(made, answer_.data(), &size) == 1;
  }

  const Task kind_;
  AgreementSample::Bytes secret_;
  AgreementSample::Bytes answer_ = {};
  key_file::Owned<EC_KEY, EC_KEY_free> key_;
  key_file::Owned<EC_POINT, EC_POINT_free> point_;
  key_file::Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context_;
};

// The time of constant-time code does not depend on its inputs, so every item
// is the one sample.
class OurAgreer : public Contender {
 public:
  OurAgreer(const Backend& backend, Task kind, size_t batch)
      : Contender({batch}),
        backend_(backend),
        kind_(kind),
        sample_(kind),
        peers_(batch, share_),
        memory_(
            HugePages::Require(batch * Slots::BytesEach(sample_.key.curve()))),
        pairs_(Slots(sample_.key.curve(), memory_.bytes()).Take(batch)),
        results_(batch) {
    for (size_t i = 0; i < batch; ++i) {
      std::ranges::copy(sample_.key.ExposeSecret(), pairs_.At(i).begin());
    }
  }

  void Step() override {
    if (kind_ == Task::kX25519Public) {
      CompleteKeyPairs(backend_, pairs_, scratch_.bytes());
      for (size_t i = 0; i < pairs_.size(); ++i) {
        kX25519.Write(Number::FromWords(pairs_.At(i, 1)),
                      results_[i].secret_bytes);
      }
    } else {
      const size_t faults = Derive(backend_, sample_.key, peers_,
                                   absl::MakeSpan(results_), scratch_.bytes());
      Expect(faults == 0, "a derivation failed");
    }
  }

  void Check() override {
    for (Derivation& result : results_) {
      Expect(sample_.Check(result.secret_bytes));
      result = {};
    }
  }

 private:
  const Backend& backend_;
  const Task kind_;
  const AgreementSample sample_;
  const Bytes share_ = sample_.peer.Point();
  const std::vector<ByteView> peers_;
  const HugePages memory_;
  const Slots pairs_;
  std::vector<Derivation> results_;
  HugePages scratch_ = HugePages::Require(Backend::kMaxNonceScratch);
};

}  // namespace

AgreementSample::AgreementSample(Task kind)
    : key(NewKeyFor(kind)), peer(NewKeyFor(kind).public_key()) {
  key.curve().Write(Number::FromWords(key.ExposeSecret()), secret.data());
  expected = OrExit(OpenSslAgreer(kind, *this).Answer());
}

absl::Status AgreementSample::Check(const uint8_t* answer) const {
  return std::equal(expected.begin(), expected.end(), answer)
             ? absl::OkStatus()
             : absl::InternalError("an answer differs from OpenSSL's");
}

BatchMaker Agree(const Setup& setup) {
  return [setup](size_t batch) {
    return std::make_unique<OurAgreer>(setup.backend, setup.task, batch);
  };
}

std::unique_ptr<Contender> OpenSslAgreeing(Task kind) {
  return std::make_unique<OpenSslAgreer>(kind, AgreementSample(kind));
}

}  // namespace siglane::loadtest
