// The service's keys, through the client library. A failure throws an Error,
// and its cause goes to standard error.

#pragma once

#include <siglane/client.h>

#include <string>
#include <string_view>
#include <vector>

#include "client/pkcs11/key_version.h"
#include "client/plugin/fitted_digest.h"

namespace siglane::pkcs11 {

// For any number of threads, which then share batches, and across fork.
class Service {
 public:
  // Reads the environment and the TLS files, but does not connect.
  Service();

  // Of every key, or with their certificates, of the one that `id` names.
  std::vector<KeyVersion> Versions(const std::string& id = "");

  // The output is r and then s.
  Client::Result Sign(const KeyVersion& key,
                      const plugin::FittedDigest& digest);
  bool Verify(const KeyVersion& key, const plugin::FittedDigest& digest,
              std::string_view signature);
  // The output is the shared secret.
  Client::Result Derive(const KeyVersion& key, std::string_view peer_point);

 private:
  Client client_;
};

}  // namespace siglane::pkcs11
