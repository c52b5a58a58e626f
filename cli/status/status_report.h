// From readings of /status to what `siglane status` prints. A page of another
// shape makes these throw nlohmann::json::exception.

#pragma once

#include <string>
#include <vector>

#include "cli/status/window.h"

namespace siglane::cli::status {

// Lines for a terminal: the server's parts, and a table of its methods.
std::string DescribeServer(const Window& window);
std::string DescribeCalls(const Window& window);
// The same as members of an object.
nlohmann::ordered_json ServerAsJson(const Window& window);

// What someone should look into, although the server may be taking calls.
std::vector<std::string> FindProblems(const json& now);

// The same for a gateway.
std::string DescribeGateway(const json& now);
nlohmann::ordered_json GatewayAsJson(const json& now);
std::vector<std::string> FindGatewayProblems(const json& now);

}  // namespace siglane::cli::status
