// The RTR client. The input is what a cache sends, where a PDU of version 255
// stands for a pause or a lost connection. The keys in force are always those
// of the last whole update, however the octets are cut into pieces.

#include <set>

#include "bgpsec/rtr/rtr_client.h"
#include "tests/fuzz/routes.h"

namespace siglane::fuzz {
namespace {

using bgpsec::RtrActions;
using bgpsec::RtrClient;
using bgpsec::U16;
using bgpsec::U32;
using bgpsec::U8;
using bgpsec::rtr::Pdu;
using bgpsec::rtr::Type;

constexpr size_t kMaxKeys = 4;
constexpr uint8_t kEvent = 255;

// A client with its transport, which takes octets in pieces of one size.
class Router {
 public:
  explicit Router(size_t piece_size) : piece_size_(piece_size) {}

  const RtrClient& client() const { return client_; }
  bool connected() const { return connected_; }
  bool resetting() const { return resetting_; }

  void Connect() {
    for (int ticks = 0; !connected_; ++ticks) {
      FUZZ_CHECK(ticks < 3);
      Wait();
    }
  }
  void Wait() {
    now_ = std::max(now_, client_.deadline());
    Carry(client_.Tick(now_));
    FUZZ_CHECK(client_.deadline() > now_);
  }
  void HangUp() { Carry(client_.Disconnected(now_)); }
  void Receive(ByteView bytes) {
    for (size_t at = 0; at < bytes.size() && connected_; at += piece_size_) {
      Carry(client_.Received(bytes.subspan(at, piece_size_), now_));
    }
  }

 private:
  void Carry(const RtrActions& actions) {
    for (ByteView rest = AsBytes(actions.send); !rest.empty();) {
      FUZZ_CHECK(connected_ && rest.size() >= Pdu::kHeaderSize);
      const Pdu pdu{rest};
      FUZZ_CHECK(pdu.version() == 1 && pdu.HasRightLength() &&
                 pdu.length() <= rest.size());
      if (pdu.type() == Type::kErrorReport) FUZZ_CHECK(actions.close);
      resetting_ = pdu.type() == Type::kResetQuery;
      rest.remove_prefix(pdu.length());
    }
    for (const auto& event : actions.events) {
      FUZZ_CHECK(IsSafeToLog(event.text));
    }
    if (actions.close) connected_ = false;
    if (actions.connect) {
      FUZZ_CHECK(!connected_);
      connected_ = true;
      Carry(client_.Connected(now_));
    }
  }

  const size_t piece_size_;
  RtrClient client_{{.max_keys = kMaxKeys}};
  RtrClient::Time now_;
  bool connected_ = false;
  bool resetting_ = false;
};

// The records, each as the body of its PDU.
class Model {
 public:
  // For a PDU that the client has accepted.
  void Follow(const Pdu& pdu, bool resetting) {
    const std::string body(AsChars(pdu.bytes.subspan(Pdu::kHeaderSize)));
    if (pdu.type() == Type::kCacheResponse) {
      coming_ = resetting ? std::set<std::string>() : held_;
    } else if (pdu.type() == Type::kRouterKey) {
      FUZZ_CHECK((pdu.bytes[2] & 1) != 0
                     ? coming_.insert(body).second || resetting
                     : coming_.erase(body) == 1);
      FUZZ_CHECK(coming_.size() <= kMaxKeys);
    } else if (pdu.type() == Type::kEndOfData) {
      held_ = coming_;
    }
  }

  void Check(const RtrClient& client) const {
    if (!client.keys()) return FUZZ_CHECK(!client.live());
    const auto& [keys, skipped] = *client.keys();
    FUZZ_CHECK(keys.size() + skipped.count == held_.size());
    for (const bgpsec::RouterKey& key : keys) {
      FUZZ_CHECK(key.id.ski == key.key.ComputeSki());
      FUZZ_CHECK(held_.contains(Body(key)));
    }
  }

  static std::string Body(const bgpsec::RouterKey& key) {
    return std::string(AsChars(key.id.ski)) + U32(key.id.asn) +
           std::string(AsChars(key.key.Spki()));
  }

 private:
  std::set<std::string> held_;
  std::set<std::string> coming_;
};

}  // namespace

void Run(std::string_view input) {
  Router whole(input.size());
  Router pieces(1 + input.size() % 13);
  Model model;
  for (ByteView rest = AsBytes(input); rest.size() >= Pdu::kHeaderSize;) {
    const bool event = rest[0] == kEvent;
    const size_t size =
        std::max<size_t>(event ? 0 : Pdu{rest}.length(), Pdu::kHeaderSize);
    const Pdu pdu{rest.subspan(0, size)};
    rest.remove_prefix(pdu.bytes.size());

    for (Router* router : {&whole, &pieces}) {
      router->Connect();
      const bool resetting = router->resetting();
      if (!event) {
        router->Receive(pdu.bytes);
      } else if (pdu.bytes[1] % 2 == 0) {
        router->Wait();
      } else {
        router->HangUp();
      }
      if (router == &whole && !event && whole.connected() &&
          pdu.bytes.size() == size) {
        model.Follow(pdu, resetting);
      }
      model.Check(router->client());
    }
    const RtrClient& a = whole.client();
    const RtrClient& b = pieces.client();
    FUZZ_CHECK(whole.connected() == pieces.connected());
    FUZZ_CHECK(!a.keys() == !b.keys() && a.live() == b.live());
    FUZZ_CHECK(a.deadline() == b.deadline() && a.timers() == b.timers());
    FUZZ_CHECK(a.timers().refresh < a.timers().expire);
  }
}

std::vector<std::string> Seeds() {
  const auto pdu = [](uint8_t type, uint16_t field, const std::string& body) {
    return U8(1) + U8(type) + U16(field) + U32(8 + body.size()) + body;
  };
  const auto key = [&](bool announce, uint32_t asn) {
    return pdu(9, announce ? 0x100 : 0, Model::Body(FixedRouterKey(asn)));
  };
  const auto update = [&](uint32_t serial, const std::string& records) {
    return pdu(3, 7, "") + records +
           pdu(7, 7, U32(serial) + U32(590) + U32(20) + U32(600));
  };
  const std::string wait = U8(kEvent) + std::string(7, 0);
  const std::string hang_up = U8(kEvent) + std::string(7, 1);
  const std::string start =
      update(1, key(true, 1) + pdu(4, 0, std::string(12, 0)) + key(true, 2));
  return {start + pdu(0, 7, U32(2)) + update(2, key(false, 1) + key(true, 3)),
          start + wait + pdu(8, 0, "") + update(2, key(true, 3)),
          start + hang_up + update(2, key(false, 2) + key(true, 2)),
          start + wait + pdu(3, 7, "") + wait + wait + start,
          pdu(10, 2, U32(0) + U32(4) + "text") + wait + start};
}

}  // namespace siglane::fuzz
