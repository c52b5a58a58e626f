// The replicas behind a client's addresses: finding them, connecting to them,
// and choosing a healthy one for each call.

#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "client/lib/link.h"
#include "client/lib/lookup.h"
#include "client/lib/settings.h"

namespace siglane::client {

class Fleet {
 public:
  // `tls` may be null. Nothing is opened before Connect.
  Fleet(const Settings& settings, TlsContext* tls, Poller& poller);

  // While there is work: starts the lookups and connections that are due. With
  // `at_once`, a replica that has just failed is not left to rest first.
  void Connect(Time now, bool at_once);
  // While there is work, and after reading: checks the replicas' health, and
  // closes connections that have gone silent.
  void Tend(Time now);
  // When one of those two next has something to do.
  Time NextEvent() const;

  // The next ready link in turn that `accepts` `call`, if any. One that is not
  // healthy, or has just turned that method away, is passed over while another
  // is and has not.
  Link* Pick(const Call& call, Time now,
             absl::FunctionRef<bool(const Link&)> accepts);
  // The calls that have ended since it was last asked.
  void TakeEnded(Time now, std::vector<Call*>& ended);
  bool any_ended() const { return !ended_.empty(); }

  size_t Count(Link::State state) const;
  // A lookup or a connection is under way.
  bool reaching() const;
  // Why no link is ready, where that is known.
  Failure WhyUnreachable() const;
  std::string Names() const;

 private:
  struct Target;

  struct Replica {
    bool Is(Link::State state) const { return link && link->state() == state; }

    Endpoint endpoint;
    // Null once it has left DNS, or its server has said goodbye: it then only
    // finishes its calls.
    const Target* target;
    Call probe{kHealthPath};
    std::unique_ptr<Link> link;

    Failure failure;
    unsigned failures = 0;
    Time connect_at;

    bool serving = true;
    // By method: one without router keys signs as well as any.
    absl::flat_hash_map<const char*, Time> shunned_until;
    Time probed_at;
  };

  struct Target {
    Address address;
    bool named = false;
    std::unique_ptr<Lookup> lookup;
    Time looked_up_at;
    Time lookup_event = Time::max();
    Failure failure;
  };

  Time LookupDue(const Target& target) const;
  void Adopt(Target& target);
  void Open(Replica& replica, Time now);
  void Sweep(Time now);
  Time ProbeDue(const Replica& replica) const;
  Time SilenceEnds(const Replica& replica) const;

  const Settings& settings_;
  TlsContext* const tls_;
  Poller& poller_;
  // Between health checks, and how long one may go unanswered.
  const Clock::duration probe_interval_;
  const Clock::duration patience_;

  std::vector<Call*> ended_;
  std::list<Target> targets_;
  // The one whose turn is next comes first.
  std::list<Replica> replicas_;
};

}  // namespace siglane::client
