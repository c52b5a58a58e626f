// One loading of the provider, and what OpenSSL's core does for it.

#pragma once

#include <openssl/core_dispatch.h>

#include <memory>
#include <source_location>
#include <string>

namespace siglane::provider {

// Programs can read these numbers off the error stack, so they never change.
enum class Reason {
  kBadConfiguration = 1,
  kBadUri = 2,
  kBadStub = 3,
  kNoSuchKey = 4,
  kDenied = 5,
  kUnavailable = 6,
  kTimedOut = 7,
  kServiceFailed = 8,
  kKeyChanged = 9,
  kNotExportable = 10,
  kUnsupported = 11,
};

const OSSL_ITEM* ReasonTexts(void* provider);

// Hands OpenSSL an EC key, as the DER of a `structure` or as a reference:
// `form` is OSSL_OBJECT_PARAM_DATA or OSSL_OBJECT_PARAM_REFERENCE.
int Deliver(const char* structure, const char* form, const void* bytes,
            size_t size, OSSL_CALLBACK* callback, void* argument);

using Bio = std::unique_ptr<BIO, int (*)(BIO*)>;

class Provider {
 public:
  Provider(const OSSL_CORE_HANDLE* handle, const OSSL_DISPATCH* core);

  // Puts an error on the program's stack. Returns 0, which is how OpenSSL's
  // functions fail.
  int Fail(Reason reason, const std::string& detail,
           std::source_location where = std::source_location::current()) const;
  // From the provider's section of openssl.cnf. Empty if it is not there.
  std::string Configured(const char* name) const;
  Bio Open(OSSL_CORE_BIO* input) const;

  void* const inner;  // The built-in provider's context.

 private:
  const OSSL_CORE_HANDLE* handle_;
  // Only carries the core's functions for reading.
  std::unique_ptr<OSSL_LIB_CTX, void (*)(OSSL_LIB_CTX*)> streams_;
  OSSL_FUNC_core_get_params_fn* get_params_ = nullptr;
  OSSL_FUNC_core_new_error_fn* new_error_ = nullptr;
  OSSL_FUNC_core_set_error_debug_fn* set_error_debug_ = nullptr;
  OSSL_FUNC_core_vset_error_fn* set_error_ = nullptr;
};

// Tables of functions, each from the file of its name.
const OSSL_DISPATCH* KeyFunctions();
const OSSL_DISPATCH* SignatureFunctions();
const OSSL_DISPATCH* PemDecoderFunctions();
const OSSL_DISPATCH* DerDecoderFunctions();
const OSSL_DISPATCH* StoreFunctions();

// Not "ECDSA", so that it is chosen for no other provider's keys.
inline constexpr char kSignatureName[] = "SIGLANE-ECDSA";

}  // namespace siglane::provider
