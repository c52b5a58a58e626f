// P-521, from SP 800-186, section 3.2.1.5.

#pragma once

#include "crypto/curves/curve.h"

namespace siglane {

// clang-format off
inline constexpr Curve kP521 = {
    .name = "P-521",
    .label = "p521",
    .algorithm = {"\x30\x10\x06\x07\x2a\x86\x48\xce\x3d\x02\x01"
                  "\x06\x05\x2b\x81\x04\x00\x23", 18},
    .form = Curve::Form::kWeierstrass,
    .bits = 521,
    .p = HexNumber("01ffffffffffffffffffffffffffffffffffffffffff"
                   "ffffffffffffffffffffffffffffffffffffffffffff"
                   "ffffffffffffffffffffffffffffffffffffffffffff"),
    .n = HexNumber("01ffffffffffffffffffffffffffffffffffffffffff"
                   "fffffffffffffffffffffffa51868783bf2f966b7fcc"
                   "0148f709a5d03bb5c9b8899c47aebb6fb71e91386409"),
    .b = HexNumber("0051953eb9618e1c9a1f929a21a0b68540eea2da725b"
                   "99b315f3b8b489918ef109e156193951ec7e937b1652"
                   "c0bd3bb1bf073573df883d2c34f1ef451fd46b503f00"),
    .gx = HexNumber("00c6858e06b70404e9cd9e3ecb662395b4429c648139"
                    "053fb521f828af606b4d3dbaa14b5e77efe75928fe1d"
                    "c127a2ffa8de3348b3c1856a429bf97e7e31c2e5bd66"),
    .gy = HexNumber("011839296a789a3bc0045c8a5fb42c7d1bd998f54449"
                    "579b446817afbd17273e662c97ee72995ef42640c550"
                    "b9013fad0761353c7086a272c24088be94769fd16650"),
    .generator_width = 11,  // 48 terms, from 9 MiB.
    // The published key and signature of RFC 6979, appendix A.2.7.
    .example = {
        .secret = HexNumber("00fad06daa62ba3b25d2fb40133da757205de67f5bb0"
                            "018fee8c86e1b68c7e75caa896eb32f1f47c70855836"
                            "a6d16fcc1466f6d8fbec67db89ec0c08b0e996b83538"),
        .x = HexNumber("01894550d0785932e00eaa23b694f213f8c3121f86dc"
                       "97a04e5a7167db4e5bcd371123d46e45db6b5d5370a7"
                       "f20fb633155d38ffa16d2bd761dcac474b9a2f5023a4"),
        .y = HexNumber("00493101c962cd4d2fddf782285e64584139c2f91b47"
                       "f87ff82354d6630f746a28a0db25741b5b34a828008b"
                       "22acc23f924faafbd4d33f81ea66956dfeaa2bfdfcf5"),
        .agreed = HexNumber("01901b89b20bd70e5683bd9cf00422f38c75237eeb35"
                            "7d78eeb091eff0aba905f8121159aba8b5be730c4b65"
                            "b93dc7357c9f29de67e319c4adb1fc2fdd1bd8444063"),
        .k = HexNumber("00edf38afcaaecab4383358b34d67c9f2216c8382aae"
                       "a44a3dad5fdc9c32575761793fef24eb0fc276dfc4f6"
                       "e3ec476752f043cf01415387470bcbd8678ed2c7e1a0"),
        .r = HexNumber("01511bb4d675114fe266fc4372b87682baecc01d3cc6"
                       "2cf2303c92b3526012659d16876e25c7c1e57648f23b"
                       "73564d67f61c6f14d527d54972810421e7d87589e1a7"),
        .s = HexNumber("004a171143a83163d6df460aaf61522695f207a58b95"
                       "c0644d87e52aa1a347916e4f7a72930b1bc06dbe22ce"
                       "3f58264afd23704cbb63b29b931f7de6c9d949a7ecfc"),
    }};
// clang-format on

}  // namespace siglane
