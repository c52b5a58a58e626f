#pragma once

#include <gmock/gmock.h>

#include <string>

#include "grpc/health/v1/health.grpc.pb.h"
#include "tests/end_to_end/running_server.h"

namespace siglane::test {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

inline void ExpectRefusal(const grpc::Status& status, grpc::StatusCode code,
                          const std::string& cause) {
  EXPECT_EQ(status.error_code(), code);
  EXPECT_THAT(status.error_message(), testing::HasSubstr(cause));
}

// The status, or minus the gRPC error.
inline int CheckHealth(const RunningServer& server,
                       const std::string& service) {
  grpc::ClientContext context;
  HealthCheckRequest request;
  request.set_service(service);
  HealthCheckResponse response;
  const grpc::Status status =
      grpc::health::v1::Health::NewStub(server.Connect())
          ->Check(&context, request, &response);
  return status.ok() ? response.status() : -status.error_code();
}

}  // namespace siglane::test
