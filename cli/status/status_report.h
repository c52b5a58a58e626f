// From two readings of /status to what `siglane status` prints. A page of
// another shape makes these throw nlohmann::json::exception.

#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace siglane::cli::status {

// Lines for a terminal. Rates are over the `seconds` between the readings.
std::string DescribeServer(const nlohmann::json& before,
                           const nlohmann::json& now, double seconds);

// What someone should look into, although the server may be taking calls.
std::vector<std::string> FindProblems(const nlohmann::json& now);

// The same two for a gateway.
std::string DescribeGateway(const nlohmann::json& now);
std::vector<std::string> FindGatewayProblems(const nlohmann::json& now);

}  // namespace siglane::cli::status
