// Routes from the neighbour, which reach the router with a verdict.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "bgpsec/path/attribute.h"
#include "bgpsec/router_keys/router_keys.h"
#include "gateway/messages/as_path.h"
#include "gateway/routes/flow.h"
#include "gateway/routes/rules.h"

namespace siglane::gateway {

// By their numbers in the community.
enum class Verdict : uint8_t { kUnchecked, kValid, kNotValid, kUnsigned };
inline constexpr const char* kVerdictNames[] = {"unchecked", "valid",
                                                "not_valid", "unsigned"};

using RouterKeyIds = absl::flat_hash_set<bgpsec::RouterKeyId>;

class Inward final : public Flow {
 public:
  struct Listener {
    // A signed route has gone to the router; or, with its AS_PATH given, an
    // unsigned one has replaced a signed one.
    std::function<void(const Prefix&, std::optional<ByteView> as_path)>
        on_route;
    std::function<void(const Prefix&, std::string_view cause)> on_malformed;
  };

  struct SignedRoute {
    ByteView value;  // Of the BGPsec_PATH.
    bgpsec::Path path;
    Verdict verdict;
  };

  Inward(const Rules& rules, PathService& service, Listener listener)
      : Flow(service), rules_(rules), listener_(std::move(listener)) {}

  bool TakeUpdate(const Update& update) override;

  // The route that came with signatures for this prefix and path, if any.
  std::optional<SignedRoute> Find(const Prefix& prefix,
                                  absl::Span<const uint32_t> asns);

  // With no ids, any key may have changed.
  void OnKeysChanged(const RouterKeyIds& ids);
  void OnValidationResumed();
  void Tick() { resting_ = false; }

  size_t count(Verdict verdict) const { return table_.count(verdict); }

 private:
  void TakeSigned(const Prefix& prefix, Attributes attributes);
  void TakeUnsigned(const Routes& routes);
  void Refuse(const Routes& routes, std::string_view cause);
  void Check(const Prefix& prefix, const SharedAttributes& attributes,
             bool revisit);
  // Of the route as the router gets it. Both views last until the next call.
  Announcement ForRouter(Family family, const Attributes& attributes,
                         Verdict verdict);
  ByteView AsPathOf(const bgpsec::Path& path);

  void Prefetch(const Prefix& prefix) const override {
    table_.Prefetch(prefix);
  }
  void Release(const Waiting& route, std::string& out) override;
  bool has_revisits() const override {
    return !resting_ && table_.any_marked();
  }
  void RevisitOne() override;

  const Rules& rules_;
  const Listener listener_;
  // A state is what the router was last told. Only signed routes have
  // attributes.
  RouteTable<Verdict, std::size(kVerdictNames)> table_;
  // Asking again at once would only get another stale verdict.
  bool resting_ = false;
  std::string as_path_;
  uint8_t community_[kCommunitySize] = {};
};

}  // namespace siglane::gateway
