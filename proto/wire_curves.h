// The curves, by their numbers in the wire contract. The client library has the
// same numbers.

#pragma once

#include <string_view>
#include <utility>

#include "crypto/curves/served.h"
#include "siglane/v1/signature.pb.h"

namespace siglane {

// Those that need no name beside their number.
inline constexpr std::pair<v1::Curve, const Curve*> kWireCurves[] = {
    {v1::CURVE_P256, &kP256},
    {v1::CURVE_X25519, &kX25519},
    {v1::CURVE_P384, &kP384},
    {v1::CURVE_P521, &kP521},
    {v1::CURVE_SM2, &kSm2}};
static_assert(std::size(kWireCurves) == std::size(ServedCurves::kAll));

inline v1::Curve WireNumberOf(const Curve& curve) {
  for (const auto& [number, known] : kWireCurves) {
    if (*known == curve) return number;
  }
  return v1::CURVE_BINARY;
}

// What goes in binary_curve.
inline const char* BinaryNameOf(const Curve& curve) {
  return curve.form == Curve::Form::kBinary ? curve.name : "";
}

// Null if this process knows no such curve.
inline const Curve* CurveOnTheWire(int number, std::string_view binary_name) {
  for (const auto& [own, curve] : kWireCurves) {
    if (own == number) return curve;
  }
  const Curve* named = FindCurve(binary_name);
  return named != nullptr && WireNumberOf(*named) == number ? named : nullptr;
}

}  // namespace siglane
