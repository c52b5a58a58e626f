#include "loadtest/driver/driver.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

namespace siglane::loadtest {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kTick(100);

Clock::duration ToClock(Seconds seconds) {
  return std::chrono::duration_cast<Clock::duration>(seconds);
}

// One call from start to end. It is its own tag in the completion queue.
struct Call {
  void Start(const Connection& server, const std::string& method,
             std::string_view message, grpc::CompletionQueue& queue) {
    const grpc::Slice slice(message.data(), message.size(),
                            grpc::Slice::STATIC_SLICE);
    reader = grpc::GenericStub(server.channel)
                 .PrepareUnaryCall(&context, method,
                                   grpc::ByteBuffer(&slice, 1), &queue);
    reader->StartCall();
    reader->Finish(&response, &status, this);
  }

  std::string_view Response() {
    if (!response.TrySingleSlice(&flat).ok() &&
        !response.DumpToSingleSlice(&flat).ok()) {
      return {};
    }
    return {reinterpret_cast<const char*>(flat.begin()), flat.size()};
  }

  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  grpc::ByteBuffer response;
  grpc::Slice flat;
  grpc::Status status;

  Request request;
  std::list<Call>::iterator place;
  const Connection* connection = nullptr;
  Clock::time_point due;
  Clock::time_point sent;
  bool timed_out = false;
};

// The calling thread takes the answers. An open loop's calls start on a second
// thread, because a completion queue's timers tick in whole milliseconds.
class Driver {
 public:
  Driver(absl::Span<const Connection> connections, Workload& workload,
         const DriveOptions& options)
      : connections_(connections), workload_(workload), options_(options) {
    for (const CallKind& kind : workload.kinds()) {
      result_.kinds.push_back({kind});
    }
    if (options.duration) end_ = start_ + ToClock(*options.duration);
  }

  absl::StatusOr<DriveResult> Run() {
    std::jthread pacer;
    if (options_.rate) pacer = std::jthread([this] { Pace(); });

    Clock::time_point next_tick = start_ + kTick;
    while (KeepGoing()) {
      void* tag = nullptr;
      bool ok = false;
      const bool answered =
          queue_.AsyncNext(&tag, &ok,
                           std::chrono::system_clock::now() + kTick) ==
          grpc::CompletionQueue::GOT_EVENT;
      const Clock::time_point now = Clock::now();
      if (answered) Finish(*static_cast<Call*>(tag), now);
      if (now >= next_tick) {
        next_tick = now + kTick;
        CancelOverdue(now);
        if (options_.on_progress) options_.on_progress(ended_);
      }
    }
    if (pacer.joinable()) pacer.join();
    if (refused_) return absl::UnavailableError(result_.first_failure);
    return std::move(result_);
  }

 private:
  bool HasRoom() const { return calls_.size() < options_.concurrency; }

  // Fills a closed loop up. False once all calls have ended.
  bool KeepGoing() {
    const std::lock_guard lock(mutex_);
    while (!options_.rate && !stopped_ && HasRoom()) {
      const Clock::time_point now = Clock::now();
      if (now >= end_) stopped_ = true;
      StartCall(now);
    }
    return !stopped_ || !calls_.empty();
  }

  void Pace() {
    // The default lets every sleep run 50 microseconds over.
    prctl(PR_SET_TIMERSLACK, 1);
    std::unique_lock lock(mutex_);
    while (!stopped_) {
      const Clock::time_point due =
          start_ + ToClock(Seconds(started_ / *options_.rate));
      if (due >= end_) break;
      changed_.wait_until(lock, due, [this] { return stopped_; });
      const auto can_go = [this] { return stopped_ || HasRoom(); };
      if (!options_.duration) {
        changed_.wait(lock, can_go);
      } else if (!changed_.wait_until(lock, end_, can_go) ||
                 Clock::now() > end_ + kTick) {
        const uint64_t all_due = std::min<uint64_t>(
            std::ceil(options_.duration->count() * *options_.rate),
            options_.calls.value_or(UINT64_MAX));
        result_.unsent = all_due - std::min(all_due, started_);
        break;
      }
      StartCall(due);
    }
    stopped_ = true;
  }

  // With the lock held and room for a call.
  void StartCall(Clock::time_point due) {
    const std::optional<Request> request =
        stopped_ ? std::nullopt : workload_.Next();
    if (!request) {
      stopped_ = true;
      return;
    }
    Call& call = calls_.emplace_front();
    call.place = calls_.begin();
    call.request = *request;
    call.connection = &connections_[started_ % connections_.size()];
    call.due = due;
    call.sent = Clock::now();
    call.Start(*call.connection, workload_.kinds()[request->kind].method,
               request->message, queue_);
    if (++started_ == options_.calls) stopped_ = true;
  }

  void Finish(Call& call, Clock::time_point now) {
    result_.elapsed = now - start_;
    if (call.status.ok()) {
      KindResult& kind = result_.kinds[call.request.kind];
      kind.latency.Record(now - call.due);
      kind.items += call.request.items;
      workload_.Check(call.request, call.Response());
    } else {
      CountFailure(call);
    }
    ++ended_;

    const std::lock_guard lock(mutex_);
    stopped_ |= refused_;
    if (refused_ || !HasRoom()) changed_.notify_one();
    calls_.erase(call.place);
  }

  void CountFailure(const Call& call) {
    const grpc::Status status = call.timed_out
                                    ? grpc::Status(grpc::DEADLINE_EXCEEDED, "")
                                    : call.status;
    if (result_.failures.empty()) {
      result_.first_failure = call.connection->Explain(status);
    }
    ++result_.failures[absl::StatusCodeToString(
        static_cast<absl::StatusCode>(status.error_code()))];
    refused_ |= ended_ == 0;
  }

  // A deadline on each call would add a timer to what is being measured.
  void CancelOverdue(Clock::time_point now) {
    const std::lock_guard lock(mutex_);
    for (Call& call : calls_) {
      if (now - call.sent > options_.timeout) {
        call.timed_out = true;
        call.context.TryCancel();
      }
    }
  }

  const absl::Span<const Connection> connections_;
  Workload& workload_;
  const DriveOptions& options_;
  grpc::CompletionQueue queue_;

  std::mutex mutex_;  // For the members from here to stopped_.
  std::condition_variable changed_;
  std::list<Call> calls_;  // In flight.
  uint64_t started_ = 0;
  bool stopped_ = options_.calls == 0;

  const Clock::time_point start_ = Clock::now();
  Clock::time_point end_ = Clock::time_point::max();
  uint64_t ended_ = 0;
  bool refused_ = false;
  DriveResult result_;
};

}  // namespace

absl::StatusOr<DriveResult> Drive(absl::Span<const Connection> connections,
                                  Workload& workload,
                                  const DriveOptions& options) {
  return Driver(connections, workload, options).Run();
}

absl::Status AwaitConnection(const Connection& connection, Seconds timeout) {
  absl::Status status =
      CallOnce(connection, "/grpc.health.v1.Health/Check", "", timeout)
          .status();
  const bool connected =
      connection.channel->GetState(false) == GRPC_CHANNEL_READY;
  return connected ? absl::OkStatus() : status;
}

absl::StatusOr<std::string> CallOnce(const Connection& connection,
                                     const std::string& method,
                                     std::string_view message, Seconds timeout,
                                     absl::StatusCode* code) {
  grpc::CompletionQueue queue;
  Call call;
  call.context.set_deadline(std::chrono::system_clock::now() +
                            ToClock(timeout));
  call.Start(connection, method, message, queue);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  if (code != nullptr) *code = absl::StatusCode(call.status.error_code());
  if (!call.status.ok()) {
    return absl::UnavailableError(connection.Explain(call.status));
  }
  return std::string(call.Response());
}

}  // namespace siglane::loadtest
