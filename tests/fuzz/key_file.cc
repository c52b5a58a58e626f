// The key loader and its clean-up of text. Layout and text encoding change
// nothing, an error is safe to log, and where OpenSSL reads the same DER it
// finds the same key.

#include "crypto/key_file.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/x509.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "base/tidy_pem.h"
#include "crypto/key_file/openssl.h"
#include "crypto/key_file/parameters.h"
#include "crypto/key_file/text.h"
#include "tests/crypto/oracle.h"
#include "tests/fuzz/fuzz.h"
#include "tests/key_files/tlv.h"

namespace siglane::fuzz {
namespace {

using Loaded = absl::StatusOr<PublicKey>;

const Backend& Fastest() {
  static const Backend& backend = *Backend::Select().value();
  return backend;
}

Loaded LoadFromFile(std::string_view content) {
  static const int kFile = memfd_create("key", MFD_CLOEXEC);
  FUZZ_CHECK(ftruncate(kFile, 0) == 0 &&
             std::cmp_equal(pwrite(kFile, content.data(), content.size(), 0),
                            content.size()));
  Loaded key =
      LoadAnyPublicKey(absl::StrCat("/proc/self/fd/", kFile), "", Fastest());
  FUZZ_CHECK(IsSafeToLog(std::string(key.status().message())));
  FUZZ_CHECK(ERR_peek_error() == 0);
  return key;
}

void CheckAgainstOpenSsl(std::string_view der, const PublicKey& ours,
                         bool is_private) {
  const key_file::ErrorMark mark;
  const uint8_t* next = AsBytes(der).data();
  const auto size = static_cast<long>(der.size());
  const key_file::Owned<EVP_PKEY, EVP_PKEY_free> theirs(
      is_private ? d2i_AutoPrivateKey(nullptr, &next, size)
                 : d2i_PUBKEY(nullptr, &next, size));
  if (theirs == nullptr || next != AsBytes(der).end()) return;
  const Bytes spki = ours.Spki();
  next = spki.data();
  const key_file::Owned<EVP_PKEY, EVP_PKEY_free> same(
      d2i_PUBKEY(nullptr, &next, static_cast<long>(spki.size())));
  // With explicit parameters, an SM2 key is of another type to OpenSSL.
  const int equal = EVP_PKEY_eq(theirs.get(), same.get());
  FUZZ_CHECK(equal == 1 || (equal == -1 && ours.curve().sm2));
}

void CheckDecoders(std::string_view input) {
  std::string text;
  TextDecoder decoder;
  const size_t step = 1 + input.size() % 5;
  for (size_t at = 0; at < input.size(); at += step) {
    decoder.Add(input.substr(at, step), text);
  }
  decoder.Add({}, text);
  FUZZ_CHECK(text == ToUtf8(input));

  if (input.empty()) return;
  const std::string bytes(input.substr(0, 64));
  for (const auto& decoded :
       {key_file::DecodeBase64(absl::Base64Escape(bytes)),
        key_file::DecodeBase64(absl::WebSafeBase64Escape(bytes)),
        key_file::DecodeHex(absl::BytesToHexString(bytes))}) {
    FUZZ_CHECK(decoded && key_file::View(*decoded) == bytes);
  }
}

std::string Pem(const std::string& label, const std::string& body) {
  return absl::StrCat("-----BEGIN ", label, "-----\n", body, "\n-----END ",
                      label, "-----\n");
}

}  // namespace

void Run(std::string_view input) {
  CheckDecoders(input);
  FUZZ_CHECK(std::ranges::all_of(TidyPem(input), [](char c) {
    return c == '\n' || (c >= ' ' && c <= '~');
  }));
  // Unlike a file's content, this lies on the heap, where ASan watches it.
  const Loaded stated = ParseAnyPublicKey(AsBytes(input));
  const Loaded key = LoadFromFile(input);
  if (stated.ok()) FUZZ_CHECK(key == stated);
  if (key.ok() && input.starts_with('\x30')) {
    CheckAgainstOpenSsl(input, *key, /*is_private=*/!stated.ok());
  }

  const bool pem = input.starts_with("-----BEGIN");
  if ((!pem && !input.starts_with('{')) ||
      !std::ranges::all_of(input, [](uint8_t c) { return c > 0 && c < 128; })) {
    return;
  }
  std::string text(input);
  if (pem) absl::StrReplaceAll({{"\n", " \r\n\t"}}, &text);
  FUZZ_CHECK(LoadFromFile(Widened(text, input.size())) == key);
}

std::vector<std::string> Seeds() {
  const auto hex = [](const char* text) {
    return absl::HexStringToBytes(text);
  };
  const std::string secret = test::BytesOf(ScalarOf(1));
  const PublicKey key = test::TimesG(ScalarOf(1));
  const std::string point(AsChars(key.Point()));
  const std::string spki(AsChars(key.Spki()));
  const std::string curve = hex("06082a8648ce3d030107");

  const key_file::Owned<EC_GROUP, EC_GROUP_free> group(
      EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1));
  EC_GROUP_set_asn1_flag(group.get(), OPENSSL_EC_EXPLICIT_CURVE);
  const std::string spelt(
      key_file::View(key_file::ToDer(group.get(), i2d_ECPKParameters)));

  using test::Tlv;
  const std::string head = Tlv(2, "\x01") + Tlv(4, secret);
  const std::string sec1 =
      Tlv(0x30, head + Tlv(0xA0, curve) + Tlv(0xA1, Tlv(3, '\0' + point)));
  const std::string pkcs8 =
      Tlv(0x30, hex("020100") + spki.substr(2, 21) + Tlv(4, Tlv(0x30, head)));
  const std::string x25519 = hex("302e020100300506032b656e04220420") + secret;
  const std::string certificate =
      Tlv(0x30, Tlv(0x30, Tlv(2, "1") + spki) + Tlv(0x30, curve) + Tlv(3, "s"));
  const auto pkcs8_on = [&](const char* name) {
    return Tlv(0x30, hex("020100") + std::string(FindCurve(name)->algorithm) +
                         Tlv(4, Tlv(0x30, Tlv(2, "\x01") + Tlv(4, "scalar"))));
  };
  return {
      pkcs8_on("P-521"),
      pkcs8_on("SM2"),
      pkcs8_on("sect233k1"),
      Tlv(0x30, Tlv(2, "\x01") + Tlv(4, "scalar") +
                    Tlv(0xA0, key_file::ExplicitParameters(NID_sect163k1))),
      sec1,
      pkcs8,
      x25519,
      spki,
      certificate,
      Tlv(0x30, head + Tlv(0xA0, spelt)),
      hex("302a300506032b656e032100") + secret,
      absl::BytesToHexString(point),
      absl::Base64Escape(secret),
      absl::Base64Escape(Pem("PUBLIC KEY", absl::Base64Escape(spki))),
      absl::StrCat(R"({"key_id": "a", "public_key": ")",
                   absl::Base64Escape(spki), "\"}\n"),
      Pem("EC PARAMETERS", absl::Base64Escape(curve)) +
          Pem("PRIVATE KEY", absl::Base64Escape(pkcs8)),
      Widened(Pem("CERTIFICATE", absl::Base64Escape(certificate)), 4),
      Pem("EC PRIVATE KEY", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC," +
                                std::string(32, 'A') + "\n\nAAAA"),
      absl::StrCat(R"({"keys": [{"kty": "EC", "crv": "P-256", "x": ")",
                   absl::WebSafeBase64Escape(point.substr(1, 32)),
                   R"(", "y": ")", absl::WebSafeBase64Escape(point.substr(33)),
                   "\"}]}"),
      absl::StrCat(R"({"kty": "OKP", "crv": "X25519", "d": ")",
                   absl::WebSafeBase64Escape(secret), "\"}")};
}

}  // namespace siglane::fuzz
