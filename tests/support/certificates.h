// Throwaway certificate authorities and certificates, for tests of TLS.

#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "tests/support/files.h"
#include "tests/support/openssl_key.h"

namespace siglane::test {

struct Certificate {
  // As STEM.crt and, with mode 0600, STEM.key.
  void Write(const std::filesystem::path& stem) const;

  std::string pem;
  std::string key_pem;
};

class TestCa {
 public:
  TestCa();

  const std::string& pem() const { return pem_; }

  // For a server or a client. `names` are alternative names as OpenSSL writes
  // them: "DNS:a.test,IP:127.0.0.1,URI:spiffe://test/a". A negative lifetime
  // gives an expired certificate. The common name is always "common.test".
  Certificate Issue(const std::string& names, std::chrono::seconds lifetime =
                                                  std::chrono::days(90)) const;

 private:
  OpenSslKey key_;
  std::string name_;
  std::string pem_;
};

// The files of mutual TLS on loopback: ca.crt, and server.crt and server.key
// for localhost and 127.0.0.1.
class TlsFolder : public TempFolder {
 public:
  TlsFolder();

  const TestCa& ca() const { return ca_; }

  // --tls-cert, --tls-key and --tls-client-ca, with their files.
  std::vector<std::string> ServerFlags() const;
  // Writes STEM.crt and STEM.key here.
  Certificate Add(const std::string& stem, const std::string& names) const;

 private:
  TestCa ca_;
};

}  // namespace siglane::test
