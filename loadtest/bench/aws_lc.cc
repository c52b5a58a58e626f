// AWS-LC as a peer. Its names are OpenSSL's, so it is loaded apart.

#include <dlfcn.h>

#include <vector>

#include "crypto/key_file/openssl.h"
#include "loadtest/bench/contenders.h"
#include "loadtest/measure/corpus.h"
#include "loadtest/measure/openssl_peer.h"

namespace siglane::loadtest {
namespace {

constexpr char kAwsLcPath[] = SIGLANE_AWS_LC_LIBRARY;

template <class Result, class... Arguments>
auto AwsLcFunction(const char* name) {
  static void* const kLibrary =
      dlopen(kAwsLcPath, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  void* function = kLibrary == nullptr ? nullptr : dlsym(kLibrary, name);
  return reinterpret_cast<Result (*)(Arguments...)>(
      OrExit<void*>(function != nullptr ? absl::StatusOr<void*>(function)
                                        : absl::NotFoundError(dlerror())));
}

// As OpenSSL's contender: one key, parsed beforehand, and DER signatures.
class AwsLcEcdsa : public Contender {
 public:
  AwsLcEcdsa(const Curve& curve, Task task)
      : Contender({}),
        task_(task),
        key_(AwsLcFunction<void*, int>("EC_KEY_new_by_curve_name")(
                 key_file::NidOf(curve)),
             AwsLcFunction<void, void*>("EC_KEY_free")),
        spki_(PublicKey::SpkiSize(curve)) {
    uint8_t* next = spki_.data();
    Expect(
        key_ != nullptr &&
            AwsLcFunction<int, void*>("EC_KEY_generate_key")(key_.get()) == 1 &&
            AwsLcFunction<int, void*, uint8_t**>("i2d_EC_PUBKEY")(key_.get(),
                                                                  &next) > 0,
        "AWS-LC cannot make a key");
    for (size_t i = 0; status().ok() && i < kItems; ++i) Sign(i);
  }

  void Step() override {
    last_ = (last_ + 1) % kItems;
    if (task_ == Task::kSign) return Sign(last_);
    const ByteView signature = signatures_[last_].view();
    Expect(verify_(0, digests_[last_].data(), digests_[last_].size(),
                   signature.data(), signature.size(), key_.get()) == 1,
           "AWS-LC rejects its signature");
  }

  void Check() override {
    Expect(OpenSslAccepts(spki_, digests_[last_], signatures_[last_].view()),
           "OpenSSL rejects a signature");
  }

 private:
  static constexpr size_t kItems = 64;
  template <class... Signature>
  using Ecdsa = int (*)(int, const uint8_t*, size_t, Signature..., void*);

  void Sign(size_t i) {
    unsigned size = 0;
    Expect(sign_(0, digests_[i].data(), digests_[i].size(),
                 signatures_[i].bytes.data(), &size, key_.get()) == 1,
           "AWS-LC failed to sign");
    signatures_[i].size = size;
  }

  const Task task_;
  const std::unique_ptr<void, void (*)(void*)> key_;
  Spki spki_;
  const Ecdsa<uint8_t*, unsigned*> sign_ =
      AwsLcFunction<int, int, const uint8_t*, size_t, uint8_t*, unsigned*,
                    void*>("ECDSA_sign");
  const Ecdsa<const uint8_t*, size_t> verify_ =
      AwsLcFunction<int, int, const uint8_t*, size_t, const uint8_t*, size_t,
                    void*>("ECDSA_verify");
  const std::vector<Sha256Digest> digests_ = RandomDigests(kItems, 1);
  std::vector<DerSignature> signatures_{kItems};
  size_t last_ = 0;
};

}  // namespace

std::string_view AwsLcObstacle() {
  return kAwsLcPath[0] == '\0'
             ? "the build was not given SIGLANE_AWS_LC_LIBRARY"
             : "";
}

std::unique_ptr<Contender> AwsLcDoing(Task task, const Curve& curve) {
  return std::make_unique<AwsLcEcdsa>(curve, task);
}

}  // namespace siglane::loadtest
