// gRPC server reflection. gRPC's own gives each stream a thread and echoes
// requests of any size, outside the server's bounds on memory and waiting.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace siglane::server {

// The two versions have the same messages.
inline constexpr const char* kReflectionServices[] = {
    "grpc.reflection.v1.ServerReflection",
    "grpc.reflection.v1alpha.ServerReflection"};
inline constexpr char kReflectionMethod[] = "ServerReflectionInfo";

// The ServerReflectionResponse to a ServerReflectionRequest.
absl::StatusOr<std::string> Reflect(const std::vector<std::string>& services,
                                    std::string_view request);

}  // namespace siglane::server
