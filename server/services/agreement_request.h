// The request of DeriveBatch, as views into its bytes.

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "crypto/bytes.h"
#include "crypto/curves/curve.h"

namespace siglane::server {

struct DeriveRequestView {
  // Every error is INVALID_ARGUMENT.
  static absl::StatusOr<DeriveRequestView> Parse(std::string_view bytes);

  std::optional<std::string_view> key_id;  // None for ephemeral keys.
  const Curve* ephemeral_curve = nullptr;
  std::vector<ByteView> peers;
};

}  // namespace siglane::server
