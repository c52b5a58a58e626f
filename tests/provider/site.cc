#include "tests/provider/site.h"

#include <cstdlib>
#include <stdexcept>

#include "client/provider/stub.h"
#include "tests/client/rotate.h"
#include "tests/support/server_process.h"

namespace siglane::test {

Site::Site() {
  // These would override openssl.cnf.
  for (const char* name :
       {"SIGLANE_SERVER", "SIGLANE_SERVER_CA", "SIGLANE_SERVER_NAME",
        "SIGLANE_CLIENT_CERT", "SIGLANE_CLIENT_KEY", "SIGLANE_TIMEOUT_MS"}) {
    unsetenv(name);
  }
  WriteFile(File("web.stub"), provider::StubPem("web", key_.Spki()).value());
  Configure();
}

Site::~Site() = default;

void Site::StartService(const OpenSslKey& web, std::vector<std::string> flags) {
  StopService();
  flags.insert(flags.end(), {"--listen", "unix:" + File("socket"),
                             "--nonce-pool-size", "1024"});
  service_ = std::make_unique<StartedServer>(
      ServerSetup{.keys = {{"web", web}, {"two words?", web}}, .flags = flags});
}

std::string Site::StartServiceWithMutualTls() {
  Certify("service", OpenSslKey());
  Certify("caller", OpenSslKey());
  WriteFile(File("policy.toml"), R"(version = 1
[[allow]]
identities = ["dns:localhost"]
keys = ["web"]
methods = ["SignBatch"]
)");
  service_ = std::make_unique<StartedServer>(ServerSetup{
      .keys = {{"web", key_}, {"forbidden", key_}},
      .flags = {"--listen", "127.0.0.1:0", "--tls-cert", File("service.crt"),
                "--tls-key", File("service.key"), "--tls-client-ca",
                File("caller.crt"), "--policy", File("policy.toml"),
                "--nonce-pool-size", "1024"},
      .environment = WithProvider().environment});
  return "server = " + service_->listening_on() +
         "\nserver-name = localhost\nserver-ca = " + File("service.crt") +
         "\nclient-cert = " + File("caller.crt") +
         "\nclient-key = " + File("caller.key");
}

void Site::StopService() { service_.reset(); }

void Site::Rotate(const std::vector<std::string>& arguments) {
  RotateKey(*service_, arguments);
}

void Site::SignalService(int signal) { service_->process().Signal(signal); }

double Site::Metric(const std::string& series) const {
  return service_->Metric(series);
}

void Site::Configure(const std::string& settings) {
  const std::string ours = "siglane = siglane\n";
  const std::string builtin = "default = builtin\n";
  WriteFile(File("openssl.cnf"),
            "openssl_conf = start\nconfig_diagnostics = 1\n"
            "[start]\nproviders = providers\n[providers]\n" +
                (provider_comes_first_ ? ours + builtin : builtin + ours) +
                "[builtin]\nactivate = 1\n"
                "[req]\ndistinguished_name = names\n[names]\n"
                "[siglane]\nactivate = 1\ntimeout-ms = 60000\nmodule = " +
                ModulePath() + "\nserver = unix:" + File("socket") + "\n" +
                settings + "\n");
}

void Site::Certify(const std::string& name, const OpenSslKey& key) {
  WriteFile(File(name + ".key"), key.PrivatePem());
  permissions(folder_ / (name + ".key"), std::filesystem::perms::owner_all);
  const Outcome made =
      RunProgram({"openssl", "req", "-x509", "-key", File(name + ".key"),
                  "-subj", "/CN=" + name, "-addext",
                  "subjectAltName=DNS:localhost", "-out", File(name + ".crt")});
  if (made.exit_code != 0) throw std::runtime_error(made.err);
}

Outcome Site::Siglane(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), SiglaneBinary());
  arguments.insert(arguments.end(), {"--server", "unix:" + File("socket")});
  return RunProgram(arguments, WithProvider());
}

std::string Site::ModulePath() { return SIGLANE_PROVIDER; }

}  // namespace siglane::test
