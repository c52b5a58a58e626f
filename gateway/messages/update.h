// UPDATE, taken apart as far as the gateway must change it, and put together.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "bgpsec/path/prefix.h"
#include "crypto/bytes.h"

namespace siglane::gateway {

// The large community LOCAL-AS:8205:N carries a verdict.
inline constexpr uint32_t kVerdictFunction = 8205;
inline constexpr size_t kCommunitySize = 12;

struct Family {
  // Routes of other families pass unread.
  bool tracked() const {
    return (afi == bgpsec::kAfiIpv4 || afi == bgpsec::kAfiIpv6) &&
           safi == bgpsec::kSafiUnicast;
  }
  size_t index() const { return afi - 1; }  // If it is tracked.

  uint16_t afi = bgpsec::kAfiIpv4;
  uint8_t safi = bgpsec::kSafiUnicast;
};

// What routes are announced with.
struct Attributes {
  ByteView next_hop;
  ByteView path;  // The value of the AS_PATH, or of the BGPsec_PATH.
  // The large communities that are not verdicts, after their attribute's flags.
  // Empty if there are none.
  ByteView communities;
  ByteView others;  // Whole attributes.
};

struct Routes {
  // Calls visit(prefix) for each. The family is tracked.
  void ForEach(const auto& visit) const {
    for (ByteView rest = nlri; !rest.empty();) {
      const size_t size = 1 + (rest[0] + 7) / 8;
      visit(bgpsec::Prefix::FromNlri(family.afi, family.safi, rest.first(size))
                .value());
      rest.remove_prefix(size);
    }
  }

  Family family;
  ByteView nlri;
  Attributes attributes;  // If they are announced.
};

// Reused from message to message. Its views point into the message and itself.
class Update {
 public:
  // False if its routes cannot all be found, which must end the session.
  bool Parse(ByteView body, uint32_t local_as);

  // Each has those of the message's own field, then the multiprotocol ones.
  std::array<Routes, 2> withdrawn;
  std::array<Routes, 2> announced;
  // The announcements have a BGPsec_PATH, one prefix, and no AS_PATH.
  bool is_signed = false;
  // If set, why the announcements count as withdrawals (RFC 7606).
  const char* fault = nullptr;
  // It announces no tracked route, and has nothing that must be taken out.
  bool passes_unchanged = false;

 private:
  struct Found;

  bool ReadAttributes(ByteView bytes, uint32_t local_as, Found& found);
  void ReadCommunities(uint8_t flags, ByteView value, uint32_t local_as);
  void CheckPath(const Found& found);

  std::string communities_;
  std::string others_;
};

struct Announcement {
  // Of the message that has `nlri_size` octets of prefixes.
  size_t MessageSize(size_t nlri_size) const;

  Family family;
  Attributes attributes;
  bool is_signed = false;
  ByteView verdict;  // A large community to add, if any.
};

// These append as many messages of at most `limit` octets as the routes need.
// Announcing gives false, and appends nothing, if a route may fit none.
bool Announce(const Announcement& announcement, ByteView nlri, size_t limit,
              std::string& out);
void Withdraw(Family family, ByteView nlri, std::string& out);

}  // namespace siglane::gateway
