// The operations beneath ECDSA, ours and OpenSSL's nearest public equivalents.

#pragma once

#include <memory>
#include <string_view>

#include "crypto/backend.h"
#include "loadtest/measure/race.h"

namespace siglane::loadtest {

inline constexpr const char* kOperations[] = {"field_mul", "inversion",
                                              "generator_mul", "point_mul"};

// `operation` is one of kOperations. The inversion is one, shared with nothing.
// generator_mul is constant time, and point_mul variable time with no table;
// both end in affine coordinates.
std::unique_ptr<Contender> Arithmetic(const Backend& backend,
                                      std::string_view operation);
std::unique_ptr<Contender> OpenSslArithmetic(std::string_view operation);

}  // namespace siglane::loadtest
