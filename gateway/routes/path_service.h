// What routes need of the Siglane server.

#pragma once

#include <siglane/siglane.h>

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "crypto/bytes.h"

namespace siglane::gateway {

class PathService {
 public:
  struct Answer {
    siglane_verdict verdict = SIGLANE_NO_VERDICT;  // So if the call failed.
    ByteView signed_path;
    // The router keys that judged it were not those that are being followed.
    bool stale = false;
  };

  // Answers that come after it has gone are dropped.
  class Caller {
   public:
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;

    virtual void OnAnswer(uint32_t number, const Answer& answer) = 0;

   protected:
    explicit Caller(PathService& service)
        : service_(service), id_(++service.last_id_) {
      service_.callers_[id_] = this;
    }
    ~Caller() { service_.callers_.erase(id_); }

    // For an item, whose answer then comes with `number`.
    uint64_t Tag(uint32_t number) const { return uint64_t{id_} << 32 | number; }

    PathService& service_;

   private:
    const uint32_t id_;
  };

  // Each is false from a failed call until one would succeed again.
  virtual bool validates() const = 0;
  virtual bool signs() const = 0;

  // False, and no answer comes, if the item cannot be sent.
  virtual bool Validate(const siglane_validate_route_item& item,
                        uint64_t tag) = 0;
  virtual bool Sign(const siglane_sign_route_item& item, uint64_t tag) = 0;

 protected:
  ~PathService() = default;

  void Deliver(uint64_t tag, const Answer& answer) {
    const auto found = callers_.find(tag >> 32);
    if (found != callers_.end())
      found->second->OnAnswer(static_cast<uint32_t>(tag), answer);
  }

 private:
  absl::flat_hash_map<uint32_t, Caller*> callers_;
  uint32_t last_id_ = 0;
};

}  // namespace siglane::gateway
