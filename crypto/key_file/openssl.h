// Scoped use of OpenSSL's objects and error queue.

#pragma once

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/objects.h>

#include <cstdint>
#include <memory>

#include "crypto/curves/curve.h"
#include "crypto/key_file/secret_bytes.h"

namespace siglane::key_file {

template <auto kFree>
struct Deleter {
  template <class T>
  void operator()(T* object) const {
    kFree(object);
  }
};

template <class T, auto kFree>
using Owned = std::unique_ptr<T, Deleter<kFree>>;

// Drops the errors that OpenSSL queues in its scope. Left there, they would be
// taken for the failure of this thread's next TLS call.
class ErrorMark {
 public:
  ErrorMark() { ERR_set_mark(); }
  ErrorMark(const ErrorMark&) = delete;
  ErrorMark& operator=(const ErrorMark&) = delete;
  ~ErrorMark() { ERR_pop_to_mark(); }
};

// For a curve that signs, and is not generic.
inline int NidOf(const Curve& curve) {
  const int nist = EC_curve_nist2nid(curve.name);
  return nist != NID_undef ? nist : OBJ_sn2nid(curve.name);
}

inline uint8_t* Writable(SecretBytes& bytes) {
  return reinterpret_cast<uint8_t*>(bytes.data());
}

// Calls one of the i2d functions. Empty if it fails.
template <class T>
SecretBytes ToDer(const T* object, int (*encode)(const T*, uint8_t**)) {
  const int size = object == nullptr ? 0 : encode(object, nullptr);
  if (size <= 0) return {};
  SecretBytes der(size);
  uint8_t* next = Writable(der);
  encode(object, &next);
  return der;
}

}  // namespace siglane::key_file
