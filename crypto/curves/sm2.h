// SM2, from GB/T 32918.5-2016.

#pragma once

#include "crypto/curves/curve.h"

namespace siglane {

// clang-format off
inline constexpr Curve kSm2 = {
    .name = "SM2",
    .label = "sm2",
    .algorithm = "\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01"
                 "\x06\x08\x2a\x81\x1c\xcf\x55\x01\x82\x2d",
    .form = Curve::Form::kWeierstrass,
    .sm2 = true,
    .bits = 256,
    .p = HexNumber("fffffffeffffffffffffffffffffffffffffffff00000000ffffffffffffffff"),
    .n = HexNumber("fffffffeffffffffffffffffffffffff7203df6b21c6052b53bbf40939d54123"),
    .b = HexNumber("28e9fa9e9d9f5e344d5a9e4bcf6509a7f39789f515ab8f92ddbcbd414d940e93"),
    .gx = HexNumber("32c4ae2c1f1981195f9904466a39c9948fe30bbff2660be1715a4589334c74c7"),
    .gy = HexNumber("bc3736a2f4f6779c59bdcee36b692153d0a9877cc62a474002df32e52139f0a0"),
    .generator_width = 13,  // 20 terms, from 5 MiB.
    // The published key and nonce of its annex A.
    .example = {
        .secret = HexNumber("3945208f7b2144b13f36e38ac6d39f95889393692860b51a42fb81ef4df7c5b8"),
        .x = HexNumber("09f9df311e5421a150dd7d161e4bc5c672179fad1833fc076bb08ff356f35020"),
        .y = HexNumber("ccea490ce26775a52dc6ea718cc1aa600aed05fbf35e084a6632f6072da9ad13"),
        .k = HexNumber("59276e27d506861a16680f3ad9c02dccef3cc1fa3cdbe4ce6d54b80deac1bc21"),
        .r = HexNumber("b417d8533928865a44b213fd236c1e7d5be14be076f0c524b1754c5790c26c32"),
        .s = HexNumber("cb09f2bd8137dffe2d973373cc8c1da97814db5ed20cf44a4bf84831fd6e62cb"),
    }};
// clang-format on

}  // namespace siglane
