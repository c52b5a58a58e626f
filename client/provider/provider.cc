#include "client/provider/provider.h"

#include <openssl/bio.h>
#include <openssl/core_names.h>
#include <openssl/core_object.h>
#include <openssl/crypto.h>
#include <openssl/params.h>

#include <cstdarg>
#include <cstring>

#include "client/provider/builtin.h"

namespace siglane::provider {
namespace {

OSSL_ITEM Text(Reason reason, const char* text) {
  return {static_cast<unsigned>(reason), const_cast<char*>(text)};
}

// The core takes only a va_list.
void SetError(OSSL_FUNC_core_vset_error_fn* set_error,
              const OSSL_CORE_HANDLE* handle, Reason reason, const char* format,
              ...) {
  va_list arguments;
  va_start(arguments, format);
  set_error(handle, static_cast<uint32_t>(reason), format, arguments);
  va_end(arguments);
}

}  // namespace

const OSSL_ITEM* ReasonTexts(void* /*provider*/) {
  static const OSSL_ITEM texts[] = {
      Text(Reason::kBadConfiguration, "bad configuration"),
      Text(Reason::kBadUri, "bad key URI"),
      Text(Reason::kBadStub, "bad key stub"),
      Text(Reason::kNoSuchKey, "no such signing key"),
      Text(Reason::kDenied, "permission denied"),
      Text(Reason::kUnavailable, "signing service unavailable"),
      Text(Reason::kTimedOut, "signing service timed out"),
      Text(Reason::kServiceFailed, "signing service failed"),
      Text(Reason::kKeyChanged, "key has changed"),
      Text(Reason::kNotExportable, "private key is not exportable"),
      Text(Reason::kUnsupported, "not possible with this key"),
      {}};
  return texts;
}

int Deliver(const char* structure, const char* form, const void* bytes,
            size_t size, OSSL_CALLBACK* callback, void* argument) {
  int kind = OSSL_OBJECT_PKEY;
  char type[] = "EC";
  const OSSL_PARAM object[] = {
      OSSL_PARAM_construct_int(OSSL_OBJECT_PARAM_TYPE, &kind),
      OSSL_PARAM_construct_utf8_string(OSSL_OBJECT_PARAM_DATA_TYPE, type, 0),
      OSSL_PARAM_construct_utf8_string(OSSL_OBJECT_PARAM_DATA_STRUCTURE,
                                       const_cast<char*>(structure), 0),
      OSSL_PARAM_construct_octet_string(form, const_cast<void*>(bytes), size),
      OSSL_PARAM_END};
  return callback(object, argument);
}

Provider::Provider(const OSSL_CORE_HANDLE* handle, const OSSL_DISPATCH* core)
    : inner(Builtin::Get().context),
      handle_(handle),
      streams_(OSSL_LIB_CTX_new_from_dispatch(handle, core),
               OSSL_LIB_CTX_free) {
  if (streams_ == nullptr) throw std::bad_alloc();
  for (; core->function_id != 0; ++core) {
    if (core->function_id == OSSL_FUNC_CORE_GET_PARAMS) {
      get_params_ = OSSL_FUNC_core_get_params(core);
    } else if (core->function_id == OSSL_FUNC_CORE_NEW_ERROR) {
      new_error_ = OSSL_FUNC_core_new_error(core);
    } else if (core->function_id == OSSL_FUNC_CORE_SET_ERROR_DEBUG) {
      set_error_debug_ = OSSL_FUNC_core_set_error_debug(core);
    } else if (core->function_id == OSSL_FUNC_CORE_VSET_ERROR) {
      set_error_ = OSSL_FUNC_core_vset_error(core);
    }
  }
}

int Provider::Fail(Reason reason, const std::string& detail,
                   std::source_location where) const {
  const char* slash = std::strrchr(where.file_name(), '/');
  new_error_(handle_);
  set_error_debug_(handle_, slash == nullptr ? where.file_name() : slash + 1,
                   where.line(), nullptr);
  // OpenSSL drops the whole of a text that exceeds 1,024 bytes.
  SetError(set_error_, handle_, reason, "%.1000s", detail.c_str());
  return 0;
}

std::string Provider::Configured(const char* name) const {
  char* value = nullptr;
  OSSL_PARAM request[] = {OSSL_PARAM_utf8_ptr(name, &value, 0), OSSL_PARAM_END};
  return get_params_(handle_, request) && value != nullptr ? value : "";
}

Bio Provider::Open(OSSL_CORE_BIO* input) const {
  return {BIO_new_from_core_bio(streams_.get(), input), BIO_free};
}

}  // namespace siglane::provider
