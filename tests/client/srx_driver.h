// Loads the SRx plugin and calls it as the daemons do. Routes are encoded here
// from RFC 8205's figures, without the project's codec.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/srx/abi.h"
#include "tests/support/openssl_key.h"

namespace siglane::test {

void* SrxSymbol(const char* name);

template <class Result, class... Arguments>
Result CallSrx(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(SrxSymbol(name))(
      arguments...);
}

inline uint8_t* Bytes(std::string& text) {
  return reinterpret_cast<uint8_t*>(text.data());
}

struct Router {
  std::string Segment() const;

  uint32_t asn;
  uint8_t pcount = 1;
  OpenSslKey key;
  std::string ski{AsChars(key.public_key().ComputeSki())};
};

// Calls registerPublicKey or unregisterPublicKey, and returns the status.
uint32_t PassKey(const char* function, const Router& router, std::string der,
                 uint8_t source = 1);

struct Route {
  Route(uint16_t afi, uint8_t bits, const std::string& address);

  // What `router` signs to send this route to `target`.
  std::string Hashed(const Router& router, uint32_t target) const;
  Route With(const Router& router, const std::string& signature) const;
  // With OpenSSL's signature.
  Route SentBy(const Router& router, uint32_t target) const;
  std::string Attribute(uint8_t suite = 1) const;

  srx::Nlri nlri;
  std::vector<std::string> segments;  // Newest first.
  std::vector<std::string> signatures;
};

// One call of validate. It keeps the buffer for signing, as QuaggaSRx does.
struct Validation {
  Validation(std::string wire, srx::Nlri prefix, uint32_t own_asn);
  Validation(const Route& route, uint32_t own_asn)
      : Validation(route.Attribute(), route.nlri, own_asn) {}
  Validation(const Validation&) = delete;
  ~Validation();

  std::string attribute;
  srx::Nlri nlri;
  srx::ValidationData data;
  int result;
};

// The arguments of sign for one route.
struct Signing {
  Signing(const Router& router, uint32_t peer, srx::Nlri prefix,
          srx::HashMessage* message = nullptr);
  Signing(const Signing&) = delete;
  ~Signing();

  int Call();
  std::string signature() const;

  std::string segment;
  std::string ski;
  srx::Nlri nlri;
  srx::SignData data;
};

}  // namespace siglane::test
