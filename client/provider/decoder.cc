// Stubs, from PEM to DER and from DER to a key. OpenSSL shows these decoders
// every key that a program reads. They consume one object, as its own do, and
// return 1 without a trace if it is not a stub.

#include <openssl/asn1.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <sys/auxv.h>

#include <algorithm>
#include <optional>
#include <string_view>

#include "client/provider/dispatch.h"
#include "client/provider/key.h"
#include "client/provider/stub.h"

namespace siglane::provider {
namespace {

using NewContext =
    Function<OSSL_FUNC_DECODER_NEWCTX, OSSL_FUNC_decoder_newctx_fn>;
using FreeContext =
    Function<OSSL_FUNC_DECODER_FREECTX, OSSL_FUNC_decoder_freectx_fn>;
using Decode = Function<OSSL_FUNC_DECODER_DECODE, OSSL_FUNC_decoder_decode_fn>;

// A decoder has no state, so its context is the provider.
void* Same(void* provider) { return provider; }
void Keep(void* /*provider*/) {}

int WantsPrivateKey(void* /*provider*/, int selection) {
  return selection == 0 || (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0;
}

std::optional<std::string> ReadPemStub(BIO* input) {
  char* label = nullptr;
  char* headers = nullptr;
  uint8_t* der = nullptr;
  long size = 0;
  ERR_set_mark();
  // Another kind of block may be a private key, so all of it is wiped.
  const int read = PEM_read_bio_ex(input, &label, &headers, &der, &size,
                                   PEM_FLAG_SECURE | PEM_FLAG_EAY_COMPATIBLE);
  ERR_pop_to_mark();
  if (!read) return std::nullopt;
  std::optional<std::string> stub;
  if (std::string_view(label) == kStubLabel) stub.emplace(der, der + size);
  OPENSSL_secure_free(label);
  OPENSSL_secure_free(headers);
  OPENSSL_secure_clear_free(der, size);
  return stub;
}

std::unique_ptr<std::string> ReadDerStub(BIO* input) {
  const auto keep_stub = [](void**, const uint8_t** bytes, long size) -> void* {
    const std::string_view der(reinterpret_cast<const char*>(*bytes), size);
    return Stub::Recognises(der) ? new std::string(der) : nullptr;
  };
  ERR_set_mark();
  void* stub = ASN1_d2i_bio(nullptr, keep_stub, input, nullptr);
  ERR_pop_to_mark();
  return std::unique_ptr<std::string>(static_cast<std::string*>(stub));
}

// OpenSSH reads the private scalar out of every EC key that it loads, and
// crashes if there is none. Nothing that OpenSSL tells a provider sets such a
// program apart, and a made-up scalar could end up signing, so it goes by name.
bool InOpenSsh() {
  constexpr std::string_view kPrograms[] = {"ssh", "ssh-add", "ssh-keygen",
                                            "ssh-keysign", "sshd"};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's form of a pointer.
  const auto* started_as = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  const std::string_view path = started_as == nullptr ? "" : started_as;
  return std::ranges::count(kPrograms, path.substr(path.rfind('/') + 1)) > 0;
}

std::optional<Stub> Parse(const Provider& provider, std::string_view der) {
  absl::StatusOr<Stub> stub = Stub::FromDer(der);
  if (stub.ok()) return *std::move(stub);
  provider.Fail(Reason::kBadStub, std::string(stub.status().message()));
  return std::nullopt;
}

int DecodePem(void* context, OSSL_CORE_BIO* input, int /*selection*/,
              OSSL_CALLBACK* callback, void* argument,
              OSSL_PASSPHRASE_CALLBACK*, void*) {
  const Provider& provider = As<Provider>(context);
  const Bio bio = provider.Open(input);
  if (bio == nullptr) return 0;
  const std::optional<std::string> der = ReadPemStub(bio.get());
  if (!der) return 1;
  if (!Parse(provider, *der)) return 0;
  return Deliver(kStubStructure, OSSL_OBJECT_PARAM_DATA, der->data(),
                 der->size(), callback, argument);
}

int DecodeDer(void* context, OSSL_CORE_BIO* input, int /*selection*/,
              OSSL_CALLBACK* callback, void* argument,
              OSSL_PASSPHRASE_CALLBACK*, void*) {
  const Provider& provider = As<Provider>(context);
  const Bio bio = provider.Open(input);
  if (bio == nullptr) return 0;
  const std::unique_ptr<std::string> der = ReadDerStub(bio.get());
  if (der == nullptr) return 1;
  const std::optional<Stub> stub = Parse(provider, *der);
  if (!stub) return 0;
  if (InOpenSsh()) {
    return provider.Fail(Reason::kNotExportable,
                         "OpenSSH needs the private key itself, not a stub");
  }
  KeyReference key = Key::FromStub(provider, *stub);
  if (key == nullptr) return 0;
  return Deliver(kStubStructure, OSSL_OBJECT_PARAM_REFERENCE, &key, sizeof(key),
                 callback, argument);
}

}  // namespace

const OSSL_DISPATCH* PemDecoderFunctions() {
  static const OSSL_DISPATCH functions[] = {
      NewContext::Is<Same>(), FreeContext::Is<Keep>(), Decode::Is<DecodePem>(),
      kEndOfFunctions};
  return functions;
}

const OSSL_DISPATCH* DerDecoderFunctions() {
  static const OSSL_DISPATCH functions[] = {
      NewContext::Is<Same>(), FreeContext::Is<Keep>(), Decode::Is<DecodeDer>(),
      Function<OSSL_FUNC_DECODER_DOES_SELECTION,
               OSSL_FUNC_decoder_does_selection_fn>::Is<WantsPrivateKey>(),
      kEndOfFunctions};
  return functions;
}

}  // namespace siglane::provider
