// The Siglane server, through the client library: its answers, whether it is
// there, and the changes of its keys.

#pragma once

#include <siglane/client.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "gateway/routes/inward.h"
#include "gateway/routes/path_service.h"
#include "gateway/routes/rules.h"

namespace siglane::gateway {

class RemoteService final : public PathService {
 public:
  struct Listener {
    std::function<void(const RouterKeyIds&)> on_keys_changed;  // None for any.
    std::function<void()> on_validation_resumed;
    std::function<void()> on_key_rotated;
  };

  // `rules` outlives it, and may change.
  RemoteService(Client client, const GatewayRules& rules, Listener listener);

  // Readable when Collect has work to do.
  int descriptor() { return client_.fd(); }
  // Sends what was submitted, and delivers what has come. False if nothing had.
  bool Collect();
  // About once a second.
  void Tick();

  bool validates() const override { return validation_.works; }
  bool signs() const override { return signing_.works; }
  bool watches() const { return watch_.works; }
  bool Validate(const siglane_validate_route_item& item, uint64_t tag) override;
  bool Sign(const siglane_sign_route_item& item, uint64_t tag) override;

 private:
  // The tags of our own items. Those of routes are larger.
  enum OwnTag : uint64_t {
    kWatch,
    kListKeys,
    kTryValidation,
    kTrySigning,
    kOwnTags
  };

  // Something that the server is asked for.
  struct Use {
    // Whether to ask now. It is then not due again before its answer.
    bool Due(bool wanted);
    // Notes an answer. True if that has made it work again.
    bool Note(siglane_status status, const char* error);

    const char* name;
    bool works = true;
    bool asking = false;
    int resting_ticks = 0;
    std::string last_error;
  };

  void OnOwnResult(uint64_t tag, const siglane_result& result);
  void OnRouteResult(uint64_t tag, const siglane_result& result);
  void OnWatch(const siglane_result& result);
  void OnListing(const siglane_result& result);
  void NoteOwnKey(std::string_view ski);
  void Ask(OwnTag tag, Use& use);

  Client client_;
  const GatewayRules& rules_;
  const Listener listener_;
  Use validation_ = {"validating"};
  Use signing_ = {"signing"};
  Use watch_ = {"following the router keys"};
  bool listing_ = false;
  bool in_doubt_ = true;  // Whether validation and signing still work.

  // Of the router keys, as the watch last named them.
  std::optional<uint64_t> key_set_id_;
  bool watch_open_ = false;
  // Another set has judged a route while the watch was closed.
  bool judged_unwatched_ = false;

  std::string own_ski_;  // Of the key that routes are signed with.
  bool other_key_seen_ = false;
  std::string listed_ski_;
  int listings_alike_ = 0;
};

}  // namespace siglane::gateway
