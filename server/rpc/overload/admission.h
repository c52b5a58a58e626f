#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace siglane::server {

// Hashes of who asks for room, and of the connection that they ask over.
struct Claimant {
  size_t caller = 0;
  size_t connection = 0;
};

// A bound on the calls of one kind that are in flight, and on their bytes: in
// all, for one caller, and for one connection.
class alignas(64) Allowance {
 public:
  struct Bound {
    size_t calls = 0;
    size_t bytes = 0;
  };
  struct Bounds {
    Bound all;
    Bound caller;
    size_t connection_bytes = 0;
  };

  // A call's share, given back on destruction. False if it was refused.
  class Ticket {
   public:
    Ticket() = default;
    Ticket(Ticket&& other) noexcept { *this = std::move(other); }
    Ticket& operator=(Ticket&& other) noexcept {
      std::swap(from_, other.from_);
      std::swap(who_, other.who_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~Ticket() {
      if (from_ != nullptr) from_->Add(who_, -(kOneCall + bytes_));
    }

    explicit operator bool() const { return from_ != nullptr; }

    // False, and nothing changes, if there is no room to grow.
    bool Resize(size_t bytes) {
      if (!from_->Add(who_, bytes - bytes_) && bytes > bytes_) {
        from_->Add(who_, bytes_ - bytes);
        from_->refused_ = true;
        return false;
      }
      bytes_ = bytes;
      return true;
    }
    // Whether its connection has no other call of this kind.
    bool alone() const {
      return from_->connections_[who_.connection % kTallies] / kOneCall == 1;
    }
    // Whether others have lately been refused this kind of room.
    bool pressed() const { return from_ != nullptr && from_->pressed(); }

   private:
    friend class Allowance;
    Allowance* from_ = nullptr;
    Claimant who_;
    size_t bytes_ = 0;
  };

  explicit Allowance(const Bounds& bounds) : bounds_(bounds) {}

  Ticket Take(const Claimant& who, size_t bytes) {
    Ticket ticket;
    ticket.from_ = this;
    ticket.who_ = who;
    ticket.bytes_ = bytes;
    if (Add(who, kOneCall + bytes)) return ticket;
    refused_ = true;
    return {};
  }

  // At each kTick, from one thread. A refusal counts for the next four.
  void Tick() {
    pressed_ticks_ = refused_.exchange(false) ? 4 : pressed_ticks_ - pressed();
  }
  bool pressed() const { return pressed_ticks_ > 0; }

  size_t calls() const { return all_ / kOneCall; }
  size_t bytes() const { return all_ % kOneCall; }

 private:
  // A tally has the calls in its high bits and the bytes in its low ones.
  using Tally = std::atomic<uint64_t>;
  static constexpr uint64_t kOneCall = uint64_t{1} << 44;
  // Claimants whose hashes meet have one share between them. That takes no lock
  // and no memory for each of them.
  static constexpr size_t kTallies = 1024;

  static bool Within(uint64_t tally, const Bound& bound) {
    return tally / kOneCall <= bound.calls && tally % kOneCall <= bound.bytes;
  }

  // Adds regardless, modulo 2^64, and says whether every bound still holds.
  bool Add(const Claimant& who, uint64_t change) {
    const uint64_t all = all_ += change;
    const uint64_t caller = callers_[who.caller % kTallies] += change;
    const uint64_t connection = connections_[who.connection % kTallies] +=
        change;
    return Within(all, bounds_.all) && Within(caller, bounds_.caller) &&
           connection % kOneCall <= bounds_.connection_bytes;
  }

  const Bounds bounds_;
  std::atomic<bool> refused_ = false;
  std::atomic<int> pressed_ticks_ = 0;
  alignas(64) Tally all_ = 0;
  alignas(64) std::array<Tally, kTallies> callers_{};
  std::array<Tally, kTallies> connections_{};
};

// Small calls have an allowance of their own, so that a flood of large ones
// cannot shut them out.
class Admission {
 public:
  static constexpr size_t kSmallCallBytes = size_t{16} << 10;
  static constexpr size_t kCalls = 1536;
  static constexpr size_t kCallerCalls = 1024;
  // What a caller leaves to others, and a connection to its caller's others,
  // holds a call of the largest size.
  static constexpr size_t kLargeBytes = size_t{72} << 20;
  static constexpr size_t kCallerBytes = size_t{48} << 20;
  static constexpr size_t kConnectionBytes = size_t{24} << 20;

  // Until its request is whole. The IntakeGuard bounds the bytes of those.
  Allowance::Ticket AdmitArrival(const Claimant& who) {
    return arriving_.Take(who, 0);
  }
  // `bytes` is all that the call will hold: request, work and response.
  Allowance::Ticket AdmitCall(const Claimant& who, size_t bytes) {
    return (bytes <= kSmallCallBytes ? small_ : large_).Take(who, bytes);
  }
  Allowance::Ticket AdmitStream(const Claimant& who) {
    return streams_.Take(who, 0);
  }

  // Says whether calls have lately been refused.
  bool Tick() {
    for (Allowance* kind : {&arriving_, &small_, &large_, &streams_}) {
      kind->Tick();
    }
    return small_.pressed() || large_.pressed();
  }

  size_t calls() const { return small_.calls() + large_.calls(); }
  size_t bytes() const { return small_.bytes() + large_.bytes(); }
  size_t arrivals() const { return arriving_.calls(); }
  size_t streams() const { return streams_.calls(); }

 private:
  static constexpr size_t kAnyBytes = ~size_t{0};
  static constexpr Allowance::Bounds kByNumber = {
      {kCalls, kAnyBytes}, {kCallerCalls, kAnyBytes}, kAnyBytes};

  Allowance arriving_{kByNumber};
  Allowance small_{kByNumber};
  Allowance large_{
      {{kCalls, kLargeBytes}, {kCallerCalls, kCallerBytes}, kConnectionBytes}};
  Allowance streams_{kByNumber};
};

}  // namespace siglane::server
