// The rate of one thread that submits verifications singly, beside that of
// batches of 1,024 which were serialised beforehand. They take turns at one
// server, and every verdict is checked.

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/security/credentials.h>
#include <poll.h>
#include <siglane/client.h>

#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <vector>

#include "loadtest/measure/corpus.h"
#include "loadtest/measure/race.h"
#include "siglane/v1/signature.pb.h"
#include "tests/support/server_process.h"

namespace siglane::test {
namespace {

using loadtest::Corpus;
using loadtest::SignedItem;

constexpr size_t kBatchSize = 1024;
constexpr size_t kBatches = 128;
constexpr size_t kCallsInFlight = 8;
constexpr int kRounds = 8;

void Require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

class HandMade {
 public:
  HandMade(const std::string& address, const Corpus& corpus)
      : corpus_(corpus),
        stub_(
            grpc::CreateChannel(address, grpc::InsecureChannelCredentials())) {
    for (size_t batch = 0; batch < kBatches; ++batch) {
      v1::VerifyBatchRequest request;
      std::map<uint32_t, uint32_t> indexes;
      for (const SignedItem& from : ItemsOf(batch)) {
        const auto [index, added] = indexes.emplace(from.key, indexes.size());
        if (added) {
          request.add_public_keys(std::string(AsChars(corpus.keys[from.key])));
        }
        v1::VerifyItem& item = *request.add_items();
        item.set_key_index(index->second);
        item.set_digest(std::string(AsChars(from.digest)));
        item.set_signature(std::string(AsChars(from.signature.view())));
      }
      const grpc::Slice bytes(request.SerializeAsString());
      requests_.emplace_back(&bytes, 1);
    }
  }

  void Turn() {
    std::vector<Call> calls(kBatches);
    for (size_t sent = 0, done = 0; done < kBatches; ++done) {
      for (; sent < kBatches && sent < done + kCallsInFlight; ++sent) {
        Call& call = calls[sent];
        call.reader = stub_.PrepareUnaryCall(
            &call.context, "/siglane.v1.SignatureService/VerifyBatch",
            requests_[sent], &queue_);
        call.reader->StartCall();
        call.reader->Finish(&call.response, &call.status, &call);
      }
      void* tag = nullptr;
      bool ok = false;
      queue_.Next(&tag, &ok);
      const Call& call = *static_cast<Call*>(tag);
      Require(call.status.ok(), call.status.error_message());
      int i = 0;
      for (const SignedItem& item : ItemsOf(&call - calls.data())) {
        const bool valid =
            call.response.verdicts().at(i++) == v1::VERDICT_VALID;
        if (valid != item.valid) throw std::runtime_error("a wrong verdict");
      }
    }
  }

 private:
  struct Call {
    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientAsyncResponseReader<v1::VerifyBatchResponse>>
        reader;
    v1::VerifyBatchResponse response;
    grpc::Status status;
  };

  absl::Span<const SignedItem> ItemsOf(size_t batch) const {
    return {&corpus_.items[batch * kBatchSize], kBatchSize};
  }

  const Corpus& corpus_;
  grpc::TemplatedGenericStub<grpc::ByteBuffer, v1::VerifyBatchResponse> stub_;
  grpc::CompletionQueue queue_;
  std::vector<grpc::ByteBuffer> requests_;
};

// Looks for results after every `burst` items, and whenever it must.
void SubmitSingly(Client& client, Corpus& corpus, size_t burst) {
  pollfd event = {client.fd(), POLLIN};
  size_t done = 0;
  const auto collect = [&](bool wait) {
    if (wait) poll(&event, 1, -1);
    for (const siglane_result* result; (result = client.Next()) != nullptr;
         ++done) {
      const bool valid = static_cast<SignedItem*>(result->tag)->valid;
      if (result->verdict != (valid ? SIGLANE_VALID : SIGLANE_INVALID)) {
        throw std::runtime_error(std::string("a wrong result ") +
                                 result->error);
      }
    }
  };
  size_t sent = 0;
  for (SignedItem& from : corpus.items) {
    const siglane_verify_item item = {BytesOf(corpus.keys[from.key]),
                                      BytesOf(from.digest),
                                      BytesOf(from.signature.view())};
    while (const siglane_status status = client.Submit(item, &from)) {
      Require(status == SIGLANE_FULL, siglane_last_error());
      collect(true);
    }
    if (++sent % burst == 0) collect(false);
  }
  while (done < sent) collect(true);
}

void Compare(const std::string& address, size_t keys) {
  Corpus corpus =
      Corpus::Make(loadtest::DrawSigners(loadtest::Popularity::kSkewed, keys,
                                         kBatches * kBatchSize))
          .value();
  HandMade hand_made(address, corpus);
  Client client(Client::Options{{"server", address}});
  struct Way {
    const char* name;
    std::function<void()> turn;
    double seconds = 0;
    double cpu_seconds = 0;
  };
  Way ways[] = {
      {"hand-made batches", [&] { hand_made.Turn(); }},
      {"single, collect every 256", [&] { SubmitSingly(client, corpus, 256); }},
      {"single, collect every 1", [&] { SubmitSingly(client, corpus, 1); }}};
  // The server builds its keys' tables meanwhile.
  for (const Way& way : ways) way.turn();
  for (int round = 0; round < kRounds; ++round) {
    for (Way& way : ways) {
      way.seconds -= loadtest::ClockSeconds(CLOCK_MONOTONIC);
      way.cpu_seconds -= loadtest::ClockSeconds(CLOCK_PROCESS_CPUTIME_ID);
      way.turn();
      way.seconds += loadtest::ClockSeconds(CLOCK_MONOTONIC);
      way.cpu_seconds += loadtest::ClockSeconds(CLOCK_PROCESS_CPUTIME_ID);
    }
  }
  const double items = kRounds * corpus.items.size();
  for (const Way& way : ways) {
    std::printf("%5zu  %-26s %9.0f  %5.2f  %13.0f\n", keys, way.name,
                items / way.seconds, ways[0].seconds / way.seconds,
                1e9 * way.cpu_seconds / items);
  }
}

}  // namespace
}  // namespace siglane::test

int main() try {
  const siglane::test::StartedServer server;
  std::printf("%5s  %-26s %9s  %5s  %13s\n", "keys", "way", "items/s", "ratio",
              "client CPU ns");
  for (const size_t keys : {1, 1000}) {
    siglane::test::Compare(server.listening_on(), keys);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "library_rate: %s\n", error.what());
  return 1;
}
