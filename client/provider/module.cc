// The provider's entry point, and the algorithms that it offers.

#include <openssl/core_names.h>
#include <openssl/params.h>
#include <openssl/provider.h>

#include "client/provider/dispatch.h"
#include "client/provider/provider.h"

namespace siglane::provider {
namespace {

// libssl takes a key for ECDSA only if its type has these names.
constexpr char kEcNames[] = "EC:id-ecPublicKey:1.2.840.10045.2.1";
constexpr char kProperties[] = "provider=siglane";

const OSSL_ALGORITHM* QueryOperation(void* /*provider*/, int operation,
                                     int* no_cache) {
  static const OSSL_ALGORITHM keys[] = {{kEcNames, kProperties, KeyFunctions()},
                                        {}};
  static const OSSL_ALGORITHM signatures[] = {
      {kSignatureName, kProperties, SignatureFunctions()}, {}};
  static const OSSL_ALGORITHM decoders[] = {
      {"DER", "provider=siglane,input=pem", PemDecoderFunctions()},
      {kEcNames, "provider=siglane,input=der,structure=SiglaneKey",
       DerDecoderFunctions()},
      {}};
  static const OSSL_ALGORITHM stores[] = {
      {"siglane", kProperties, StoreFunctions()}, {}};
  *no_cache = 0;
  switch (operation) {
    case OSSL_OP_KEYMGMT:
      return keys;
    case OSSL_OP_SIGNATURE:
      return signatures;
    case OSSL_OP_DECODER:
      return decoders;
    case OSSL_OP_STORE:
      return stores;
    default:
      return nullptr;
  }
}

// libssl keeps a TLS group only if the provider that offers it is the one that
// gets asked for its keys. Where that is us, no NIST curve would be left.
int GetCapabilities(void* /*provider*/, const char* capability,
                    OSSL_CALLBACK* callback, void* argument) {
  if (std::string_view(capability) != "TLS-GROUP") return 1;
  return OSSL_PROVIDER_get_capabilities(Builtin::Get().provider, capability,
                                        callback, argument);
}

const OSSL_PARAM* GettableProviderParams(void* /*provider*/) {
  static const OSSL_PARAM params[] = {
      OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_NAME, nullptr, 0),
      OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_VERSION, nullptr, 0),
      OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_BUILDINFO, nullptr, 0),
      OSSL_PARAM_int(OSSL_PROV_PARAM_STATUS, nullptr), OSSL_PARAM_END};
  return params;
}

int GetProviderParams(void* /*provider*/, OSSL_PARAM* params) {
  for (const auto& [name, text] :
       {std::pair{OSSL_PROV_PARAM_NAME, "Siglane provider"},
        {OSSL_PROV_PARAM_VERSION, SIGLANE_VERSION},
        {OSSL_PROV_PARAM_BUILDINFO, OPENSSL_VERSION_TEXT}}) {
    OSSL_PARAM* param = OSSL_PARAM_locate(params, name);
    if (param != nullptr && !OSSL_PARAM_set_utf8_ptr(param, text)) return 0;
  }
  OSSL_PARAM* status = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_STATUS);
  return status == nullptr || OSSL_PARAM_set_int(status, 1);
}

const OSSL_DISPATCH* ProviderFunctions() {
  static const OSSL_DISPATCH functions[] = {
      Function<OSSL_FUNC_PROVIDER_TEARDOWN,
               OSSL_FUNC_provider_teardown_fn>::Is<Delete<Provider>>(),
      Function<
          OSSL_FUNC_PROVIDER_GETTABLE_PARAMS,
          OSSL_FUNC_provider_gettable_params_fn>::Is<GettableProviderParams>(),
      Function<OSSL_FUNC_PROVIDER_GET_PARAMS,
               OSSL_FUNC_provider_get_params_fn>::Is<GetProviderParams>(),
      Function<OSSL_FUNC_PROVIDER_QUERY_OPERATION,
               OSSL_FUNC_provider_query_operation_fn>::Is<QueryOperation>(),
      Function<OSSL_FUNC_PROVIDER_GET_REASON_STRINGS,
               OSSL_FUNC_provider_get_reason_strings_fn>::Is<ReasonTexts>(),
      Function<OSSL_FUNC_PROVIDER_GET_CAPABILITIES,
               OSSL_FUNC_provider_get_capabilities_fn>::Is<GetCapabilities>(),
      kEndOfFunctions};
  return functions;
}

}  // namespace
}  // namespace siglane::provider

// Reads no setting and touches no server: through openssl.cnf this runs in
// every program, and a mistake there must fail only the use of our keys.
extern "C" __attribute__((visibility("default"))) int OSSL_provider_init(
    const OSSL_CORE_HANDLE* handle, const OSSL_DISPATCH* core,
    const OSSL_DISPATCH** functions, void** context) try {
  namespace provider = siglane::provider;
  if (provider::Builtin::Get().provider == nullptr) return 0;
  *context = new provider::Provider(handle, core);
  *functions = provider::ProviderFunctions();
  return 1;
} catch (const std::exception&) {
  return 0;
}
