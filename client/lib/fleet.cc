#include "client/lib/fleet.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/escape.h"

namespace siglane::client {
namespace {

using std::chrono::seconds;
using State = Link::State;

constexpr seconds kMaxConnectTime(20);
// For a replica that has turned a call away.
constexpr seconds kShunTime(1);
// Between lookups, while an address fails.
constexpr seconds kLeastLookupInterval(1);

}  // namespace

Fleet::Fleet(const Settings& settings, TlsContext* tls, Poller& poller)
    : settings_(settings),
      tls_(tls),
      poller_(poller),
      probe_interval_(std::clamp<Clock::duration>(
          settings.timeout / 8, std::chrono::milliseconds(50), seconds(1))),
      patience_(4 * probe_interval_) {
  for (const Address& address : settings.servers) {
    const std::optional<Endpoint> endpoint = LiteralEndpoint(address);
    targets_.push_back({.address = address, .named = !endpoint});
    if (endpoint) replicas_.emplace_back(*endpoint, &targets_.back());
  }
}

Time Fleet::LookupDue(const Target& target) const {
  if (!target.named || target.lookup) return Time::max();
  if (target.looked_up_at == Time()) return {};
  const bool troubled =
      target.failure || std::ranges::any_of(replicas_, [&](const auto& one) {
        return one.target == &target && one.failure;
      });
  Clock::duration interval = settings_.lookup_interval;
  if (troubled) {
    interval = std::min<Clock::duration>(interval, kLeastLookupInterval);
  }
  return target.looked_up_at + interval;
}

// A lookup that fails leaves the addresses as they were.
void Fleet::Adopt(Target& target) {
  const std::unique_ptr<Lookup> lookup = std::move(target.lookup);
  const std::vector<Endpoint>& found = lookup->endpoints();
  target.lookup_event = Time::max();
  target.failure = found.empty() ? lookup->failure() : Failure();
  if (found.empty()) return;
  for (Replica& replica : replicas_) {
    if (replica.target == &target &&
        std::ranges::none_of(found, [&](const Endpoint& endpoint) {
          return endpoint.SameSocket(replica.endpoint);
        })) {
      replica.target = nullptr;
    }
  }
  for (const Endpoint& endpoint : found) {
    if (std::ranges::none_of(replicas_, [&](const Replica& replica) {
          return replica.target == &target &&
                 endpoint.SameSocket(replica.endpoint);
        })) {
      replicas_.emplace_back(endpoint, &target);
    }
  }
}

void Fleet::Open(Replica& replica, Time now) {
  replica.connect_at = now + Backoff(replica.failures++);
  replica.serving = true;
  replica.probed_at = now;
  if (settings_.default_server) {
    const absl::Status folder = CheckDefaultFolder();
    if (absl::IsNotFound(folder)) {
      replica.failure = {SIGLANE_UNAVAILABLE,
                         "no server at " + replica.endpoint.name};
    } else if (!folder.ok()) {
      replica.failure = {SIGLANE_DENIED,
                         EscapeControls(std::string(folder.message()))};
    }
    if (!folder.ok()) return;
  }
  replica.link =
      std::make_unique<Link>(replica.endpoint, tls_, poller_, ended_, now);
}

// Only with `ended_` empty, since it may hold a replica's probe.
void Fleet::Sweep(Time now) {
  for (Replica& replica : replicas_) {
    if (replica.Is(State::kReady)) replica.failure = {};
    if (replica.link && replica.link->ever_answered() && replica.failures > 0) {
      replica.failures = 0;
      replica.connect_at = now;
    }
    if (replica.Is(State::kClosed)) {
      replica.failure = replica.link->failure();
      replica.link.reset();
    } else if (replica.Is(State::kDraining) && replica.target != nullptr) {
      Replica& successor = replicas_.emplace_back(
          replica.endpoint, std::exchange(replica.target, nullptr));
      successor.failures = replica.failures;
      successor.connect_at = replica.connect_at;
    }
  }
  replicas_.remove_if([](const Replica& replica) {
    return replica.target == nullptr &&
           (!replica.link || replica.link->calls().empty());
  });
}

void Fleet::Connect(Time now, bool at_once) {
  for (Target& target : targets_) {
    if (now >= LookupDue(target)) {
      target.looked_up_at = now;
      target.lookup = std::make_unique<Lookup>(target.address,
                                               settings_.name_servers, poller_);
      target.lookup_event = target.lookup->Tend(now);
    }
    if (target.lookup && target.lookup->done()) Adopt(target);
  }
  for (Replica& replica : replicas_) {
    if (!replica.link && replica.target != nullptr &&
        (at_once || now >= replica.connect_at)) {
      Open(replica, now);
    }
  }
  if (ended_.empty()) Sweep(now);
}

// With one replica there is no choice to inform, and a check only tells a slow
// server from a silent one.
Time Fleet::ProbeDue(const Replica& replica) const {
  if (!replica.Is(State::kReady) || replica.probe.link != nullptr) {
    return Time::max();
  }
  const Link& link = *replica.link;
  if (replicas_.size() > 1) return replica.probed_at + probe_interval_;
  return link.calls().empty() ? Time::max()
                              : link.quiet_since() + probe_interval_;
}

Time Fleet::SilenceEnds(const Replica& replica) const {
  if (replica.Is(State::kConnecting)) {
    return replica.probed_at + kMaxConnectTime;
  }
  // A draining link can take no probe, and has until its calls' deadlines.
  if (replica.probe.link == nullptr) return Time::max();
  return std::max(replica.link->quiet_since(), replica.probed_at) + patience_;
}

void Fleet::Tend(Time now) {
  for (Target& target : targets_) {
    if (target.lookup) target.lookup_event = target.lookup->Tend(now);
  }
  for (Replica& replica : replicas_) {
    if (now >= SilenceEnds(replica)) {
      replica.link->Close(NoAnswerInTime(replica.endpoint.name));
    } else if (now >= ProbeDue(replica)) {
      replica.probed_at = now;
      replica.link->Start(replica.probe, now);
    }
  }
}

Time Fleet::NextEvent() const {
  Time next = Time::max();
  for (const Target& target : targets_) {
    next = std::min({next, target.lookup_event, LookupDue(target)});
  }
  for (const Replica& replica : replicas_) {
    next = std::min({next, ProbeDue(replica), SilenceEnds(replica)});
    if (!replica.link && replica.target != nullptr) {
      next = std::min(next, replica.connect_at);
    }
  }
  return next;
}

Link* Fleet::Pick(const Call& call, Time now,
                  absl::FunctionRef<bool(const Link&)> accepts) {
  const auto ready = [](const Replica& replica) {
    return replica.target != nullptr && replica.Is(State::kReady);
  };
  const auto healthy = [&](const Replica& replica) {
    const auto shunned = replica.shunned_until.find(call.path);
    return ready(replica) && replica.serving &&
           (shunned == replica.shunned_until.end() || now >= shunned->second);
  };
  const bool choosy = std::ranges::any_of(replicas_, healthy);
  const auto chosen = std::ranges::find_if(replicas_, [&](const auto& one) {
    return (choosy ? healthy(one) : ready(one)) && accepts(*one.link);
  });
  if (chosen == replicas_.end()) return nullptr;
  replicas_.splice(replicas_.end(), replicas_, chosen);
  return chosen->link.get();
}

void Fleet::TakeEnded(Time now, std::vector<Call*>& ended) {
  ended.clear();
  for (Call* call : ended_) {
    const bool turned_away = call->failure.status == SIGLANE_UNAVAILABLE;
    bool probe = false;
    for (Replica& replica : replicas_) {
      if (call == &replica.probe) {
        probe = true;
        // A proxy may not pass health checks on, which says nothing.
        replica.serving =
            call->failure ? !turned_away : SaysServing(call->response());
      } else if (turned_away && call->server == replica.endpoint.name) {
        replica.shunned_until[call->path] = now + kShunTime;
      }
    }
    if (!probe) ended.push_back(call);
  }
  ended_.clear();
  Sweep(now);
}

size_t Fleet::Count(State state) const {
  return std::ranges::count_if(replicas_, [state](const Replica& replica) {
    return replica.target != nullptr && replica.Is(state);
  });
}

bool Fleet::reaching() const {
  return Count(State::kConnecting) > 0 ||
         std::ranges::any_of(targets_, [](const Target& target) {
           return target.lookup != nullptr;
         });
}

Failure Fleet::WhyUnreachable() const {
  constexpr size_t kMostNamed = 3;
  Failure all;
  std::set<std::string> messages;
  const auto add = [&](const Failure& failure) {
    if (!failure) return;
    all.status = failure.status;
    if (messages.size() < kMostNamed) messages.insert(failure.message);
  };
  for (const Target& target : targets_) add(target.failure);
  for (const Replica& replica : replicas_) add(replica.failure);
  all.message = absl::StrJoin(messages, "; ");
  return all;
}

std::string Fleet::Names() const {
  return absl::StrJoin(targets_, ",", [](std::string* out, const auto& target) {
    *out += EscapeControls(target.address.ToString());
  });
}

}  // namespace siglane::client
