// What an operator and a caller do to a running server.

#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <future>
#include <memory>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "siglane/v1/bgpsec.grpc.pb.h"
#include "tests/end_to_end/signature_client.h"

namespace siglane::test {

inline std::string UpperHex(const std::string& bytes) {
  return absl::AsciiStrToUpper(absl::BytesToHexString(bytes));
}

inline std::string Rule(const std::string& identity, const std::string& keys,
                        const std::string& method = "SignBatch") {
  return absl::StrCat("[[allow]]\nidentities = '", identity, "'\nkeys = '",
                      keys, "'\nmethods = '", method, "'\n");
}

inline std::filesystem::path WritePolicy(const TempFolder& folder,
                                         const std::string& rules) {
  WriteFile(folder / "policy.toml", "version = 1\n" + rules);
  return folder / "policy.toml";
}

inline void PutKey(const ServerProcess& server, const std::string& id,
                   const std::string& content) {
  const std::filesystem::path file = server.folder() / "keys" / ".new";
  WriteFile(file, content);
  std::filesystem::permissions(file, std::filesystem::perms(0600));
  std::filesystem::rename(file, server.folder() / "keys" / (id + ".pem"));
}

// Whether the reload succeeded.
inline bool Reload(RunningServer& server) {
  const auto reloads = [&] {
    return server.Metric("siglane_reloads_total{result=\"ok\"}") +
           server.Metric("siglane_reloads_total{result=\"failed\"}");
  };
  const double before = reloads();
  server.process().Signal(SIGHUP);
  EXPECT_TRUE(Eventually([&] { return reloads() > before; }));
  return server.Metric("siglane_last_reload_successful") == 1;
}

// Keeps replacing the key `id`, which is `key` at first, with one from `make`,
// until a reload and a short call have both come in the middle of a long one.
// call(items, keys) checks that just one of `keys` served it.
template <class Make, class Call>
void RotateInMidBatch(RunningServer& server, const std::string& id,
                      OpenSslKey key, const Make& make, const Call& call) {
  constexpr int kLongBatch = 8192;
  EXPECT_TRUE(Eventually([&] {
    const std::vector<OpenSslKey> keys = {key, make()};
    key = keys[1];
    PutKey(server, id, key.PrivatePem());
    const std::future<void> batch =
        std::async(std::launch::async, call, kLongBatch, keys);
    while (batch.wait_for(std::chrono::milliseconds(1)) !=
               std::future_status::ready &&
           server.Metric("siglane_calls_in_flight") == 0) {
    }
    EXPECT_TRUE(Reload(server));
    call(1, std::vector{key});
    return server.Metric("siglane_retired_keys") == 1;
  }));
  EXPECT_TRUE(
      Eventually([&] { return server.Metric("siglane_retired_keys") == 0; }));
}

// Throws unless each line is JSON.
inline std::vector<nlohmann::json> JsonLines(const std::string& text) {
  std::vector<nlohmann::json> lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) {
    lines.push_back(nlohmann::json::parse(line));
  }
  return lines;
}

// Of an audit log, less the lines about keys and the policy.
inline std::vector<nlohmann::json> CallLines(const std::string& text) {
  std::vector<nlohmann::json> lines = JsonLines(text);
  std::erase_if(lines, [](const auto& line) { return line.contains("event"); });
  return lines;
}

inline void Stop(ServerProcess& server) {
  server.process().Signal(SIGTERM);
  EXPECT_EQ(server.process().Wait(), 0) << server.log();
}

// One caller's view of a server.
class Visitor {
 public:
  explicit Visitor(std::shared_ptr<grpc::Channel> channel)
      : channel_(std::move(channel)) {}

  grpc::Status Sign(const std::string& key_id, size_t items = 1) const {
    v1::SignBatchRequest request = SignRequest(items);
    request.set_key_id(key_id);
    return Call<v1::SignatureService>(&v1::SignatureService::Stub::SignBatch,
                                      request);
  }
  grpc::Status SignPath(const std::string& key_id, uint32_t asn = 1) const {
    v1::SignPathsRequest request;
    request.set_key_id(key_id);
    request.set_local_as(asn);
    request.set_target_as(9);
    request.add_routes();
    return Call<v1::BgpsecService>(&v1::BgpsecService::Stub::SignPaths,
                                   request);
  }
  bool Verifies() const {
    v1::VerifyBatchResponse response;
    Call<v1::SignatureService>(&v1::SignatureService::Stub::VerifyBatch,
                               VerifyRequest(OpenSslKey(), 1), &response);
    return response.verdicts_size() == 1 &&
           response.verdicts(0) == v1::VERDICT_VALID;
  }
  // The ids run together, or "denied".
  std::string Keys() const {
    v1::ListKeysResponse response;
    const grpc::Status status =
        Call<v1::SignatureService>(&v1::SignatureService::Stub::ListKeys,
                                   v1::ListKeysRequest(), &response);
    if (status.error_code() == grpc::PERMISSION_DENIED) return "denied";
    std::string ids = status.error_message();
    for (const v1::KeyInfo& key : response.keys()) ids += key.key_id();
    return ids;
  }

 private:
  template <class Service, class Request, class Response>
  grpc::Status Call(grpc::Status (Service::Stub::*method)(grpc::ClientContext*,
                                                          const Request&,
                                                          Response*),
                    const Request& request,
                    Response* response = nullptr) const {
    grpc::ClientContext context;
    Response unwanted;
    return (*Service::NewStub(channel_).*method)(
        &context, request, response != nullptr ? response : &unwanted);
  }

  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace siglane::test
