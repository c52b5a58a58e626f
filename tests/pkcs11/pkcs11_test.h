// The PKCS#11 module, in front of a real server.

#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "crypto/curves/served.h"
#include "crypto/signature.h"
#include "loadtest/pkcs11/module.h"
#include "tests/client/rotate.h"

namespace siglane::test {

using loadtest::AsInput;
using loadtest::Attribute;
using loadtest::kNo;
using loadtest::kYes;
using loadtest::Pkcs11Module;

// Whether OpenSSL takes r and s for a signature of `digest`.
inline bool HoldsRaw(const OpenSslKey& key, const Curve& curve,
                     std::string_view digest, std::string_view raw) {
  const auto signature = Signature::Parse(curve, Encoding::kRaw, AsBytes(raw));
  uint8_t der[MaxSignatureSize(kP521)];
  return signature &&
         key.VerifyDigest(
             digest,
             AsChars({der, signature->Encode(curve, Encoding::kDer, der)}));
}

// A server that the environment points to.
class ServiceForPkcs11 : public testing::Test {
 protected:
  ~ServiceForPkcs11() override {
    unsetenv("SIGLANE_SERVER");
    unsetenv("SIGLANE_TIMEOUT_MS");
  }

  void Serve(std::map<std::string, OpenSslKey> keys,
             std::vector<std::string> flags = {}) {
    server_ = std::make_unique<StartedServer>(
        SmallServer(std::move(keys), std::move(flags)));
    setenv("SIGLANE_SERVER", server_->listening_on().c_str(), 1);
    setenv("SIGLANE_TIMEOUT_MS", "60000", 1);
  }

  // Puts a self-signed certificate beside the key, and returns its DER.
  std::string Certify(const std::string& id, const std::string& subject) {
    const std::string stem = server_->folder() / "keys" / id;
    RunProgram({"openssl", "req", "-x509", "-key", stem + ".pem", "-subj",
                subject, "-set_serial", "258", "-out", stem + ".crt"});
    ReloadKeys(*server_);
    return RunProgram(
               {"openssl", "x509", "-in", stem + ".crt", "-outform", "DER"})
        .out;
  }

  const OpenSslKey key_;
  std::unique_ptr<StartedServer> server_;
};

class Pkcs11Test : public ServiceForPkcs11 {
 protected:
  // Serves "main", unless there is a server already.
  void Load() {
    if (server_ == nullptr) Serve({{"main", key_}});
    module_.reset();
    module_ = std::make_unique<Pkcs11Module>(SIGLANE_PKCS11);
    session_ = token().OpenSession();
  }

  const Pkcs11Module& token() const { return *module_; }

  // Throws unless there is exactly one.
  CK_OBJECT_HANDLE Only(CK_OBJECT_CLASS of_class,
                        const std::string& label = "main") const {
    const auto found = token().Find(session_, {Attribute(CKA_CLASS, of_class),
                                               Attribute(CKA_LABEL, label)});
    if (found.size() != 1)
      throw std::runtime_error(absl::StrCat(found.size(), " of ", label));
    return found[0];
  }

  std::string Read(CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type) const {
    return token().Read(session_, object, type);
  }

  // In a new session, so that the service is asked.
  std::vector<std::string> Labels(CK_OBJECT_CLASS of_class) {
    session_ = token().OpenSession();
    std::vector<std::string> labels;
    for (const CK_OBJECT_HANDLE object :
         token().Find(session_, {Attribute(CKA_CLASS, of_class)})) {
      labels.push_back(Read(object, CKA_LABEL));
    }
    return labels;
  }

  // CKR_SIGNATURE_INVALID if it signs, and not as `key_` does.
  CK_RV SignWith(CK_OBJECT_HANDLE key, CK_SESSION_HANDLE session = 0,
                 size_t number = 0) const {
    const std::string digest =
        OpenSslHash("SHA256", absl::StrCat(session, " ", number));
    std::string signature;
    const CK_RV code =
        token().Sign(session == 0 ? session_ : session, key, digest, signature);
    return code != CKR_OK || HoldsRaw(key_, kP256, digest, signature)
               ? code
               : CKR_SIGNATURE_INVALID;
  }

  CK_SESSION_HANDLE session_ = 0;

 private:
  std::unique_ptr<Pkcs11Module> module_;
};

}  // namespace siglane::test
