#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace siglane::server {

// A bound on the calls of one kind that are in flight, and on their bytes.
class alignas(64) Allowance {
 public:
  // A call's share, given back on destruction. False if it was refused.
  class Ticket {
   public:
    Ticket() = default;
    Ticket(Ticket&& other) noexcept { *this = std::move(other); }
    Ticket& operator=(Ticket&& other) noexcept {
      std::swap(from_, other.from_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~Ticket() {
      if (from_ == nullptr) return;
      from_->bytes_ -= bytes_;
      --from_->calls_;
    }

    explicit operator bool() const { return from_ != nullptr; }

   private:
    friend class Allowance;
    Allowance* from_ = nullptr;
    size_t bytes_ = 0;
  };

  Allowance(size_t max_calls, size_t max_bytes)
      : max_calls_(max_calls), max_bytes_(max_bytes) {}

  Ticket Take(size_t bytes) {
    Ticket ticket;
    ticket.from_ = this;
    ticket.bytes_ = bytes;
    const size_t all_calls = ++calls_;
    const size_t all_bytes = bytes_ += bytes;
    if (all_calls > max_calls_ || all_bytes > max_bytes_) return {};
    return ticket;
  }

  size_t calls() const { return calls_; }
  size_t bytes() const { return bytes_; }

 private:
  const size_t max_calls_;
  const size_t max_bytes_;
  std::atomic<size_t> calls_ = 0;
  std::atomic<size_t> bytes_ = 0;
};

// Small calls have an allowance of their own, so that a flood of large ones
// cannot shut them out.
class Admission {
 public:
  static constexpr size_t kSmallCallBytes = size_t{16} << 10;
  static constexpr size_t kMaxSmallCalls = 1024;
  static constexpr size_t kMaxLargeCalls = 1024;
  static constexpr size_t kMaxLargeBytes = size_t{64} << 20;
  static constexpr size_t kMaxStreams = 1024;

  // `bytes` is all that the call will hold: request, work and response.
  Allowance::Ticket AdmitCall(size_t bytes) {
    return (bytes <= kSmallCallBytes ? small_ : large_).Take(bytes);
  }
  Allowance::Ticket AdmitStream() { return streams_.Take(0); }

  size_t calls() const { return small_.calls() + large_.calls(); }
  size_t bytes() const { return small_.bytes() + large_.bytes(); }

 private:
  Allowance small_{kMaxSmallCalls, kMaxSmallCalls* kSmallCallBytes};
  Allowance large_{kMaxLargeCalls, kMaxLargeBytes};
  Allowance streams_{kMaxStreams, 0};
};

}  // namespace siglane::server
