// What `siglane status` shows of a gateway.

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/status/series.h"
#include "cli/status/status_report.h"

namespace siglane::cli::status {
namespace {

// Of a session's series, those whose `label` has that value. All without one.
double OfPeer(const json& page, const char* name, const std::string& peer,
              const char* label = nullptr, const char* value = "") {
  double sum = 0;
  for (const json& series :
       SeriesOf(page, std::string("siglane_gateway_") + name)) {
    if (LabelOf(series, "peer") == peer &&
        (label == nullptr || LabelOf(series, label) == value))
      sum += ValueOf(series);
  }
  return sum;
}

const char* Directions(const json& page, const std::string& peer) {
  const bool in = OfPeer(page, "bgpsec", peer, "direction", "receive") > 0;
  const bool out = OfPeer(page, "bgpsec", peer, "direction", "send") > 0;
  if (in) return out ? "both" : "in";
  return out ? "out" : "no";
}

double Received(const json& page, const std::string& peer,
                const char* verdict) {
  return OfPeer(page, "received_routes", peer, "verdict", verdict);
}

double SentSigned(const json& page, const std::string& peer) {
  return OfPeer(page, "sent_routes", peer, "result", "signed") +
         OfPeer(page, "sent_routes", peer, "result", "originated");
}

double SentUnsigned(const json& page, const std::string& peer) {
  return OfPeer(page, "sent_routes", peer) - SentSigned(page, peer);
}

}  // namespace

std::string DescribeGateway(const json& now) {
  constexpr char kRow[] =
      "%-*s  %-10s  %-5s  %-6s %10s %10s %10s %10s  %12s %13s\n";
  const json& sessions = SeriesOf(now, "siglane_gateway_session_up");
  std::string text =
      absl::StrFormat("%-15s %s, gateway of AS%s\n\n", "Version",
                      Info(now, "siglane_gateway_info", "version"),
                      Info(now, "siglane_gateway_info", "local_as"));
  if (sessions.empty()) return text + "No sessions.\n";
  int width = 4;
  for (const json& session : sessions)
    width = std::max<int>(width, LabelOf(session, "peer").size());
  absl::StrAppendFormat(&text, kRow, width, "PEER", "AS", "STATE", "BGPSEC",
                        "VALID", "NOT VALID", "UNSIGNED", "UNCHECKED",
                        "SENT SIGNED", "SENT UNSIGNED");
  for (const json& session : sessions) {
    const std::string peer = LabelOf(session, "peer");
    const auto received = [&](const char* verdict) {
      return Count(Received(now, peer, verdict));
    };
    absl::StrAppendFormat(&text, kRow, width, peer, LabelOf(session, "peer_as"),
                          ValueOf(session) == 0 ? "down" : "up",
                          Directions(now, peer), received("valid"),
                          received("not_valid"), received("unsigned"),
                          received("unchecked"), Count(SentSigned(now, peer)),
                          Count(SentUnsigned(now, peer)));
  }
  return text;
}

nlohmann::ordered_json GatewayAsJson(const json& now) {
  const auto number = [](const std::string& text) {
    return std::strtoll(text.c_str(), nullptr, 10);
  };
  nlohmann::ordered_json sessions = nlohmann::ordered_json::array();
  for (const json& session : SeriesOf(now, "siglane_gateway_session_up")) {
    const std::string peer = LabelOf(session, "peer");
    nlohmann::ordered_json received;
    for (const char* verdict :
         {"valid", "not_valid", "unsigned", "unchecked"}) {
      received[verdict] = std::llround(Received(now, peer, verdict));
    }
    sessions.push_back(
        {{"peer", peer},
         {"peer_as", number(LabelOf(session, "peer_as"))},
         {"up", ValueOf(session) != 0},
         {"bgpsec", Directions(now, peer)},
         {"received", received},
         {"sent_signed", std::llround(SentSigned(now, peer))},
         {"sent_unsigned", std::llround(SentUnsigned(now, peer))}});
  }
  return {{"version", Info(now, "siglane_gateway_info", "version")},
          {"local_as", number(Info(now, "siglane_gateway_info", "local_as"))},
          {"sessions", sessions}};
}

std::vector<std::string> FindGatewayProblems(const json& now) {
  std::vector<std::string> problems;
  for (const json& use : SeriesOf(now, "siglane_gateway_service_up")) {
    if (ValueOf(use) != 0) continue;
    const std::string name = LabelOf(use, "use");
    problems.push_back(name == "watch"
                           ? "changes of router keys are not being followed"
                           : "the server does not " + name + " routes");
  }
  for (const json& reload :
       SeriesOf(now, "siglane_gateway_last_reload_successful")) {
    if (ValueOf(reload) == 0)
      problems.emplace_back("the last reload was refused");
  }
  for (const json& session : SeriesOf(now, "siglane_gateway_session_up")) {
    if (ValueOf(session) == 0)
      problems.push_back("the session with " + LabelOf(session, "peer") +
                         " is down");
  }
  return problems;
}

}  // namespace siglane::cli::status
