// X25519, from RFC 7748. Its arithmetic is its own, in crypto/x25519.

#pragma once

#include "crypto/curves/curve.h"

namespace siglane {

// clang-format off
inline constexpr Curve kX25519 = {
    .name = "X25519",
    .label = "x25519",
    .algorithm = "\x30\x05\x06\x03\x2b\x65\x6e",
    .form = Curve::Form::kMontgomery,
    .bits = 256,  // Of a key; the kernels clamp it.
    // Alice's published key, of section 6.1.
    .example = {
        .secret = HexNumber("2a2cb91da5fb77b12a99c0eb872f4cdf4566b25172c1163c7da518730a6d0777"),
        .x = HexNumber("6a4e9baa8ea9a4ebf41a38260d3abf0d5af73eb4dc7d8b7454a7308909f02085"),
        .agreed = HexNumber("24d1278ea3429f7b4b65577571194533069c65a43c9ab6217f0ddb6c1e408163"),
    }};
// clang-format on

}  // namespace siglane
