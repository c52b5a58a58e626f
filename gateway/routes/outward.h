// Routes from the router, which reach the neighbour signed where they can.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gateway/messages/as_path.h"
#include "gateway/routes/flow.h"
#include "gateway/routes/inward.h"
#include "gateway/routes/rules.h"

namespace siglane::gateway {

// How a route was sent. All but the first two say why it was unsigned.
enum class Sent : uint8_t {
  kSigned,
  kOriginated,
  kNotAgreed,
  kNoSignatures,
  kNotListed,
  kUnusualPath,
  kTooLong,
  kNoService,
};
inline constexpr const char* kSentNames[] = {
    "signed",     "originated",   "not_agreed", "no_signatures",
    "not_listed", "unusual_path", "too_long",   "no_service"};

class Outward final : public Flow {
 public:
  // `sources` has the inward flow of every connection.
  Outward(const Rules& rules, PathService& service,
          const std::vector<Inward*>& sources)
      : Flow(service), rules_(rules), sources_(sources) {}

  bool TakeUpdate(const Update& update) override;

  // As Inward::Listener::on_route.
  void OnReceived(const Prefix& prefix, std::optional<ByteView> as_path);
  void OnKeyRotated();
  void OnOriginateChanged();

  size_t count(Sent sent) const { return table_.count(sent); }

 private:
  using Table = RouteTable<Sent, std::size(kSentNames)>;

  // An AS_PATH, less the local AS at its front.
  struct SplitPath {
    size_t prepends;
    AsSequence rest;
  };

  struct Plan {
    Sent sent;
    // Of what is to be signed, and 0 if nothing is. Equal stamps mean that the
    // neighbour has nothing to learn.
    uint32_t stamp = 0;
    ByteView received;  // The BGPsec_PATH to extend.
  };

  std::optional<SplitPath> Split(ByteView as_path) const;
  Plan MakePlan(const Prefix& prefix, const Attributes& attributes,
                const std::optional<SplitPath>& path) const;
  void Take(const Routes& routes);
  void Sign(Table::Entry& entry, const Plan& plan, size_t prepends,
            bool revisit);
  void SendUnsigned(Family family, const Attributes& attributes, ByteView nlri,
                    std::string& out) const;

  void Release(const Waiting& route, std::string& out) override;
  // While the server is away, old signatures are better than none.
  bool has_revisits() const override {
    return service_.signs() && table_.any_marked();
  }
  void RevisitOne() override;

  const Rules& rules_;
  const std::vector<Inward*>& sources_;
  Table table_;
  std::string unsigned_nlri_;
};

}  // namespace siglane::gateway
