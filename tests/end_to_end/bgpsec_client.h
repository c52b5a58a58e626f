// BgpsecService through the stock generated stub, and files of router keys.

#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "siglane/v1/bgpsec.grpc.pb.h"
#include "tests/bgpsec/oracle.h"
#include "tests/end_to_end/running_server.h"

namespace siglane::test {

inline constexpr char kBgpsec[] = "siglane.v1.BgpsecService";
inline constexpr uint32_t kLocalAs = 4'200'000'000;

inline std::string KeyRecord(uint32_t asn, const std::string& ski,
                             const std::string& spki) {
  return absl::StrCat(R"({"asn":)", asn, R"(,"ski":")",
                      absl::BytesToHexString(ski), R"(","pubkey":")",
                      absl::Base64Escape(spki), R"("})");
}

// As rpki-client writes it, with the oracle's keys of `asns` and any `records`.
inline std::string KeyFile(const std::vector<uint32_t>& asns,
                           std::vector<std::string> records = {}) {
  for (const uint32_t asn : asns) {
    records.push_back(
        KeyRecord(asn, bgpsec::SkiOf(asn), bgpsec::KeyOf(asn).Spki()));
  }
  return absl::StrCat(
      R"({"roas":[{"asn":1,"prefix":"192.0.2.0/24","maxLength":24}],)",
      R"("bgpsec_keys":[)", absl::StrJoin(records, ","), "]}");
}

// By renaming. Gives the path.
inline std::string ReplaceFile(const std::filesystem::path& path,
                               std::string_view content) {
  WriteFile(path.string() + ".new", content);
  std::filesystem::rename(path.string() + ".new", path);
  return path;
}

template <class Request>
void AddRoute(Request& request, const bgpsec::TestRoute& from) {
  v1::Route& route = *request.add_routes();
  route.set_afi(from.afi);
  route.set_safi(from.safi);
  route.set_nlri(from.nlri);
  route.set_bgpsec_path(from.value);
}

// From an internal peer of kLocalAs.
inline v1::ValidatePathsRequest ValidateRequest(
    const std::vector<bgpsec::TestRoute>& routes) {
  v1::ValidatePathsRequest request;
  request.set_local_as(kLocalAs);
  request.set_internal(true);
  for (const bgpsec::TestRoute& route : routes) AddRoute(request, route);
  return request;
}

class BgpsecClient {
 public:
  explicit BgpsecClient(const RunningServer& server)
      : stub_(v1::BgpsecService::NewStub(server.Connect())) {}

  v1::BgpsecService::Stub& stub() const { return *stub_; }

  grpc::Status Try(const v1::ValidatePathsRequest& request,
                   v1::ValidatePathsResponse* response = nullptr) const {
    v1::ValidatePathsResponse unwanted;
    grpc::ClientContext context;
    return stub_->ValidatePaths(&context, request,
                                response ? response : &unwanted);
  }
  grpc::Status Try(const v1::SignPathsRequest& request,
                   v1::SignPathsResponse* response = nullptr) const {
    v1::SignPathsResponse unwanted;
    grpc::ClientContext context;
    return stub_->SignPaths(&context, request, response ? response : &unwanted);
  }

  // These fail the test if the call fails.
  v1::ValidatePathsResponse Validate(
      const v1::ValidatePathsRequest& request) const {
    v1::ValidatePathsResponse response;
    EXPECT_EQ(Try(request, &response).error_message(), "");
    return response;
  }
  v1::SignPathsResponse Sign(const v1::SignPathsRequest& request) const {
    v1::SignPathsResponse response;
    EXPECT_EQ(Try(request, &response).error_message(), "");
    return response;
  }

  // Which of AS 1 to 4 can originate a valid route, such as "13"; or
  // "unavailable".
  std::string ValidOrigins() const {
    static const v1::ValidatePathsRequest request = [] {
      v1::ValidatePathsRequest made = ValidateRequest({});
      for (uint32_t asn = 1; asn <= 4; ++asn) {
        AddRoute(made, bgpsec::TestPath().Add({asn}, kLocalAs));
      }
      return made;
    }();
    v1::ValidatePathsResponse response;
    const grpc::Status status = Try(request, &response);
    if (status.error_code() == grpc::UNAVAILABLE) return "unavailable";
    std::string origins = status.error_message();
    for (int i = 0; i < response.results_size(); ++i) {
      if (response.results(i).state() == v1::PATH_STATE_VALID) {
        origins += std::to_string(i + 1);
      }
    }
    return origins;
  }

 private:
  std::unique_ptr<v1::BgpsecService::Stub> stub_;
};

class KeyWatch {
 public:
  explicit KeyWatch(const BgpsecClient& client) {
    context_.set_deadline(std::chrono::system_clock::now() +
                          std::chrono::minutes(1));
    reader_ = client.stub().WatchRouterKeys(&context_, {});
  }
  ~KeyWatch() { context_.TryCancel(); }

  // "reset", the AS numbers that changed, or "ended".
  std::string Next() {
    if (!reader_->Read(&last_)) return "ended";
    std::string text = last_.all_changed() ? "reset" : "";
    for (const v1::RouterKeyId& id : last_.changed()) {
      EXPECT_EQ(id.ski(), bgpsec::SkiOf(id.asn()));
      text += std::to_string(id.asn());
    }
    return text;
  }
  uint64_t key_set_id() const { return last_.key_set_id(); }

  // Expects no more messages.
  grpc::Status Finish() {
    EXPECT_EQ(Next(), "ended");
    return reader_->Finish();
  }

 private:
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReader<v1::WatchRouterKeysResponse>> reader_;
  v1::WatchRouterKeysResponse last_;
};

}  // namespace siglane::test
