// The requests of BgpsecService, as views into their bytes.

#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "bgpsec/path/path_signer.h"
#include "bgpsec/path/path_validator.h"
#include "bgpsec/path/route.h"

namespace siglane::server {

// Every error is INVALID_ARGUMENT. The options that come out are checked.
struct ValidatePathsView {
  static absl::StatusOr<ValidatePathsView> Parse(std::string_view bytes);

  bgpsec::ValidationOptions options;
  std::vector<bgpsec::Route> routes;
};

struct SignPathsView {
  static absl::StatusOr<SignPathsView> Parse(std::string_view bytes);

  std::string_view key_id;
  bgpsec::SignOptions options;
  std::vector<bgpsec::Route> routes;
};

}  // namespace siglane::server
