#include "client/srx/plugin.h"

#include <arpa/inet.h>

#include <algorithm>
#include <map>
#include <optional>

#include "bgpsec/hashed_octets.h"
#include "client/srx/log.h"
#include "crypto/hash.h"

namespace siglane::srx {
namespace {

using bgpsec::Path;
using bgpsec::Prefix;

constexpr std::chrono::seconds kTimeout(5);
// After a call has run out of time, calls fail at once for this long. A server
// that hangs would otherwise hold the daemon up for kTimeout on every route.
constexpr std::chrono::seconds kRest(1);

std::optional<Prefix> PrefixOf(const Nlri* nlri) {
  if (nlri == nullptr) return std::nullopt;
  return Prefix::FromAddress(ntohs(nlri->afi), nlri->safi, nlri->bits,
                             nlri->address);
}

std::string Sha256(ByteView octets) {
  uint8_t digest[DigestSize(Hash::kSha256)];
  Hasher(Hash::kSha256).Update(octets).Finish(digest);
  return std::string(AsChars(digest));
}

}  // namespace

Plugin::Plugin() : client_({.timeout = kTimeout}) {}

template <class Call>
auto Plugin::Ask(const Call& call) -> decltype(call()) {
  const Clock::time_point start = Clock::now();
  if (start < resume_at_.load()) return absl::UnavailableError("");
  auto response = call();
  if (response.ok()) {
    if (server_lost_.exchange(false))
      Log(kLogWarning, "the server answers again");
  } else if (!absl::IsNotFound(response.status())) {
    Log(kLogError, std::string(response.status().message()));
    if (absl::IsUnavailable(response.status()) ||
        absl::IsDeadlineExceeded(response.status())) {
      server_lost_ = true;
    }
    if (Clock::now() - start > kTimeout / 2) resume_at_ = Clock::now() + kRest;
  }
  return response;
}

Validity Plugin::Validate(ValidationData& data) {
  const std::optional<Prefix> prefix = PrefixOf(data.nlri);
  if (data.attribute == nullptr || !prefix) {
    data.status = data.attribute == nullptr ? kNoData : kNoPrefix;
    return kError;
  }
  ByteView attribute(data.attribute, bgpsec::Attribute::SizeAt(data.attribute));
  Path path;
  if (Path::Parse(bgpsec::Attribute::Take(attribute)->value, path) !=
      bgpsec::PathFault::kNone) {
    // Not kError, which GoBGPSRx treats more kindly than Not Valid.
    data.status = kSyntax;
    return kNotValid;
  }
  if (!path.supported()) {
    data.status = kUnsupportedSuite;
    return kError;
  }
  const Octets onward =
      HashedOctets(path, {.asn = ntohl(data.own_asn)}, 0, *prefix);
  // Whatever the verdict: without this buffer QuaggaSRx would sign the route as
  // its origin. One that is there already may be stale, and is not relied on.
  if (data.messages[0] == nullptr)
    data.messages[0] = NewHashMessage(onward, path.hops());
  return VerifyHops(path, onward, data.status);
}

Validity Plugin::VerifyHops(const Path& path, ByteView octets,
                            uint32_t& status) {
  v1::VerifyBatchRequest request;
  std::vector<int> hop_ends;  // A hop has an item for each of its keys.
  for (Path rest = path; !rest.empty(); rest = rest.Older()) {
    octets = bgpsec::OlderHashedOctets(octets);
    const bgpsec::SignatureSegment segment = rest.newest_signature();
    const std::vector<PublicKey> keys =
        keys_.Find({rest.newest().asn, segment.ski()});
    if (keys.empty()) {
      status = kKeyNotFound;
      return kNotValid;
    }
    const std::string digest = Sha256(octets);
    for (const PublicKey& key : keys) {
      v1::VerifyItem& item = *request.add_items();
      item.set_key_index(request.public_keys_size());
      item.set_digest(digest);
      item.set_signature(std::string(AsChars(segment.signature())));
      request.add_public_keys(std::string(AsChars(key.Point())));
    }
    hop_ends.push_back(request.items_size());
  }

  const auto response = Ask([&] { return client_.Verify(request); });
  if (!response.ok()) {
    status = kServerFailed;
    return kError;
  }
  const auto verdicts = response->verdicts().begin();
  int begin = 0;
  for (const int end : hop_ends) {
    if (std::count(verdicts + begin, verdicts + end, v1::VERDICT_VALID) == 0) {
      status = kBadSignature;
      return kNotValid;
    }
    begin = end;
  }
  status = kOk;
  return kValid;
}

bool Plugin::Sign(absl::Span<SignData* const> routes) {
  std::map<Ski, std::vector<Unsigned>> by_key;
  for (SignData* data : routes) {
    if (data == nullptr) continue;
    std::string digest;
    data->status = Prepare(*data, digest);
    if (data->status == kOk) by_key[SkiAt(data->ski)].push_back({data, digest});
  }
  for (const auto& [ski, all] : by_key) {
    for (size_t at = 0; at < all.size(); at += kMaxBatchItems) {
      const auto batch = absl::MakeSpan(all).subspan(at, kMaxBatchItems);
      const uint32_t status = SignWith(ski, batch);
      for (const Unsigned& route : batch) route.data->status |= status;
    }
  }
  return std::ranges::all_of(routes, [](const SignData* data) {
    return data != nullptr && data->status == kOk;
  });
}

uint32_t Plugin::Prepare(const SignData& data, std::string& digest) const {
  if (data.suite != bgpsec::kSuiteP256) return kUnsupportedSuite;
  if (data.ski == nullptr) return kNoData;
  std::optional<Octets> octets;
  if (data.message != nullptr) {
    octets = CompleteHashMessage(data);
    if (!octets) return kSyntax;
  } else {
    if (data.own_segment == nullptr) return kNoData;
    const std::optional<Prefix> prefix = PrefixOf(data.nlri);
    if (!prefix) return kNoPrefix;
    octets = HashedOctets(Path(), bgpsec::PathSegment::At(data.own_segment),
                          ntohl(data.peer_asn), *prefix);
  }
  if (!keys_.MaySign({SignerOf(*octets), SkiAt(data.ski)})) return kKeyNotFound;
  digest = Sha256(*octets);
  return kOk;
}

uint32_t Plugin::SignWith(const Ski& ski, absl::Span<const Unsigned> routes) {
  v1::SignBatchRequest request;
  for (const Unsigned& route : routes)
    request.add_items()->set_digest(route.digest);

  // The id that we know may have gone, or passed to another key.
  for (const bool ask_again : {false, true}) {
    const absl::StatusOr<std::string> id = KeyId(ski, ask_again);
    if (absl::IsNotFound(id.status())) break;
    if (!id.ok()) return kServerFailed;
    request.set_key_id(*id);
    const auto response = Ask([&] { return client_.Sign(request); });
    if (absl::IsNotFound(response.status())) continue;
    if (!response.ok()) return kServerFailed;
    if (response->ski() != AsChars(ski)) continue;

    for (int i = 0; i < response->results_size(); ++i) {
      const v1::SignResult& result = response->results(i);
      SignData& data = *routes[i].data;
      if (result.status() == v1::ITEM_STATUS_OK) {
        Free(data.signature);
        data.signature = NewSignature(ski, AsBytes(result.signature()));
      } else {
        data.status = kServerFailed;
      }
    }
    return kOk;
  }
  Log(kLogError, "the server has no key with the SKI " + SkiHex(ski));
  return kKeyNotFound;
}

absl::StatusOr<std::string> Plugin::KeyId(const Ski& ski, bool ask_again) {
  std::unique_lock lock(mutex_);
  if (ask_again || !key_ids_.contains(ski)) {
    lock.unlock();
    const auto list = Ask([&] { return client_.ListKeys(); });
    if (!list.ok()) return list.status();
    lock.lock();
    key_ids_.clear();
    for (const v1::KeyInfo& key : list->keys()) {
      if (key.ski().size() == sizeof(Ski)) {
        key_ids_.emplace(SkiAt(AsBytes(key.ski()).data()), key.key_id());
      }
    }
  }
  const auto found = key_ids_.find(ski);
  if (found == key_ids_.end()) return absl::NotFoundError("");
  return found->second;
}

}  // namespace siglane::srx
