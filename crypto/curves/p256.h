// P-256, from SP 800-186, section 3.2.1.3.

#pragma once

#include "crypto/curves/curve.h"

namespace siglane {

// clang-format off
inline constexpr Curve kP256 = {
    .name = "P-256",
    .label = "p256",
    .algorithm = "\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01"
                 "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07",
    .form = Curve::Form::kWeierstrass,
    .bits = 256,
    .p = HexNumber("ffffffff00000001000000000000000000000000ffffffffffffffffffffffff"),
    .n = HexNumber("ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551"),
    .b = HexNumber("5ac635d8aa3a93e7b3ebbd55769886bc651d06b0cc53b0f63bce3c3e27d2604b"),
    .gx = HexNumber("6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"),
    .gy = HexNumber("4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5"),
    .generator_width = 13,  // 20 terms, from 5 MiB.
    // The published key and signature of RFC 6979, appendix A.2.5.
    .example = {
        .secret = HexNumber("c9afa9d845ba75166b5c215767b1d6934e50c3db36e89b127b8a622b120f6721"),
        .x = HexNumber("60fed4ba255a9d31c961eb74c6356d68c049b8923b61fa6ce669622e60f29fb6"),
        .y = HexNumber("7903fe1008b8bc99a41ae9e95628bc64f2f1b20c2d7e9f5177a3c294d4462299"),
        .agreed = HexNumber("2388ee990c93c4bb757203225b7786d69950d2f0de43cdf23dc71f5efaa169c8"),
        .k = HexNumber("a6e3c57dd01abe90086538398355dd4c3b17aa873382b0f24d6129493d8aad60"),
        .r = HexNumber("efd48b2aacb6a8fd1140dd9cd45e81d69d2c877b56aaf991c34d0ea84eaf3716"),
        .s = HexNumber("f7cb1c942d657c41d436c7a1b6e29f65f3e900dbb9aff4064dc4ab2f843acda8"),
    }};
// clang-format on

}  // namespace siglane
