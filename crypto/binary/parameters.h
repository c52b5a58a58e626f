// Reads the ECParameters of SEC 1, appendix C.2, for a binary curve.

#pragma once

#include <cstddef>
#include <optional>

#include "absl/status/statusor.h"
#include "crypto/bytes.h"
#include "crypto/curves/curve.h"

namespace siglane::binary {

inline constexpr size_t kMinDegree = 163;
inline constexpr size_t kMaxDegree = 255;
inline constexpr size_t kMaxParametersSize = 1024;

// They are well formed and in range, and not otherwise checked.
struct Parameters {
  // Whether they are those of a curve that has been checked.
  bool Describe(const Curve& other) const;

  // Without names, example or algorithm. Its cofactor is 0 if none is stated.
  Curve curve;
  // The generator's bit, if its form has one.
  std::optional<bool> odd;
  bool has_gy;
};

// An OID stands for the explicit parameters that OpenSSL has for it.
absl::StatusOr<Parameters> ReadParameters(ByteView der);

}  // namespace siglane::binary
