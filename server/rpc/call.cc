#include "server/rpc/call.h"

#include <grpc/slice.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/async_unary_call.h>
#include <grpcpp/support/byte_buffer.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace siglane::server {
namespace {

absl::Status Overloaded() {
  return absl::UnavailableError(
      "the server has too many calls in flight; retry after a pause");
}

absl::Status ShuttingDown() {
  return absl::UnavailableError("the server is shutting down");
}

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message())};
}

grpc::ByteBuffer Join(absl::Span<const std::string_view> parts) {
  size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  grpc_slice bytes = grpc_slice_malloc(size);
  auto* next = reinterpret_cast<char*>(GRPC_SLICE_START_PTR(bytes));
  for (const std::string_view part : parts) {
    next += part.copy(next, part.size());
  }
  const grpc::Slice slice(bytes, grpc::Slice::STEAL_REF);
  return {&slice, 1};
}

// Owns itself. Its events all run on its worker, and it is deleted once gRPC
// has reported both that its status has left and that it is over.
class Call {
 public:
  Call(const Route& route, Worker& worker) : route_(route), worker_(worker) {
    worker_.AddCall();
    context_.AsyncNotifyWhenDone(&over_);
  }
  virtual ~Call() { worker_.RemoveCall(); }

 protected:
  virtual void Start() = 0;
  virtual void OnCallerGone() = 0;

  // In one piece, and valid until DropRequest.
  absl::StatusOr<std::string_view> ReadRequest() {
    const bool read = received_.TrySingleSlice(&request_).ok() ||
                      received_.DumpToSingleSlice(&request_).ok();
    received_.Clear();
    if (!read) return absl::InternalError("the request cannot be read");
    return std::string_view(reinterpret_cast<const char*>(request_.begin()),
                            request_.size());
  }
  void DropRequest() { request_ = {}; }

  bool Expired() const {
    return context_.deadline() <= std::chrono::system_clock::now();
  }
  absl::Status WhyCallerLeft() const {
    return Expired() ? absl::DeadlineExceededError("the deadline has passed")
                     : absl::CancelledError("the caller has gone");
  }

  const Route& route_;
  Worker& worker_;
  Allowance::Ticket ticket_;
  grpc::ServerContext context_;
  grpc::ByteBuffer received_;
  Event accepted_ = [this](bool ok) { OnAccepted(ok); };
  Event finished_ = [this](bool) { Release(); };

 private:
  void OnAccepted(bool ok) {
    if (!ok) {  // The server has shut down, and no other event will come.
      delete this;
      return;
    }
    // At once, or callers that never read would use up the waiting calls.
    AcceptCalls(route_, worker_);
    Start();
  }

  void OnOver() {
    if (context_.IsCancelled()) OnCallerGone();
    Release();
  }

  void Release() {
    if (--awaited_ == 0) delete this;
  }

  grpc::Slice request_;
  Event over_ = [this](bool) { OnOver(); };
  int awaited_ = 2;
};

class UnaryCall final : public Call, private Job {
 public:
  UnaryCall(const Route& route, Worker& worker) : Call(route, worker) {
    route.service->RequestAsyncUnary(route.index, &context_, &received_,
                                     &writer_, worker.queue(), worker.queue(),
                                     &accepted_);
  }

 private:
  void Start() override {
    start_ = std::chrono::steady_clock::now();
    const absl::Status admitted = PlanAndAdmit();
    if (!admitted.ok() || plan_.slices == 0) return Complete(admitted);
    outputs_.resize(plan_.slices);
    if (plan_.slices == 1) return Complete(RunSlice(0, worker_.index()));
    worker_.crew().board.Post(*this, plan_.slices);
    worker_.crew().WakeIdle(plan_.slices - 1);
  }

  absl::Status PlanAndAdmit() {
    const auto& method = std::get<UnaryMethod>(route_.method);
    const absl::StatusOr<std::string_view> request = ReadRequest();
    if (!request.ok()) return request.status();
    if (Expired()) return WhyCallerLeft();
    absl::StatusOr<Plan> plan = method.plan(Caller(), *request);
    if (!plan.ok()) return plan.status();

    Crew& crew = worker_.crew();
    Allowance::Ticket ticket = crew.admission.AdmitCall(
        request->size() + plan->head.size() + plan->memory + plan->tail.size());
    // After admission, so that draining cannot miss a call that goes ahead.
    if (crew.draining && !method.answers_while_draining) return ShuttingDown();
    if (!ticket) return Overloaded();
    ticket_ = std::move(ticket);
    plan_ = *std::move(plan);
    return absl::OkStatus();
  }

  void OnCallerGone() override {
    worker_.crew().board.Abandon(*this, WhyCallerLeft());
  }

  absl::Status RunSlice(size_t slice, size_t worker) override {
    // Built apart, because neighbouring outputs share cache lines.
    SliceOutput output;
    absl::Status status = plan_.work->Run(slice, worker, output);
    outputs_[slice] = std::move(output);
    return status;
  }

  // On another worker, the call may be deleted as soon as it is finished.
  void Complete(const absl::Status& status) override {
    const grpc::ByteBuffer response =
        status.ok() ? Respond() : grpc::ByteBuffer();
    outputs_.clear();
    plan_ = {};
    DropRequest();
    route_.metrics.RecordCall(status.code());
    route_.metrics.RecordDuration(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start_)
            .count());
    if (status.ok()) {
      writer_.Finish(response, grpc::Status::OK, &finished_);
    } else {
      writer_.FinishWithError(ToGrpc(status), &finished_);
    }
  }

  grpc::ByteBuffer Respond() const {
    absl::InlinedVector<std::string_view, 4> parts = {plan_.head};
    ResultCounts counts{};
    for (const SliceOutput& output : outputs_) {
      parts.push_back(output.bytes);
      std::ranges::transform(counts, output.counts, counts.begin(),
                             std::plus());
    }
    parts.push_back(plan_.tail);
    route_.metrics.RecordBatch(counts);
    return Join(parts);
  }

  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> writer_{&context_};
  std::chrono::steady_clock::time_point start_;
  Plan plan_;
  absl::InlinedVector<SliceOutput, 1> outputs_;
};

class StreamCall final : public Call {
 public:
  StreamCall(const Route& route, Worker& worker) : Call(route, worker) {
    route.service->RequestAsyncServerStreaming(
        route.index, &context_, &received_, &writer_, worker.queue(),
        worker.queue(), &accepted_);
  }
  ~StreamCall() override { worker_.RemoveStream(&notified_); }

 private:
  void Start() override {
    absl::StatusOr<Feed> feed = Open();
    DropRequest();
    if (!feed.ok()) return Finish(feed.status());
    feed_ = *std::move(feed);
    worker_.AddStream(&notified_);
    Advance();
  }

  absl::StatusOr<Feed> Open() {
    const absl::StatusOr<std::string_view> request = ReadRequest();
    if (!request.ok()) return request.status();
    if (request->size() > Admission::kSmallCallBytes) {
      return absl::InvalidArgumentError(
          "a stream's request holds at most " +
          std::to_string(Admission::kSmallCallBytes) + " bytes");
    }
    ticket_ = worker_.crew().admission.AdmitStream();
    if (!ticket_) return Overloaded();
    return std::get<StreamMethod>(route_.method).open(Caller(), *request);
  }

  void OnCallerGone() override {
    caller_gone_ = true;
    Advance();
  }

  void OnWritten(bool ok) {
    writing_ = false;
    caller_gone_ |= !ok;
    Advance();
  }

  void Advance() {
    if (writing_) return;
    if (caller_gone_) return Finish(WhyCallerLeft());
    // Read first, so that what was published before draining began still goes.
    const bool draining = worker_.crew().draining;
    const absl::StatusOr<std::optional<std::string>> next = feed_();
    if (!next.ok()) return Finish(next.status());
    if (next->has_value()) {
      writing_ = true;
      writer_.Write(Join({**next}), &written_);
    } else if (draining) {
      Finish(ShuttingDown());
    }
  }

  void Finish(const absl::Status& status) {
    writing_ = true;
    route_.metrics.RecordCall(status.code());
    writer_.Finish(ToGrpc(status), &finished_);
  }

  grpc::ServerAsyncWriter<grpc::ByteBuffer> writer_{&context_};
  Feed feed_;
  bool writing_ = false;  // A message, or for good the status.
  bool caller_gone_ = false;
  Event written_ = [this](bool ok) { OnWritten(ok); };
  Event notified_ = [this](bool) { Advance(); };
};

}  // namespace

int RawService::Declare(const std::string& path, bool streams) {
  using grpc::internal::RpcMethod;
  AddMethod(new grpc::internal::RpcServiceMethod(
      path.c_str(),
      streams ? RpcMethod::SERVER_STREAMING : RpcMethod::NORMAL_RPC, nullptr));
  MarkMethodRaw(declared_);
  return declared_++;
}

void AcceptCalls(const Route& route, Worker& worker) {
  if (std::holds_alternative<UnaryMethod>(route.method)) {
    new UnaryCall(route, worker);
  } else {
    new StreamCall(route, worker);
  }
}

}  // namespace siglane::server
