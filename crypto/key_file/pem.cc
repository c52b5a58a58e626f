// Finds PEM blocks whatever their layout. OpenSSL's reader needs the lines
// intact.

#include <openssl/evp.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "crypto/key_file/entry.h"
#include "crypto/key_file/text.h"

namespace siglane::key_file {
namespace {

using Kind = Entry::Kind;

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kDashes = "-----";
constexpr std::string_view kBegin = "-----BEGIN";
constexpr char kDamaged[] = "in a PEM block that is cut short or damaged";

Kind KindOfLabel(std::string_view label) {
  if (label.find("PRIVATEKEY") != kNone) return Kind::kPrivate;
  if (label.find("PUBLICKEY") != kNone) return Kind::kPublic;
  if (label.find("CERTIFICATE") != kNone) return Kind::kCertificate;
  return Kind::kOther;
}

bool IsKnownLabel(std::string_view label) {
  constexpr std::string_view kKnown[] = {
      "PRIVATEKEY",         "ECPRIVATEKEY",       "ENCRYPTEDPRIVATEKEY",
      "RSAPRIVATEKEY",      "PUBLICKEY",          "ECPUBLICKEY",
      "RSAPUBLICKEY",       "ECPARAMETERS",       "CERTIFICATE",
      "TRUSTEDCERTIFICATE", "CERTIFICATEREQUEST", "NEWCERTIFICATEREQUEST",
      "SM2PRIVATEKEY",      "SM2PARAMETERS"};
  return std::ranges::count(kKnown, label) > 0;
}

// The label at the front of `text`, with its spaces. Empty unless it is plainly
// one, as after damage it could run on into the key.
std::string_view WrittenLabel(std::string_view text) {
  text = text.substr(0, 64);
  const size_t end = FindMarker(text, kDashes);
  if (end == kNone || !text.starts_with(' ')) return {};
  const std::string_view label = text.substr(1, end - 1);
  const bool plain = std::ranges::all_of(label, [](char c) {
    return absl::ascii_isupper(c) || absl::ascii_isdigit(c) || c == ' ';
  });
  return plain ? label : std::string_view();
}

// `text` is CIPHER,IV and then the base64. Only the cipher's name tells where
// the IV ends.
Entry ReadEncrypted(std::string_view text) {
  Entry entry{.kind = Kind::kPrivate};
  const std::string name(text.substr(0, std::min<size_t>(text.find(','), 32)));
  const EVP_CIPHER* cipher = EVP_get_cipherbyname(name.c_str());
  if (cipher == nullptr) {
    return std::move(entry).Refuse("that is encrypted with an unknown cipher");
  }
  const size_t size = name.size() + 1 + 2 * EVP_CIPHER_get_iv_length(cipher);
  std::optional<SecretBytes> body =
      DecodeBase64(text.substr(std::min(size, text.size())));
  if (!body) return std::move(entry).Refuse(kDamaged);
  entry.dek_info = text.substr(0, size);
  entry.ciphertext = *std::move(body);
  return entry;
}

// `block` runs from the label to the next block or the end of the squeezed
// text. `written` is from the same place in the text as it was.
Entry ReadBlock(std::string_view block, std::string_view written) {
  const std::string_view label = block.substr(0, FindMarker(block, kDashes));
  Entry entry{.kind = KindOfLabel(label)};
  if (label.starts_with("OPENSSH")) {
    entry.problem =
        "an OpenSSH private key; convert a copy with `ssh-keygen -p -m PKCS8`";
    return entry;
  }
  if (label.starts_with("PGP")) {
    entry.problem = "OpenPGP data, not a PKCS#8 or SEC1 key";
    return entry;
  }
  const size_t start = label.size() + kDashes.size();
  const size_t end = FindMarker(block, "-----END", start);
  if (end == kNone) return std::move(entry).Refuse(kDamaged);
  const std::string_view body = block.substr(start, end - start);

  constexpr std::string_view kDekInfo = "DEK-Info:";
  if (const size_t at = FindMarker(body, kDekInfo); at != kNone) {
    return ReadEncrypted(body.substr(at + kDekInfo.size()));
  }
  const std::optional<SecretBytes> der = DecodeBase64(body);
  std::vector<Entry> entries = der ? ReadDer(View(*der)) : std::vector<Entry>();
  if (!entries.empty()) return std::move(entries.front());
  if (IsKnownLabel(label)) return std::move(entry).Refuse(kDamaged);
  const std::string name(WrittenLabel(written));
  entry.problem = "PEM with " +
                  (name.empty() ? "a label" : "the label \"" + name + "\",") +
                  " which is not read; expected PKCS#8, SEC1, a public key or "
                  "a certificate";
  return entry;
}

}  // namespace

std::vector<Entry> ReadPem(std::string_view text) {
  const SecretBytes bytes = Squeeze(text);
  const std::string_view squeezed = View(bytes);
  std::vector<Entry> entries;
  for (size_t at = FindMarker(squeezed, kBegin); at != kNone;) {
    const size_t label = at + kBegin.size();
    at = FindMarker(squeezed, kBegin, label);
    const size_t written = FindMarker(text, kBegin);
    text.remove_prefix(written == kNone ? text.size()
                                        : written + kBegin.size());
    entries.push_back(ReadBlock(squeezed.substr(label, at - label), text));
  }
  return entries;
}

}  // namespace siglane::key_file
