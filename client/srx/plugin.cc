#include "client/srx/plugin.h"

#include <arpa/inet.h>

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "base/escape.h"
#include "bgpsec/path/hashed_octets.h"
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

Client* Plugin::Server() {
  if (Clock::now() < resume_at_.load()) return nullptr;
  const std::lock_guard lock(mutex_);
  if (!client_) {
    absl::StatusOr<Client> opened = client::Open({.timeout = kTimeout});
    if (!opened.ok()) {
      Log(kLogError, std::string(opened.status().message()));
      return nullptr;
    }
    client_ = *std::move(opened);
  }
  return &*client_;
}

void Plugin::Note(const absl::Status& status, Clock::time_point start) {
  if (status.ok()) {
    if (server_lost_.exchange(false))
      Log(kLogWarning, "the server answers again");
  } else if (!absl::IsNotFound(status)) {
    Log(kLogError, std::string(status.message()));
    if (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status)) {
      server_lost_ = true;
    }
    if (Clock::now() - start > kTimeout / 2) resume_at_ = Clock::now() + kRest;
  }
}

template <class Item>
std::vector<Client::Result> Plugin::Ask(const std::vector<Item>& items) {
  Client* server = Server();
  if (server == nullptr) return {};
  const Clock::time_point start = Clock::now();
  std::vector<Client::Result> results = server->Call(items);
  absl::Status status;
  for (const Client::Result& result : results) {
    if (status.ok()) status = client::ToStatus(*result);
  }
  Note(status, start);
  return results;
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
  std::deque<std::string> kept;  // What the items point into.
  std::vector<siglane_verify_item> items;
  std::vector<size_t> key_counts;  // A hop has an item for each of its keys.
  for (Path rest = path; !rest.empty(); rest = rest.Older()) {
    const bgpsec::SignatureSegment segment = rest.newest_signature();
    const auto keys = keys_.Find({rest.newest().asn, segment.ski()});
    if (keys.empty()) {
      status = kKeyNotFound;
      return kNotValid;
    }
    octets = bgpsec::OlderHashedOctets(octets);
    const std::string& digest = kept.emplace_back(Sha256(octets));
    for (const PublicKey& key : keys) {
      items.push_back({BytesOf(kept.emplace_back(AsChars(key.Point()))),
                       BytesOf(digest), BytesOf(segment.signature())});
    }
    key_counts.push_back(keys.size());
  }

  const std::vector<Client::Result> results = Ask(items);
  if (results.empty() || std::ranges::any_of(results, [](const auto& result) {
        return result->status != SIGLANE_OK;
      })) {
    status = kServerFailed;
    return kError;
  }
  auto next = results.begin();
  for (const size_t count : key_counts) {
    const auto first = std::exchange(next, next + count);
    if (std::none_of(first, next, [](const Client::Result& result) {
          return result->verdict == SIGLANE_VALID;
        })) {
      status = kBadSignature;
      return kNotValid;
    }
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
  for (auto& [ski, all] : by_key) SignWith(ski, std::move(all));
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

void Plugin::SignWith(const Ski& ski, std::vector<Unsigned> routes) {
  const auto fail_the_rest = [&routes](uint32_t status) {
    for (const Unsigned& route : routes) route.data->status = status;
  };
  // The id that we know may have gone, or passed to another key.
  for (const bool ask_again : {false, true}) {
    const absl::StatusOr<std::string> id = KeyId(ski, ask_again);
    if (absl::IsNotFound(id.status())) break;
    if (absl::IsPermissionDenied(id.status())) RecordAttempt(ski);
    if (!id.ok()) return fail_the_rest(kServerFailed);
    std::vector<siglane_sign_item> items;
    items.reserve(routes.size());
    for (const Unsigned& route : routes) {
      items.push_back({id->c_str(), BytesOf(route.digest)});
    }
    const std::vector<Client::Result> results = Ask(items);
    if (results.empty()) return fail_the_rest(kServerFailed);

    std::vector<Unsigned> rest;
    for (size_t i = 0; i < routes.size(); ++i) {
      const siglane_result& result = *results[i];
      SignData& data = *routes[i].data;
      if (result.status != SIGLANE_OK && result.status != SIGLANE_NO_SUCH_KEY) {
        data.status = kServerFailed;
      } else if (ViewOf(result.ski) != AsChars(ski)) {
        rest.push_back(routes[i]);
      } else {
        Free(data.signature);
        data.signature = NewSignature(ski, AsBytes(ViewOf(result.output)));
      }
    }
    routes = std::move(rest);
    if (routes.empty()) return;
  }
  RecordAttempt(ski);
  Log(kLogError, "the server has no signing key with the SKI " +
                     UpperHex(AsChars(ski)) + " that this caller may use");
  fail_the_rest(kKeyNotFound);
}

// The id of a key that is hidden from us is unknown, so its SKI stands in. No
// real id has a slash.
void Plugin::RecordAttempt(const Ski& ski) {
  Client* server = Server();
  if (server == nullptr) return;
  const Clock::time_point start = Clock::now();
  const absl::Status status = client::AttemptKey(
      *server, "ski/" + UpperHex(AsChars(ski)), SIGLANE_FOR_SIGNING);
  if (!absl::IsPermissionDenied(status)) Note(status, start);
}

absl::StatusOr<std::string> Plugin::KeyId(const Ski& ski, bool ask_again) {
  std::unique_lock lock(mutex_);
  if (ask_again || !key_ids_.contains(ski)) {
    lock.unlock();
    Client* server = Server();
    if (server == nullptr) return absl::UnavailableError("");
    const Clock::time_point start = Clock::now();
    const auto keys = client::ListKeys(*server);
    Note(keys.status(), start);
    if (!keys.ok()) return keys.status();
    lock.lock();
    key_ids_.clear();
    for (const Client::Key& key : *keys) {
      if (key.ski.size() == sizeof(Ski) &&
          key.purpose != SIGLANE_FOR_AGREEMENT) {
        key_ids_.emplace(SkiAt(AsBytes(key.ski).data()), key.id);
      }
    }
  }
  const auto found = key_ids_.find(ski);
  if (found == key_ids_.end()) return absl::NotFoundError("");
  return found->second;
}

}  // namespace siglane::srx
