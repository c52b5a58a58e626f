// The low-level calls are deprecated, and are OpenSSL's fastest.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "loadtest/bench/agreeing.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/obj_mac.h>

#include <algorithm>
#include <vector>

#include "crypto/agreement.h"
#include "crypto/huge_pages.h"
#include "loadtest/bench/contenders.h"

namespace siglane::loadtest {
namespace {

PrivateKey NewKeyFor(Agreement kind) {
  return OrExit(PrivateKey::Generate(kind == Agreement::kEcdh ? kP256 : kX25519,
                                     *OrExit(Backend::Select())));
}

class OpenSslAgreement {
 public:
  OpenSslAgreement(Agreement kind, const AgreementSample& sample)
      : kind_(kind), secret_(sample.secret) {
    const Bytes peer = sample.peer.Point();
    if (kind == Agreement::kEcdh) {
      key_.reset(EC_KEY_new_by_curve_name(NID_X9_62_prime256v1));
      const EC_GROUP* group = EC_KEY_get0_group(key_.get());
      point_.reset(EC_POINT_new(group));
      ready_ =
          EC_KEY_oct2priv(key_.get(), secret_.data(), secret_.size()) == 1 &&
          EC_POINT_oct2point(group, point_.get(), peer.data(), peer.size(),
                             nullptr) == 1;
    } else if (kind == Agreement::kX25519Shared) {
      const Key own(
          EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nullptr, secret_.data(),
                                       secret_.size()),
          EVP_PKEY_free);
      const Key other(EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr,
                                                  peer.data(), peer.size()),
                      EVP_PKEY_free);
      context_.reset(EVP_PKEY_CTX_new(own.get(), nullptr));
      ready_ = EVP_PKEY_derive_init(context_.get()) == 1 &&
               EVP_PKEY_derive_set_peer(context_.get(), other.get()) == 1;
    } else {
      context_.reset(EVP_PKEY_CTX_new_from_name(nullptr, "X25519", nullptr));
      ready_ = EVP_PKEY_fromdata_init(context_.get()) == 1;
    }
  }

  bool Compute(AgreementSample::Bytes& answer) {
    size_t size = answer.size();
    if (!ready_) return false;
    if (kind_ == Agreement::kEcdh) {
      return ECDH_compute_key(answer.data(), size, point_.get(), key_.get(),
                              nullptr) > 0;
    }
    if (kind_ == Agreement::kX25519Shared) {
      return EVP_PKEY_derive(context_.get(), answer.data(), &size) == 1;
    }
    // Importing a private key is the only call that computes its public half.
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PRIV_KEY,
                                          secret_.data(), secret_.size()),
        OSSL_PARAM_construct_end()};
    EVP_PKEY* made = nullptr;
    EVP_PKEY_fromdata(context_.get(), &made, EVP_PKEY_KEYPAIR, parameters);
    const Key pair(made, EVP_PKEY_free);
    return made != nullptr &&
           EVP_PKEY_get_raw_public_key(made, answer.data(), &size) == 1;
  }

 private:
  template <class T>
  using Owned = std::unique_ptr<T, void (*)(T*)>;
  using Key = Owned<EVP_PKEY>;

  const Agreement kind_;
  AgreementSample::Bytes secret_;
  Owned<EC_KEY> key_{nullptr, EC_KEY_free};
  Owned<EC_POINT> point_{nullptr, EC_POINT_free};
  Owned<EVP_PKEY_CTX> context_{nullptr, EVP_PKEY_CTX_free};
  bool ready_;
};

class OpenSslAgreer : public Contender {
 public:
  explicit OpenSslAgreer(Agreement kind)
      : Contender({}), sample_(kind), agreement_(kind, sample_) {}

  void Step() override { ok_ &= agreement_.Compute(answer_); }

  absl::Status Check() override {
    return ok_ ? sample_.Check(answer_.data())
               : absl::InternalError("OpenSSL failed to derive");
  }

 private:
  const AgreementSample sample_;
  OpenSslAgreement agreement_;
  AgreementSample::Bytes answer_ = {};
  bool ok_ = true;
};

// The time of constant-time code does not depend on its inputs, so every item
// is the one sample.
class OurAgreer : public Contender {
 public:
  OurAgreer(const Backend& backend, Agreement kind, size_t batch)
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
    if (kind_ == Agreement::kX25519Public) {
      CompleteKeyPairs(backend_, pairs_, scratch_.bytes());
      for (size_t i = 0; i < pairs_.size(); ++i) {
        kX25519.Write(Number::FromWords(pairs_.At(i, 1)),
                      results_[i].secret_bytes);
      }
    } else {
      faults_ += Derive(backend_, sample_.key, peers_, absl::MakeSpan(results_),
                        scratch_.bytes());
    }
  }

  absl::Status Check() override {
    absl::Status status;
    if (faults_ != 0) status = absl::InternalError("a derivation failed");
    for (Derivation& result : results_) {
      status.Update(sample_.Check(result.secret_bytes));
      result = {};
    }
    return status;
  }

 private:
  const Backend& backend_;
  const Agreement kind_;
  const AgreementSample sample_;
  const Bytes share_ = sample_.peer.Point();
  const std::vector<ByteView> peers_;
  const HugePages memory_;
  const Slots pairs_;
  std::vector<Derivation> results_;
  HugePages scratch_ = HugePages::Require(Backend::kMaxNonceScratch);
  size_t faults_ = 0;
};

}  // namespace

AgreementSample::AgreementSample(Agreement kind)
    : key(NewKeyFor(kind)), peer(NewKeyFor(kind).public_key()) {
  key.curve().Write(Number::FromWords(key.ExposeSecret()), secret.data());
  if (!OpenSslAgreement(kind, *this).Compute(expected)) {
    OrExit<bool>(absl::InternalError("OpenSSL failed to derive"));
  }
}

absl::Status AgreementSample::Check(const uint8_t* answer) const {
  return std::equal(expected.begin(), expected.end(), answer)
             ? absl::OkStatus()
             : absl::InternalError("an answer differs from OpenSSL's");
}

std::unique_ptr<Contender> Agreeing(const Backend& backend, Agreement kind,
                                    size_t batch) {
  return std::make_unique<OurAgreer>(backend, kind, batch);
}

std::unique_ptr<Contender> OpenSslAgreeing(Agreement kind) {
  return std::make_unique<OpenSslAgreer>(kind);
}

}  // namespace siglane::loadtest
