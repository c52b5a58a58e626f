// The provider's side of an EVP_PKEY.

#pragma once

#include <memory>

#include "client/provider/provider.h"
#include "client/provider/service.h"

namespace siglane::provider {

// Usually the public half of one of the service's keys. But OpenSSL takes any
// EC key to the first provider that knows the name "EC", and brings a
// certificate's key to us to compare it. So this wraps a built-in key, which
// may be any EC key at all.
struct Key {
  // Null, with an error, if the point is off the curve or a setting is wrong.
  static std::unique_ptr<Key> FromStub(const Provider& provider,
                                       const Stub& stub);

  // Takes over `builtin_key`.
  Key(const Provider& owner, void* builtin_key)
      : provider(owner), inner(builtin_key) {}
  Key(const Key&) = delete;
  Key& operator=(const Key&) = delete;
  ~Key();

  const Provider& provider;
  void* const inner;
  // The private half, if the service has it.
  std::shared_ptr<const RemoteKey> remote;
};

// What a decoder hands to OpenSSL, which passes it on to key management. That
// takes the key out of it.
using KeyReference = std::unique_ptr<Key>;

}  // namespace siglane::provider
