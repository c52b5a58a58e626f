#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace siglane::server {

template <class T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}

}  // namespace siglane::server
