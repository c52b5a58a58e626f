#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>

namespace siglane::test {

// A call of any method with one request, as bytes. It is sent on construction,
// and cancelled on destruction.
class RawCall {
 public:
  RawCall(const std::shared_ptr<grpc::Channel>& channel,
          const std::string& path, const std::string& request) {
    context_.set_deadline(std::chrono::system_clock::now() +
                          std::chrono::minutes(1));
    call_ = grpc::GenericStub(channel).PrepareCall(&context_, path, &queue_);
    call_->StartCall(this);
    Await();
    const grpc::Slice slice(request);
    call_->WriteLast(grpc::ByteBuffer(&slice, 1), {}, this);
    Await();
  }
  ~RawCall() { context_.TryCancel(); }

  // The next response, or nothing at the end.
  std::optional<std::string> Read() {
    grpc::ByteBuffer buffer;
    call_->Read(&buffer, this);
    grpc::Slice slice;
    if (!Await() || !buffer.DumpToSingleSlice(&slice).ok()) return std::nullopt;
    return std::string(slice.begin(), slice.end());
  }

  // Drops any responses that are left.
  grpc::Status Finish() {
    while (Read()) {
    }
    grpc::Status status;
    call_->Finish(&status, this);
    Await();
    return status;
  }

 private:
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
};

}  // namespace siglane::test
