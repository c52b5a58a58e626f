// The server's public keys as JSON Web Keys (RFC 7517, 7518 and 8037).

#pragma once

#include <optional>
#include <string>

#include "client/call_options.h"

namespace siglane::cli {

struct Jwk {
  std::string kid;  // Its thumbprint (RFC 7638).
  std::string json;
};

// Nothing for a curve that JWK has no name for.
std::optional<Jwk> AsJwk(const Client::Key& key);

}  // namespace siglane::cli
