#include "gateway/remote_service.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/escape.h"
#include "bgpsec/path/attribute.h"
#include "client/unexported.h"
#include "server/monitoring/log.h"

namespace siglane::gateway {
namespace {

// A refusal will not pass by itself, and leaves a line in the audit log.
constexpr int kTicksAfterRefusal = 5;
// Replicas take turns, and get a new key one after another.
constexpr int kListingsToBelieve = 3;
// Set in the tag of a route that is signed, where callers leave it clear.
constexpr uint64_t kSigningBit = uint64_t{1} << 63;

// With no path, it is neither judged nor signed, but the call's checks are
// made.
constexpr uint8_t kDefaultRoute[] = {0};
constexpr siglane_route kTrialRoute = {
    bgpsec::kAfiIpv4, bgpsec::kSafiUnicast, {kDefaultRoute, 1}};

void* AsPointer(uint64_t tag) { return std::bit_cast<void*>(tag); }

}  // namespace

bool RemoteService::Use::Due(bool wanted) {
  if (resting_ticks > 0) --resting_ticks;
  return wanted && resting_ticks == 0 && !std::exchange(asking, true);
}

bool RemoteService::Use::Note(siglane_status status, const char* error) {
  const bool worked = std::exchange(works, status == SIGLANE_OK);
  if (works) {
    if (worked) return false;
    server::LogInfo(name, " works again");
    return true;
  }
  const bool away =
      status == SIGLANE_UNAVAILABLE || status == SIGLANE_TIMED_OUT;
  if (!away) resting_ticks = kTicksAfterRefusal;
  if (worked || (!away && last_error != error))
    server::LogWarning(name, " has failed: ", error);
  last_error = error;
  return false;
}

RemoteService::RemoteService(Client client, const GatewayRules& rules,
                             Listener listener)
    : client_(std::move(client)),
      rules_(rules),
      listener_(std::move(listener)) {
  client::HoldUntilNext(client_);
}

bool RemoteService::Validate(const siglane_validate_route_item& item,
                             uint64_t tag) {
  const siglane_status status = client_.Submit(item, AsPointer(tag));
  if (status != SIGLANE_OK) validation_.Note(status, siglane_last_error());
  return status == SIGLANE_OK;
}

bool RemoteService::Sign(const siglane_sign_route_item& item, uint64_t tag) {
  const siglane_status status =
      client_.Submit(item, AsPointer(tag | kSigningBit));
  if (status != SIGLANE_OK) signing_.Note(status, siglane_last_error());
  return status == SIGLANE_OK;
}

void RemoteService::Ask(OwnTag tag, Use& use) {
  siglane_status status = SIGLANE_OK;
  if (tag == kWatch) {
    status = client_.SubmitWatchRouterKeys(AsPointer(tag));
  } else if (tag == kTryValidation) {
    status = client_.Submit(
        siglane_validate_route_item{.route = kTrialRoute,
                                    .local_as = rules_.local_as,
                                    .flags = SIGLANE_INTERNAL_PEER},
        AsPointer(tag));
  } else {
    status = client_.Submit(
        siglane_sign_route_item{rules_.key.c_str(), kTrialRoute,
                                rules_.local_as, rules_.local_as},
        AsPointer(tag));
  }
  use.asking = status == SIGLANE_OK;
}

void RemoteService::Tick() {
  const bool in_doubt = std::exchange(in_doubt_, false);
  if (watch_.Due(true)) Ask(kWatch, watch_);
  if (validation_.Due(in_doubt || !validation_.works))
    Ask(kTryValidation, validation_);
  if (rules_.key.empty()) return;
  if (signing_.Due(in_doubt || !signing_.works)) Ask(kTrySigning, signing_);
  // A caller that is refused would be refused the list too.
  if (!listing_ && signing_.works) {
    listing_ =
        client::SubmitListKeys(client_, AsPointer(kListKeys)) == SIGLANE_OK;
  }
}

bool RemoteService::Collect() {
  bool any = false;
  while (const siglane_result* result = client_.Next()) {
    const auto tag = std::bit_cast<uint64_t>(result->tag);
    tag < kOwnTags ? OnOwnResult(tag, *result) : OnRouteResult(tag, *result);
    any = true;
  }
  return any;
}

void RemoteService::OnOwnResult(uint64_t tag, const siglane_result& result) {
  if (tag == kWatch) return OnWatch(result);
  if (tag == kListKeys) return OnListing(result);
  Use& use = tag == kTrySigning ? signing_ : validation_;
  use.asking = false;
  if (use.Note(result.status, result.error) && tag == kTryValidation)
    listener_.on_validation_resumed();
}

void RemoteService::OnRouteResult(uint64_t tag, const siglane_result& result) {
  const bool signing = (tag & kSigningBit) != 0;
  Answer answer = {result.verdict, AsBytes(ViewOf(result.output))};
  if (result.status != SIGLANE_OK) {
    (signing ? signing_ : validation_).Note(result.status, result.error);
  } else if (signing && result.verdict == SIGLANE_SIGNED) {
    bgpsec::Path path;
    if (bgpsec::Path::Parse(answer.signed_path, path) ==
            bgpsec::PathFault::kNone &&
        path.supported()) {
      NoteOwnKey(AsChars(path.newest_signature().bytes().first(sizeof(Ski))));
    } else {
      answer = {};
      signing_.Note(SIGLANE_BAD_RESPONSE,
                    "the server's answer is not a signed path");
    }
  } else if (!signing && result.key_set_id != key_set_id_) {
    (watch_open_ ? answer.stale : judged_unwatched_) = true;
  }
  Deliver(tag & ~kSigningBit, answer);
}

void RemoteService::OnWatch(const siglane_result& result) {
  watch_.asking = false;
  watch_.Note(result.status, result.error);
  watch_open_ = watch_.works;
  if (!watch_open_) {
    in_doubt_ = true;
    return;
  }
  RouterKeyIds ids;
  for (const siglane_router_key_id& id :
       absl::Span(static_cast<const siglane_router_key_id*>(result.output.data),
                  result.output.size / sizeof(siglane_router_key_id))) {
    ids.insert({id.asn, std::to_array(id.ski)});
  }
  // A server that comes back with the same keys has changed no verdict.
  const bool changed =
      std::exchange(key_set_id_, result.key_set_id) != result.key_set_id;
  if (std::exchange(judged_unwatched_, false) || changed)
    listener_.on_keys_changed(ids);
  Ask(kWatch, watch_);
}

void RemoteService::NoteOwnKey(std::string_view ski) {
  if (own_ski_.empty()) own_ski_ = ski;
  other_key_seen_ |= own_ski_ != ski;
}

void RemoteService::OnListing(const siglane_result& result) {
  listing_ = false;
  const std::vector<Client::Key> keys =
      client::KeysIn(result).value_or(std::vector<Client::Key>());
  const auto key = std::ranges::find(keys, rules_.key, &Client::Key::id);
  if (key == keys.end()) {
    in_doubt_ = true;
    return;
  }
  NoteOwnKey(key->ski);
  const bool alike = std::exchange(listed_ski_, key->ski) == key->ski;
  listings_alike_ =
      alike ? std::min(listings_alike_ + 1, kListingsToBelieve) : 1;
  if (listings_alike_ < kListingsToBelieve ||
      !std::exchange(other_key_seen_, false))
    return;
  own_ski_ = key->ski;
  server::LogInfo("signing all routes again, with the key whose SKI is ",
                  UpperHex(own_ski_));
  listener_.on_key_rotated();
}

}  // namespace siglane::gateway
