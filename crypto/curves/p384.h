// P-384, from SP 800-186, section 3.2.1.4.

#pragma once

#include "crypto/curves/curve.h"

namespace siglane {

// clang-format off
inline constexpr Curve kP384 = {
    .name = "P-384",
    .label = "p384",
    .algorithm = {"\x30\x10\x06\x07\x2a\x86\x48\xce\x3d\x02\x01"
                  "\x06\x05\x2b\x81\x04\x00\x22", 18},
    .form = Curve::Form::kWeierstrass,
    .bits = 384,
    .p = HexNumber("ffffffffffffffffffffffffffffffffffffffffffffffff"
                   "fffffffffffffffeffffffff0000000000000000ffffffff"),
    .n = HexNumber("ffffffffffffffffffffffffffffffffffffffffffffffff"
                   "c7634d81f4372ddf581a0db248b0a77aecec196accc52973"),
    .b = HexNumber("b3312fa7e23ee7e4988e056be3f82d19181d9c6efe814112"
                   "0314088f5013875ac656398d8a2ed19d2a85c8edd3ec2aef"),
    .gx = HexNumber("aa87ca22be8b05378eb1c71ef320ad746e1d3b628ba79b98"
                    "59f741e082542a385502f25dbf55296c3a545e3872760ab7"),
    .gy = HexNumber("3617de4a96262c6f5d9e98bf9292dc29f8f41dbd289a147c"
                    "e9da3113b5f0b8c00a60b1ce1d7e819d7a431d7c90ea0e5f"),
    .generator_width = 12,  // 32 terms, from 8 MiB.
    // The published key and signature of RFC 6979, appendix A.2.6.
    .example = {
        .secret = HexNumber("6b9d3dad2e1b8c1c05b19875b6659f4de23c3b667bf297ba"
                            "9aa47740787137d896d5724e4c70a825f872c9ea60d2edf5"),
        .x = HexNumber("ec3a4e415b4e19a4568618029f427fa5da9a8bc4ae92e02e"
                       "06aae5286b300c64def8f0ea9055866064a254515480bc13"),
        .y = HexNumber("8015d9b72d7d57244ea8ef9ac0c621896708a59367f9dfb9"
                       "f54ca84b3f1c9db1288b231c3ae0d4fe7344fd2533264720"),
        .agreed = HexNumber("905b8f97a03235c5cb1752a7984727c2e978287ee1afbaaf"
                            "a89e5ca1d4c601702c1c5f5ed8f12ec243da8281f12932a8"),
        .k = HexNumber("180ae9f9aec5438a44bc159a1fcb277c7be54fa20e7cf404"
                       "b490650a8acc414e375572342863c899f9f2edf9747a9b60"),
        .r = HexNumber("21b13d1e013c7fa1392d03c5f99af8b30c570c6f98d4ea8e"
                       "354b63a21d3daa33bde1e888e63355d92fa2b3c36d8fb2cd"),
        .s = HexNumber("f3aa443fb107745bf4bd77cb3891674632068a10ca67e3d4"
                       "5db2266fa7d1feebefdc63eccd1ac42ec0cb8668a4fa0ab0"),
    }};
// clang-format on

}  // namespace siglane
