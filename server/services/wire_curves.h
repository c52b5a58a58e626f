#pragma once

#include <utility>

#include "crypto/curves/served.h"
#include "siglane/v1/signature.pb.h"

namespace siglane::server {

// The served curves, by their numbers in the wire contract.
inline constexpr std::pair<v1::Curve, const Curve*> kWireCurves[] = {
    {v1::CURVE_P256, &kP256}, {v1::CURVE_X25519, &kX25519}};
static_assert(std::size(kWireCurves) == std::size(ServedCurves::kAll));

}  // namespace siglane::server
