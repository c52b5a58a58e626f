#include "loadtest/table/key_handover.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/escape.h"
#include "bgpsec/router_keys/key_files.h"
#include "siglane/v1/bgpsec.pb.h"

namespace siglane::loadtest {
namespace {

namespace fs = std::filesystem;

constexpr char kOpening[] = R"({"metadata":{"generator":"siglane load"},)";
constexpr size_t kShortDocument = 256;

bool MayReplace(const std::string& file) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(file, ignored);
  if (!fs::exists(status)) return true;
  if (!fs::is_regular_file(status)) return false;
  std::ifstream in(file);
  if (!in) return false;
  std::string start(kShortDocument, '\0');
  start.resize(in.read(start.data(), start.size()).gcount());
  if (start.empty() || start.starts_with(kOpening)) return true;
  std::istringstream document(start);
  const auto list = bgpsec::ReadRouterKeys(document);
  return start.size() < kShortDocument && list.ok() && list->keys.empty() &&
         list->skipped.count == 0;
}

absl::string_view Chars(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string KeysAsJson(absl::Span<const bgpsec::RouterKey> keys) {
  std::string json = absl::StrCat(kOpening, R"("roas":[],"bgpsec_keys":[)");
  const char* separator = "\n";
  for (const bgpsec::RouterKey& key : keys) {
    absl::StrAppend(&json, separator, R"({"asn":)", key.id.asn, R"(,"ski":")",
                    absl::BytesToHexString(Chars(key.id.ski)),
                    R"(","pubkey":")",
                    absl::Base64Escape(Chars(key.key.Spki())), R"("})");
    separator = ",\n";
  }
  json += "\n]}\n";
  return json;
}

}  // namespace

absl::Status WriteRouterKeyFile(const std::string& file,
                                absl::Span<const bgpsec::RouterKey> keys) {
  const auto error = [&](const char* cause) {
    return absl::InvalidArgumentError(
        absl::StrCat(EscapeControls(file), ": ", cause));
  };
  if (!MayReplace(file)) {
    return error(
        "not replaced, as it is neither an empty list of router keys nor an "
        "earlier run's file");
  }
  const std::string json = KeysAsJson(keys);
  const std::string draft = absl::StrCat(file, ".", getpid(), ".new");
  std::FILE* out = std::fopen(draft.c_str(), "wxe");
  if (out == nullptr) return error(std::strerror(errno));
  const bool written = std::fwrite(json.data(), json.size(), 1, out) == 1;
  if (std::fclose(out) == 0 && written &&
      std::rename(draft.c_str(), file.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status status = error(std::strerror(errno));
  unlink(draft.c_str());
  return status;
}

absl::Status AwaitKeySet(const Connection& connection, uint64_t key_set_id,
                         Seconds timeout) {
  using WallClock = std::chrono::system_clock;
  const WallClock::time_point deadline =
      WallClock::now() +
      std::chrono::duration_cast<WallClock::duration>(timeout);
  grpc::TemplatedGenericStub<v1::ValidatePathsRequest,
                             v1::ValidatePathsResponse>
      stub(connection.channel);
  grpc::CompletionQueue queue;
  v1::ValidatePathsRequest request;
  request.set_local_as(1);
  request.set_internal(true);

  std::string cause = "it did not answer";
  while (WallClock::now() < deadline) {
    grpc::ClientContext context;
    context.set_deadline(deadline);
    v1::ValidatePathsResponse response;
    grpc::Status status;
    const auto call = stub.PrepareUnaryCall(
        &context, "/siglane.v1.BgpsecService/ValidatePaths", request, &queue);
    call->StartCall();
    call->Finish(&response, &status, &status);
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    if (status.ok()) {
      if (response.key_set_id() == key_set_id) return absl::OkStatus();
      cause = "that file must be its only source of router keys";
    } else if (status.error_code() == grpc::UNAVAILABLE) {
      cause = connection.Explain(status);
    } else if (status.error_code() != grpc::DEADLINE_EXCEEDED) {
      return absl::UnavailableError(connection.Explain(status));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return absl::UnavailableError(absl::StrCat(
      "the server has not loaded the keys written to --router-keys: ", cause));
}

}  // namespace siglane::loadtest
