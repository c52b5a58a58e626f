#include "server/services/signed_digests.h"

#include <optional>

#include "crypto/sm2.h"
#include "server/services/requests.h"

namespace siglane::server {

std::vector<std::string> DigestsOfSignBatch(std::string_view request,
                                            const StoredKey& key) {
  const SignRequestView view = SignRequestView::Parse(request).value();
  const Hash hash = view.HashOn(key.curve()).value();
  Hasher start(hash);
  if (key.curve().sm2) {
    start.Update(Sm2Prefix(key.public_key(),
                           AsBytes(view.sm2_id.value_or(kDefaultSm2Id)))
                     .bytes());
  }
  std::vector<std::string> digests;
  for (const std::string_view item : view.items) {
    InputView input;
    if (!ParseSignItem(item, input)) continue;
    if (input.kind == InputView::Kind::kMessage) {
      uint8_t digest[kMaxDigestSize];
      Hasher(start).Update(AsBytes(input.bytes)).Finish(digest);
      digests.emplace_back(AsChars({digest, DigestSize(hash)}));
    } else if (input.bytes.size() == DigestSize(hash)) {
      digests.emplace_back(input.bytes);
    }
  }
  return digests;
}

std::vector<std::string> DigestsOfSignPaths(std::string_view request,
                                            const Backend& backend) {
  const SignPathsView view = SignPathsView::Parse(request).value();
  bgpsec::PathSigner signer;
  std::vector<std::string> digests;
  for (const Digest& digest :
       signer.Prepare(backend, view.options, view.routes)) {
    uint8_t bytes[kP256.bytes()];
    kP256.Write(digest.value, bytes);
    digests.emplace_back(AsChars(bytes));
  }
  return digests;
}

}  // namespace siglane::server
