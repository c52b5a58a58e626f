#include "client/srx/plugin.h"

#include <arpa/inet.h>

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "base/escape.h"
#include "bgpsec/path/hashed_octets.h"
#include "bgpsec/path/route.h"
#include "client/srx/log.h"
#include "crypto/hash.h"

namespace siglane::srx {
namespace {

using bgpsec::Path;
using bgpsec::Prefix;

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

// The newest signature of a path that the server has extended, if that key made
// it.
std::optional<ByteView> NewSignatureIn(const siglane_result& result,
                                       const Ski& ski) {
  Path path;
  if (Path::Parse(AsBytes(ViewOf(result.output)), path) !=
          bgpsec::PathFault::kNone ||
      !path.supported() || path.newest_signature().ski() != ski) {
    return std::nullopt;
  }
  return path.newest_signature().signature();
}

}  // namespace

void Plugin::Configure(const Environment& settings) {
  const std::lock_guard lock(mutex_);
  settings_ = settings;
  server_keys_ = settings.server_keys;
  client_.reset();
  listed_.clear();
}

std::shared_ptr<Client> Plugin::Server() {
  const std::lock_guard lock(mutex_);
  if (!client_) {
    // The daemons never ask again, so a call that fails costs them the route.
    absl::StatusOr<Client> opened = client::Open(
        {.timeout = settings_.timeout, .wait_for_restart = "always"});
    if (!opened.ok()) {
      Log(kLogError, std::string(opened.status().message()));
      return nullptr;
    }
    client_ = std::make_shared<Client>(*std::move(opened));
  }
  return client_;
}

void Plugin::Note(const absl::Status& status) {
  if (status.ok()) {
    if (server_lost_.exchange(false))
      Log(kLogWarning, "the server answers again");
  } else if (!absl::IsNotFound(status)) {
    Log(kLogError, std::string(status.message()));
    if (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status)) {
      server_lost_ = true;
    }
  }
}

template <class Item, class... Context>
std::vector<Client::Result> Plugin::Ask(const std::vector<Item>& items,
                                        const Context&... context) {
  const std::shared_ptr<Client> server = Server();
  if (server == nullptr) return {};
  std::vector<Client::Result> results = server->Call(items, context...);
  absl::Status status;
  for (const Client::Result& result : results) {
    if (status.ok()) status = client::ToStatus(*result);
  }
  Note(status);
  return results;
}

Validity Plugin::Validate(ValidationData& data) {
  const std::optional<Prefix> prefix = PrefixOf(data.nlri);
  if (data.attribute == nullptr || !prefix) {
    data.status = data.attribute == nullptr ? kNoData : kNoPrefix;
    return kError;
  }
  ByteView attribute(data.attribute, bgpsec::Attribute::SizeAt(data.attribute));
  const ByteView value = bgpsec::Attribute::Take(attribute)->value;
  Path path;
  if (Path::Parse(value, path) != bgpsec::PathFault::kNone) {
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
  if (!server_keys_) return VerifyHops(path, onward, data.status);
  // The interface does not name the peer, so the edge's checks are the
  // daemon's.
  return AskForVerdict({.route = {prefix->afi(), prefix->safi(),
                                  BytesOf(prefix->nlri()), BytesOf(value)},
                        .local_as = ntohl(data.own_asn),
                        .flags = SIGLANE_INTERNAL_PEER},
                       data.status);
}

Validity Plugin::AskForVerdict(const siglane_validate_route_item& route,
                               uint32_t& status) {
  const std::vector<Client::Result> results = Ask(std::vector{route});
  if (results.empty() || results[0]->status != SIGLANE_OK) {
    status = kServerFailed;
    return kError;
  }
  if (results[0]->verdict == SIGLANE_VALID) {
    status = kOk;
    return kValid;
  }
  const auto reason = static_cast<bgpsec::PathReason>(results[0]->reason);
  status = kSyntax;
  if (reason == bgpsec::PathReason::kBadSignature) status = kBadSignature;
  if (reason == bgpsec::PathReason::kKeyNotFound) status = kKeyNotFound;
  return kNotValid;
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
    Octets octets;
    data->status = Prepare(*data, octets);
    if (data->status == kOk)
      by_key[SkiAt(data->ski)].push_back({data, std::move(octets)});
  }
  for (auto& [ski, all] : by_key) SignWith(ski, std::move(all));
  return std::ranges::all_of(routes, [](const SignData* data) {
    return data != nullptr && data->status == kOk;
  });
}

uint32_t Plugin::Prepare(const SignData& data, Octets& octets) const {
  if (data.suite != bgpsec::kSuiteP256) return kUnsupportedSuite;
  if (data.ski == nullptr) return kNoData;
  if (data.message != nullptr) {
    std::optional<Octets> completed = CompleteHashMessage(data);
    if (!completed) return kSyntax;
    octets = *std::move(completed);
  } else {
    if (data.own_segment == nullptr) return kNoData;
    const std::optional<Prefix> prefix = PrefixOf(data.nlri);
    if (!prefix) return kNoPrefix;
    octets = HashedOctets(Path(), bgpsec::PathSegment::At(data.own_segment),
                          ntohl(data.peer_asn), *prefix);
  }
  return keys_.MaySign({OwnSegmentOf(octets).asn, SkiAt(data.ski)})
             ? kOk
             : kKeyNotFound;
}

std::vector<Client::Result> Plugin::SignDigests(
    const Client::Key& key, const std::vector<Unsigned>& routes) {
  std::deque<std::string> digests;
  std::vector<siglane_sign_item> items;
  items.reserve(routes.size());
  for (const Unsigned& route : routes) {
    items.push_back(
        {key.id.c_str(), BytesOf(digests.emplace_back(Sha256(route.octets)))});
  }
  return Ask(items, siglane_context{.key_ski = BytesOf(key.ski)});
}

std::vector<Client::Result> Plugin::SignPaths(
    const Client::Key& key, const std::vector<Unsigned>& routes) {
  std::deque<Octets> paths;
  std::vector<siglane_sign_route_item> items;
  for (const Unsigned& route : routes) {
    const bgpsec::PathSegment own = OwnSegmentOf(route.octets);
    siglane_sign_route_item& item = items.emplace_back() = {
        key.id.c_str(), RouteOf(route.octets, paths.emplace_back()), own.asn,
        bgpsec::Load32(route.octets.data()), own.pcount};
    if (paths.back().empty()) item.flags |= SIGLANE_ORIGINATE;
    if (own.pcount == 0) item.flags |= SIGLANE_ZERO_PCOUNT;
    if (own.in_confederation()) item.flags |= SIGLANE_WITHIN_CONFEDERATION;
  }
  return Ask(items, siglane_context{.key_ski = BytesOf(key.ski)});
}

void Plugin::SignWith(const Ski& ski, std::vector<Unsigned> routes) {
  const auto fail_the_rest = [&routes](uint32_t status) {
    for (const Unsigned& route : routes) route.data->status = status;
  };
  // The key that we know may have gone, changed its id, or been bound.
  for (const bool ask_again : {false, true}) {
    const absl::StatusOr<Client::Key> key = FindKey(ski, ask_again);
    if (absl::IsNotFound(key.status())) break;
    if (absl::IsPermissionDenied(key.status())) RecordAttempt(ski);
    if (!key.ok()) return fail_the_rest(kServerFailed);
    const std::vector<Client::Result> results =
        key->paths_only ? SignPaths(*key, routes) : SignDigests(*key, routes);
    if (results.empty()) return fail_the_rest(kServerFailed);
    bool rebound = false;
    if (results[0]->status == SIGLANE_DENIED && !ask_again) {
      const absl::StatusOr<Client::Key> now = FindKey(ski, true);
      rebound = now.ok() && now->paths_only != key->paths_only;
    }

    std::vector<Unsigned> rest;
    for (size_t i = 0; i < routes.size(); ++i) {
      const siglane_result& result = *results[i];
      SignData& data = *routes[i].data;
      std::optional<ByteView> signature;
      if (key->paths_only) {
        signature = NewSignatureIn(result, ski);
      } else if (result.status == SIGLANE_OK) {
        signature = AsBytes(ViewOf(result.output));
      }
      // The server signs no flag but the confederation's.
      const bool odd_flags =
          key->paths_only && (OwnSegmentOf(routes[i].octets).flags &
                              ~bgpsec::PathSegment::kConfederationFlag) != 0;
      const bool elsewhere = result.status == SIGLANE_NO_SUCH_KEY ||
                             (result.status == SIGLANE_DENIED && rebound);
      if (result.status != SIGLANE_OK && !elsewhere) {
        data.status = kServerFailed;
      } else if (odd_flags || result.verdict == SIGLANE_MALFORMED) {
        data.status = kSyntax;
      } else if (!signature) {
        rest.push_back(routes[i]);
      } else {
        Free(data.signature);
        data.signature = NewSignature(ski, *signature);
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
  const std::shared_ptr<Client> server = Server();
  if (server == nullptr) return;
  const absl::Status status = client::AttemptKey(
      *server, "ski/" + UpperHex(AsChars(ski)), SIGLANE_FOR_SIGNING);
  if (!absl::IsPermissionDenied(status)) Note(status);
}

absl::StatusOr<Client::Key> Plugin::FindKey(const Ski& ski, bool ask_again) {
  std::unique_lock lock(mutex_);
  if (ask_again || !listed_.contains(ski)) {
    lock.unlock();
    const std::shared_ptr<Client> server = Server();
    if (server == nullptr) return absl::UnavailableError("");
    const auto keys = client::ListKeyVersions(*server);
    Note(keys.status());
    if (!keys.ok()) return keys.status();
    lock.lock();
    listed_.clear();
    for (const Client::Key& key : *keys) {
      if (key.ski.size() == sizeof(Ski) && key.curve == SIGLANE_P256 &&
          key.usable && key.purpose != SIGLANE_FOR_AGREEMENT) {
        listed_.emplace(SkiAt(AsBytes(key.ski).data()), key);
      }
    }
  }
  const auto found = listed_.find(ski);
  if (found == listed_.end()) return absl::NotFoundError("");
  return found->second;
}

}  // namespace siglane::srx
