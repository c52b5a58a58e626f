// What an operator sets up for the provider: a service with the key "web", a
// stub and a certificate for that key, and an openssl.cnf.

#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "tests/support/files.h"
#include "tests/support/openssl_key.h"
#include "tests/support/process.h"

namespace siglane::test {

class StartedServer;

class Site : public testing::Test {
 protected:
  Site();
  ~Site() override;

  // On the same socket each time. It has `web` under the id "two words?" too.
  void StartService(const OpenSslKey& web, std::vector<std::string> flags = {});
  // On loopback, for one client certificate, with the provider loaded into the
  // service as well. Returns the settings that reach it.
  std::string StartServiceWithMutualTls();
  void StopService();
  // With the arguments of `siglane rotate`.
  void Rotate(const std::vector<std::string>& arguments);
  void SignalService(int signal);
  double Metric(const std::string& series) const;

  // Writes openssl.cnf. Later `settings` replace the defaults.
  void Configure(const std::string& settings = "");
  // A self-signed certificate for localhost, as NAME.crt, and NAME.key.
  void Certify(const std::string& name, const OpenSslKey& key);

  std::string File(const std::string& name) const { return folder_ / name; }
  ProcessOptions WithProvider() const {
    return {.environment = {"OPENSSL_CONF=" + File("openssl.cnf")}};
  }
  // The real `siglane`, pointed at the service.
  Outcome Siglane(std::vector<std::string> arguments) const;

  static std::string ModulePath();

  const OpenSslKey key_;
  // OpenSSL asks the first provider that it has for every EC key.
  bool provider_comes_first_ = false;

 private:
  TempFolder folder_;
  std::unique_ptr<StartedServer> service_;
};

}  // namespace siglane::test
