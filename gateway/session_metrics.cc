#include "gateway/session_metrics.h"

#include <string>

namespace siglane::gateway {

void ExportSession(const Session& session, const Conversation* conversation,
                   server::Metrics& metrics) {
  using Labels = server::Metrics::Labels;
  const auto add = [&](auto kind, const char* name, const char* help,
                       uint64_t value, Labels labels) {
    labels["peer"] = session.settings.name();
    (metrics.*kind)(
        std::string("siglane_gateway_") + name, help, [value] { return value; },
        labels);
  };
  constexpr auto kGauge = &server::Metrics::AddGauge;
  constexpr auto kCounter = &server::Metrics::AddCounter;
  const bool up = conversation != nullptr;

  add(kGauge, "session_up", "Whether the session is established.", up,
      {{"peer_as", std::to_string(session.settings.rules.peer_as)}});
  const Agreed agreed = up ? conversation->agreed() : Agreed();
  for (const auto& [direction, on] :
       {std::pair("receive", agreed.receives_signed),
        std::pair("send", agreed.sends_signed)}) {
    for (size_t family = 0; family < on.size(); ++family) {
      add(kGauge, "bgpsec", "Whether BGPsec was agreed with the neighbour.",
          on[family],
          {{"direction", direction},
           {"family", family == 0 ? "ipv4" : "ipv6"}});
    }
  }
  for (size_t i = 0; i < std::size(kVerdictNames); ++i) {
    add(kGauge, "received_routes", "The neighbour's routes, by verdict.",
        up ? conversation->inward().count(static_cast<Verdict>(i)) : 0,
        {{"verdict", kVerdictNames[i]}});
  }
  for (size_t i = 0; i < std::size(kSentNames); ++i) {
    add(kGauge, "sent_routes",
        "The routes sent to the neighbour, by how or why not they were signed.",
        up ? conversation->outward().count(static_cast<Sent>(i)) : 0,
        {{"result", kSentNames[i]}});
  }
  add(kGauge, "waiting_routes",
      "Routes that wait for the server, or behind one that does.",
      up ? conversation->inward().waiting() + conversation->outward().waiting()
         : 0,
      {});
  add(kGauge, "routes_limit", "The session's max-routes.",
      session.settings.rules.max_routes, {});
  add(kCounter, "malformed_routes_total",
      "Announcements that were treated as withdrawals.",
      session.malformed_routes, {});
  for (const auto& [reason, count] :
       {std::pair("limit", session.ended_at_limit),
        std::pair("protocol", session.ended_by_fault)}) {
    add(kCounter, "connections_ended_total",
        "Connections that the gateway ended, by reason.", count,
        {{"reason", reason}});
  }
}

}  // namespace siglane::gateway
