#include "server/rpc/call.h"

#include <grpc/grpc.h>
#include <grpc/slice.h>
#include <grpcpp/support/byte_buffer.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "crypto/secret/secret_memory.h"
#include "proto/limits.h"
#include "server/rpc/overload/intervals.h"

namespace siglane::server {
namespace {

absl::Status Overloaded() {
  return absl::UnavailableError(
      "the server has too many calls in flight; retry after a pause");
}

absl::Status ShuttingDown() {
  return absl::UnavailableError("the server is shutting down");
}

// A stream's own room is that of a small call.
static_assert(kMaxStreamRequestBytes <= Admission::kSmallCallBytes);

absl::Status TooLongForStream() {
  return Invalid("a stream's request holds at most ", kMaxStreamRequestBytes,
                 " bytes");
}

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message())};
}

grpc_slice SliceWipedWhenFreed(size_t size) {
  return grpc_slice_new_with_len(new char[size], size,
                                 [](void* bytes, size_t length) {
                                   Wipe(bytes, length);
                                   delete[] static_cast<char*>(bytes);
                                 });
}

grpc::ByteBuffer Join(absl::Span<const std::string_view> parts, bool secret) {
  size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  grpc_slice bytes =
      secret ? SliceWipedWhenFreed(size) : grpc_slice_malloc(size);
  auto* next = reinterpret_cast<char*>(GRPC_SLICE_START_PTR(bytes));
  for (const std::string_view part : parts) {
    next += part.copy(next, part.size());
  }
  if (secret) WipeStackTo(1024);  // For the registers that the copy used.
  const grpc::Slice slice(bytes, grpc::Slice::STEAL_REF);
  return {&slice, 1};
}

grpc::ByteBuffer Borrow(const SharedMessage& message) {
  const grpc::Slice slice(
      const_cast<char*>(message->data()), message->size(),
      [](void* owner) { delete static_cast<SharedMessage*>(owner); },
      new SharedMessage(message));
  return {&slice, 1};
}

// What gRPC fills in and reports to, before the call's method is known.
struct Arrival {
  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
  Event accepted;
  Event over;
};

// Owns itself. Its events all run on its worker, and it is deleted once gRPC
// has reported both that its status has left and that it is over.
class Call : public OpenCall {
 public:
  // `route` is null for a method that the server lacks.
  Call(std::unique_ptr<Arrival> arrival, const Route* route, Worker& worker)
      : arrival_(std::move(arrival)), route_(route), worker_(worker) {}
  virtual ~Call() { worker_.RemoveCall(); }

  void Begin() {
    arrival_->over = [this](bool) { OnOver(); };
    worker_.Track(*this);
    if (route_ == nullptr) return Finish(absl::UnimplementedError(""));
    peer_ = worker_.peers().Find(context_);
    if (!peer_) return Finish(absl::UnavailableError("the caller is unknown"));
    ticket_ = admission().AdmitArrival(peer_->claimant);
    if (!ticket_) return Finish(Overloaded());
    AskForRequest();
  }

 protected:
  // What the server is waiting for the client to do.
  enum class Awaiting { kNothing, kSending, kReading };

  virtual void OnRequest() {}
  // The client has ended its side, or left, or gRPC has refused the request.
  virtual void OnNoRequest() {
    Finish(Expired() ? WhyCallerLeft()
                     : absl::CancelledError("no whole request arrived"));
  }
  virtual void OnCallerGone() {}

  void Await(Awaiting what) {
    waited_ticks_.store(0, std::memory_order_relaxed);
    awaiting_.store(what, std::memory_order_release);
  }

  void AskForRequest() {
    Await(Awaiting::kSending);
    stream_.Read(&received_, &read_);
  }

  // In one piece, and valid until DropRequest.
  absl::StatusOr<std::string_view> TakeRequest() {
    const bool read = received_.TrySingleSlice(&request_).ok() ||
                      received_.DumpToSingleSlice(&request_).ok();
    received_.Clear();
    if (!read) return absl::InternalError("the request cannot be read");
    return std::string_view(reinterpret_cast<const char*>(request_.begin()),
                            request_.size());
  }
  void DropRequest() {
    received_.Clear();
    request_ = {};
  }

  // On another worker, the call may be deleted as soon as this has begun.
  void Finish(const absl::Status& status,
              const grpc::ByteBuffer* response = nullptr) {
    const auto code = cut_off_ ? absl::StatusCode::kUnavailable : status.code();
    if (route_ != nullptr && !between_requests_)
      route_->metrics.RecordCall(code);
    Await(Awaiting::kReading);
    if (response != nullptr) {
      stream_.WriteAndFinish(*response, {}, ToGrpc(status), &finished_);
    } else {
      stream_.Finish(ToGrpc(status), &finished_);
    }
  }

  bool Expired() const {
    return context_.deadline() <= std::chrono::system_clock::now();
  }
  absl::Status WhyCallerLeft() const {
    return Expired() ? absl::DeadlineExceededError("the deadline has passed")
                     : absl::CancelledError("the caller has gone");
  }
  Admission& admission() const { return worker_.group().admission; }

  const std::unique_ptr<Arrival> arrival_;
  const Route* const route_;
  Worker& worker_;
  std::shared_ptr<const Peer> peer_;
  // The room that the call holds while it waits for the client, or works.
  Allowance::Ticket ticket_;
  grpc::ServerContext& context_ = arrival_->context;
  grpc::GenericServerAsyncReaderWriter& stream_ = arrival_->stream;
  grpc::ByteBuffer received_;
  bool caller_gone_ = false;
  // Of a RepeatedCall. Ending it now fails no call.
  bool between_requests_ = false;

 private:
  void OnRead(bool ok) {
    Await(Awaiting::kNothing);
    ticket_ = {};
    if (cut_off_) return Finish(Overloaded());
    ok ? OnRequest() : OnNoRequest();
  }

  void OnTick() final {
    // While it awaits nothing, other workers may be changing the call.
    const Awaiting what = awaiting_.load(std::memory_order_acquire);
    if (what == Awaiting::kNothing || cut_off_) return;
    if (between_requests_) {
      if (++waited_ticks_ > kStreamIdleTime / kTick ||
          worker_.group().draining) {
        CutOff("the stream was idle; open another", GRPC_STATUS_ABORTED);
      }
      return;
    }
    const bool pressed = ticket_.pressed() || worker_.group().draining;
    if (++waited_ticks_ <= (pressed ? kStallTicksWhenFull : kStallTicks))
      return;
    ++worker_.group().stalled_calls;
    CutOff(what == Awaiting::kSending ? "the request was too slow to arrive"
                                      : "the response was not read in time");
  }

  bool arriving() const final {
    return awaiting_.load(std::memory_order_acquire) == Awaiting::kSending &&
           !cut_off_;
  }

  void Shed() final {
    CutOff(
        "the requests now arriving take too much memory; send at most 16 MiB, "
        "and retry after a pause");
  }

  void CutOff(const char* why,
              grpc_status_code code = GRPC_STATUS_UNAVAILABLE) {
    cut_off_ = true;
    grpc_call_cancel_with_status(context_.c_call(), code, why, nullptr);
  }

  void OnOver() {
    caller_gone_ = context_.IsCancelled();
    if (caller_gone_) OnCallerGone();
    Release();
  }

  void Release() {
    if (--awaited_ == 0) delete this;
  }

  grpc::Slice request_;
  std::atomic<Awaiting> awaiting_ = Awaiting::kNothing;
  std::atomic<int> waited_ticks_ = 0;
  bool cut_off_ = false;
  Event read_ = [this](bool ok) { OnRead(ok); };
  Event finished_ = [this](bool) { Release(); };
  int awaited_ = 2;
};

class UnaryCall : public Call, private Job {
 public:
  using Call::Call;

 protected:
  // On any worker.
  virtual void Answer(const grpc::ByteBuffer& response) {
    Finish(absl::OkStatus(), &response);
  }

  void OnRequest() override {
    start_ = std::chrono::steady_clock::now();
    const absl::Status admitted = PlanAndAdmit();
    if (!admitted.ok()) ticket_ = {};
    if (!admitted.ok() || plan_.slices == 0) return Complete(admitted);
    outputs_.resize(plan_.slices);
    if (plan_.slices == 1) return Complete(RunSlice(0, worker_.index()));
    // Once it is posted, other workers may end the call.
    const size_t slices = plan_.slices;
    if (!worker_.group().board.Post(*this, slices, LongestWait())) {
      return Complete(absl::UnavailableError(
          "the server has too much work to meet the deadline; retry after a "
          "pause"));
    }
    worker_.group().WakeIdle(slices - 1);
  }

 private:
  // A client that makes one call at a time is the last to be refused.
  SliceBoard::Seconds LongestWait() const {
    const SliceBoard::Seconds left =
        context_.deadline() - std::chrono::system_clock::now();
    return left * (ticket_.alone() ? 0.6 : 0.4);
  }

  absl::Status PlanAndAdmit() {
    if (caller_gone_ || Expired()) return WhyCallerLeft();
    const Claimant& who = peer_->claimant;
    // A large request needs its room before it is copied and parsed.
    if (const size_t size = received_.Length();
        size > Admission::kSmallCallBytes) {
      ticket_ = admission().AdmitCall(who, size);
      if (!ticket_) return Overloaded();
    }
    ASSIGN_OR_RETURN(const std::string_view request, TakeRequest());
    const Method& method = route_->method;
    ASSIGN_OR_RETURN(
        plan_, std::get<Method::Unary>(method.handler)(peer_->caller, request));

    const size_t bytes =
        request.size() + plan_.head.size() + plan_.memory + plan_.tail.size();
    if (!ticket_) {
      ticket_ = admission().AdmitCall(who, bytes);
    } else if (!ticket_.Resize(bytes)) {
      ticket_ = {};
    }
    // After admission, so that draining cannot miss a call that goes ahead.
    if (worker_.group().draining && !method.answers_while_draining) {
      return ShuttingDown();
    }
    return ticket_ ? absl::OkStatus() : Overloaded();
  }

  void OnCallerGone() override {
    worker_.group().board.Abandon(*this, WhyCallerLeft());
  }

  absl::Status RunSlice(size_t slice, size_t worker) override {
    // Built apart, because neighbouring outputs share cache lines.
    SliceOutput output;
    absl::Status status = plan_.work(slice, worker, output);
    outputs_[slice] = std::move(output);
    return status;
  }

  void Complete(const absl::Status& outcome) override {
    ResultCounts counts{};
    for (const SliceOutput& output : outputs_) {
      std::ranges::transform(counts, output.counts, counts.begin(),
                             std::plus());
    }
    absl::Status status = outcome;
    if (plan_.on_end) {
      if (absl::Status veto = plan_.on_end(outcome, counts); !veto.ok()) {
        status = std::move(veto);
      }
    }
    if (status.ok()) route_->metrics.RecordBatch(counts);
    if (status.ok() && plan_.totals != nullptr) {
      for (size_t i = 0; i < counts.size(); ++i) {
        if (counts[i] != 0) (*plan_.totals)[i] += counts[i];
      }
    }
    const grpc::ByteBuffer response =
        status.ok() ? Respond() : grpc::ByteBuffer();
    DropWork();
    // A client that is slow to read holds room for its response alone.
    if (ticket_) ticket_.Resize(response.Length());
    route_->metrics.RecordDuration(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start_)
            .count());
    status.ok() ? Answer(response) : Finish(status);
  }

  grpc::ByteBuffer Respond() const {
    absl::InlinedVector<std::string_view, 4> parts = {plan_.head};
    for (const SliceOutput& output : outputs_) parts.push_back(output.bytes);
    parts.push_back(plan_.tail);
    return Join(parts, plan_.secret_response);
  }

  void DropWork() {
    if (plan_.secret_response) {
      for (SliceOutput& output : outputs_) {
        output.bytes.resize(output.bytes.capacity());
        Wipe(output.bytes.data(), output.bytes.size());
      }
    }
    outputs_.clear();
    // Assigning an empty plan would keep the strings' memory.
    static_cast<void>(std::exchange(plan_, {}));
    DropRequest();
  }

  std::chrono::steady_clock::time_point start_;
  Plan plan_;
  absl::InlinedVector<SliceOutput, 1> outputs_;
};

// A unary call that asks for another request in place of ending.
class RepeatedCall final : public UnaryCall {
 public:
  using UnaryCall::UnaryCall;

 private:
  void OnRequest() override {
    between_requests_ = false;
    if (received_.Length() > kMaxStreamRequestBytes)
      return Finish(TooLongForStream());
    UnaryCall::OnRequest();
  }

  void OnNoRequest() override {
    between_requests_ = true;
    Finish(absl::OkStatus());
  }

  void Answer(const grpc::ByteBuffer& response) override {
    route_->metrics.RecordCall(absl::StatusCode::kOk);
    Await(Awaiting::kReading);
    stream_.Write(response, &written_);
  }

  Event written_ = [this](bool ok) {
    between_requests_ = true;
    ticket_ = {};
    // It waits as any request does, but leaves most of that room to new calls.
    if (ok && admission().arrivals() < Admission::kCalls / 4) {
      ticket_ = admission().AdmitArrival(peer_->claimant);
    }
    ticket_ ? AskForRequest() : Finish(absl::OkStatus());
  };
};

// A call of short requests that may get many responses, one at a time.
class LongCall : public Call {
 public:
  using Call::Call;

 protected:
  virtual void OnWritten() = 0;

  absl::StatusOr<std::string_view> TakeShortRequest() {
    if (!place_) place_ = admission().AdmitStream(peer_->claimant);
    if (!place_) return Overloaded();
    if (received_.Length() > kMaxStreamRequestBytes) return TooLongForStream();
    return TakeRequest();
  }

  void Write(const grpc::ByteBuffer& message) {
    Await(Awaiting::kReading);
    stream_.Write(message, &written_);
  }

 private:
  Allowance::Ticket place_;
  Event written_ = [this](bool ok) {
    Await(Awaiting::kNothing);
    ticket_ = {};
    ok ? OnWritten() : Finish(WhyCallerLeft());
  };
};

class StreamCall final : public LongCall {
 public:
  using LongCall::LongCall;

 private:
  void OnRequest() override {
    const absl::StatusOr<std::string_view> request = TakeShortRequest();
    const auto& open = std::get<Method::Stream>(route_->method.handler);
    absl::StatusOr<Feed> feed =
        request.ok() ? open(peer_->caller, *request) : request.status();
    DropRequest();
    if (!feed.ok()) return Finish(feed.status());
    feed_ = *std::move(feed);
    Advance();
  }

  void OnWritten() override { Advance(); }

  void OnStreamsNotified() override {
    if (idle_) Advance();
  }

  void OnCallerGone() override {
    if (idle_) Advance();
  }

  void Advance() {
    idle_ = false;
    if (caller_gone_) return Finish(WhyCallerLeft());
    // Read first, so that what was published before draining began still goes.
    const bool draining = worker_.group().draining;
    const absl::StatusOr<SharedMessage> next = feed_();
    if (!next.ok()) return Finish(next.status());
    if (*next != nullptr) return Write(Borrow(*next));
    if (draining) return Finish(ShuttingDown());
    idle_ = true;
  }

  Feed feed_;
  bool idle_ = false;  // Open and up to date, with nothing asked of gRPC.
};

class DialogueCall final : public LongCall {
 public:
  using LongCall::LongCall;

 private:
  void OnRequest() override {
    const absl::StatusOr<std::string_view> request = TakeShortRequest();
    const absl::StatusOr<std::string> answer =
        request.ok()
            ? std::get<Method::Dialogue>(route_->method.handler)(*request)
            : request.status();
    DropRequest();
    if (!answer.ok()) return Finish(answer.status());
    // The stream's own place has room for a small message.
    if (answer->size() > Admission::kSmallCallBytes) {
      ticket_ = admission().AdmitCall(peer_->claimant, answer->size());
      if (!ticket_) return Finish(Overloaded());
    }
    Write(Join({*answer}, false));
  }

  void OnNoRequest() override { Finish(absl::OkStatus()); }
  void OnWritten() override { AskForRequest(); }
};

Call* NewCall(std::unique_ptr<Arrival> arrival, const Router& router,
              Worker& worker) {
  const auto found = router.routes.find(arrival->context.method());
  if (found == router.routes.end()) {
    return new Call(std::move(arrival), nullptr, worker);
  }
  const Route* const route = &found->second;
  if (route->repeats)
    return new RepeatedCall(std::move(arrival), route, worker);
  if (std::holds_alternative<Method::Unary>(route->method.handler)) {
    return new UnaryCall(std::move(arrival), route, worker);
  }
  if (std::holds_alternative<Method::Stream>(route->method.handler)) {
    return new StreamCall(std::move(arrival), route, worker);
  }
  return new DialogueCall(std::move(arrival), route, worker);
}

}  // namespace

void AcceptCalls(Router& router, Worker& worker) {
  worker.AddCall();
  auto* const waiting = new Arrival;
  waiting->accepted = [waiting, &router, &worker](bool ok) {
    std::unique_ptr<Arrival> arrival(waiting);
    // The server has shut down, and no other event will come.
    if (!ok) return worker.RemoveCall();
    // At once, or callers that never read would use up the waiting calls.
    AcceptCalls(router, worker);
    NewCall(std::move(arrival), router, worker)->Begin();
  };
  waiting->context.AsyncNotifyWhenDone(&waiting->over);
  router.service.RequestCall(&waiting->context, &waiting->stream,
                             worker.queue(), worker.queue(),
                             &waiting->accepted);
}

}  // namespace siglane::server
