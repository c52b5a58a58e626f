// The named binary curves, from SEC 2, version 2, section 3. The examples of
// the four that NIST also has are those of RFC 6979, appendix A.2.

#pragma once

#include "crypto/curves/curve.h"

namespace siglane {

// clang-format off
inline constexpr Curve kSect163k1 = {
    .name = "sect163k1",
    .label = "sect163k1",
    .algorithm = {"\x30\x10\x06\x07\x2a\x86\x48\xce\x3d\x02\x01"
                  "\x06\x05\x2b\x81\x04\x00\x01", 18},
    .form = Curve::Form::kBinary,
    .bits = 163,
    .order_bits = 163,
    .p = HexNumber("800000000000000000000000000000000000000c9"),
    .n = HexNumber("4000000000000000000020108a2e0cc0d99f8a5ef"),
    .a = HexNumber("1"),
    .b = HexNumber("1"),
    .gx = HexNumber("2fe13c0537bbc11acaa07d793de4e6d5e5c94eee8"),
    .gy = HexNumber("289070fb05d38ff58321f2e800536d538ccdaa3d9"),
    .cofactor = 2,
    .example = {
        .secret = HexNumber("9a4d6792295a7f730fc3f2b49cbc0f62e862272f"),
        .x = HexNumber("79aee090db05ec252d5cb4452f356be198a4ff96f"),
        .y = HexNumber("782e29634ddc9a31ef40386e896baa18b53afa5a3"),
        .agreed = HexNumber("1ca598db50dcaf74931e7a113a4ba038e51cd5e87"),
        .k = HexNumber("23af4074c90a02b3fe61d286d5c87f425e6bdd81b"),
        .r = HexNumber("113a63990598a3828c407c0f4d2438d990df99a7f"),
        .s = HexNumber("1313a2e03f5412ddb296a22e2c455335545672d9f"),
    }};

inline constexpr Curve kSect163r1 = {
    .name = "sect163r1",
    .label = "sect163r1",
    .algorithm = {"\x30\x10\x06\x07\x2a\x86\x48\xce\x3d\x02\x01"
                  "\x06\x05\x2b\x81\x04\x00\x02", 18},
    .form = Curve::Form::kBinary,
    .bits = 163,
    .order_bits = 162,
    .p = HexNumber("800000000000000000000000000000000000000c9"),
    .n = HexNumber("3ffffffffffffffffffff48aab689c29ca710279b"),
    .a = HexNumber("7b6882caaefa84f9554ff8428bd88e246d2782ae2"),
    .b = HexNumber("713612dcddcb40aab946bda29ca91f73af958afd9"),
    .gx = HexNumber("369979697ab43897789566789567f787a7876a654"),
    .gy = HexNumber("435edb42efafb2989d51fefce3c80988f41ff883"),
    .cofactor = 2,
    .example = {
        .secret = HexNumber("12b6f79b8e89f6bb4a726c2894109c0632e6d4a2a"),
        .x = HexNumber("7b47c9f3ab15cf42344f34acaa0433453f432ba82"),
        .y = HexNumber("620c0af5c78c9e2597995b6e915277e267917a3ef"),
        .agreed = HexNumber("5020ec2bb0e5b658b5e361cae9cf2c4f3c56b38c7"),
        .k = HexNumber("fbca9ff4bbf26da512c0ebeabc2798833cbec308"),
        .r = HexNumber("1920ab55718abc22f9c2f3a06bb14529c0fefd946"),
        .s = HexNumber("2f88f7b9e911d4ee97bb6a651590644e003da2ab"),
    }};

inline constexpr Curve kSect163r2 = {
    .name = "sect163r2",
    .label = "sect163r2",
    .algorithm = {"\x30\x10\x06\x07\x2a\x86\x48\xce\x3d\x02\x01"
                  "\x06\x05\x2b\x81\x04\x00\x0f", 18},
    .form = Curve::Form::kBinary,
    .bits = 163,
    .order_bits = 163,
    .p = HexNumber("800000000000000000000000000000000000000c9"),
    .n = HexNumber("40000000000000000000292fe77e70c12a4234c33"),
    .a = HexNumber("1"),
    .b = HexNumber("20a601907b8c953ca1481eb10512f78744a3205fd"),
    .gx = HexNumber("3f0eba16286a2d57ea0991168d4994637e8343e36"),
    .gy = HexNumber("d51fbc6c71a0094fa2cdd545b11c5c0c797324f1"),
    .cofactor = 2,
    .example = {
        .secret = HexNumber("35318fc447d48d7e6bc93b48617dddedf26aa658f"),
        .x = HexNumber("126cf562d95a1d77d387ba75a3ea3a1407f23425a"),
        .y = HexNumber("7d7cb5273c94da8ca93049afda18721c24672bd71"),
        .agreed = HexNumber("1f34560e223033c3b2cd2a098ad235d679bc249c4"),
        .k = HexNumber("3d7086a59e6981064a9cdb684653f3a81b6ec0f0b"),
        .r = HexNumber("134e00f78fc1cb9501675d91c401de20ddf228cdc"),
        .s = HexNumber("373273aec6c36cb7bafbb1903a5f5ea6a1d50b624"),
    }};

inline constexpr Curve kSect193r1 = {
    .name = "sect193r1",
    .label = "sect193r1",
    .algorithm = {"\x30\x10\x06\x07\x2a\x86\x48\xce\x3d\x02\x01"
                  "\x06\x05\x2b\x81\x04\x00\x18", 18},
    .form = Curve::Form::kBinary,
    .bits = 193,
    .order_bits = 193,
    .p = HexNumber("2000000000000000000000000000000000000000000008001"),
    .n = HexNumber("1000000000000000000000000c7f34a778f443acc920eba49"),
    .a = HexNumber("17858feb7a98975169e171f77b4087de098ac8a911df7b01"),
    .b = HexNumber("fdfb49bfe6c3a89facadaa7a1e5bbc7cc1c2e5d831478814"),
    .gx = HexNumber("1f481bc5f0ff84a74ad6cdf6fdef4bf6179625372d8c0c5e1"),
    .gy = HexNumber("25e399f2903712ccf3ea9e3a1ad17fb0b3201b6af7ce1b05"),
    .cofactor = 2,
    .example = {
        .secret = HexNumber("e6b2ae8da4608f3ec560fc09bd652b24d297c8c85edc46e7"),
        .x = HexNumber("664a59e0517c8c688d4dc8a05fb4e30810afdc6fd7df89ff"),
        .y = HexNumber("1a6bfa2b7a5a24ddd8e1cd1ee5f3c2b036b444dd39ce038f3"),
        .agreed = HexNumber("7aea11b3b9321dae1eb481cdf1578048484a7ac937dfe4d5"),
        .k = HexNumber("de4ff9f475d56a78cdd3b22c9d34cb975fd47ea22999535b"),
        .r = HexNumber("2560ef8c2668ae19788bf26fb11db5c490d698aeba99ccd1"),
        .s = HexNumber("eb3bb5eefcf2931a6a5a9bc81abe61091538dec7dbc64251"),
    }};

inline constexpr Curve kSect193r2 = {
    .name = "sect193r2",
    .label = "sect193r2",
    .algorithm = {"\x30\x10\x06\x07\x2a\x86\x48\xce\x3d\x02\x01"
                  "\x06\x05\x2b\x81\x04\x00\x19", 18},
    .form = Curve::Form::kBinary,
    .bits = 193,
    .order_bits = 193,
    .p = HexNumber("2000000000000000000000000000000000000000000008001"),
    .n = HexNumber("10000000000000000000000015aab561b005413ccd4ee99d5"),
    .a = HexNumber("163f35a5137c2ce3ea6ed8667190b0bc43ecd69977702709b"),
    .b = HexNumber("c9bb9e8927d4d64c377e2ab2856a5b16e3efb7f61d4316ae"),
    .gx = HexNumber("d9b67d192e0367c803f39e1a7e82ca14a651350aae617e8f"),
    .gy = HexNumber("1ce94335607c304ac29e7defbd9ca01f596f927224cdecf6c"),
    .cofactor = 2,
    .example = {
        .secret = HexNumber("a2f79b68f4b2705e5208eaba566ada52b839fe68bb165321"),
        .x = HexNumber("1d11b2d7717096ffe72dc68cf69d7b492829e9f2120a91fd"),
        .y = HexNumber("152e5723ab7c27434f978f4218c21a7d9aacadd06caaf97a5"),
        .agreed = HexNumber("1a0e2d6af27641e2dcf4c8eff20d2c9edc68e346a8295f3ab"),
        .k = HexNumber("a58af609c6bc81eaa74b0ea3f7445ce68149729fc8d29559"),
        .r = HexNumber("ea6df96d4e18add5130b2dfcfa1885a2343a9a38eac7e207"),
        .s = HexNumber("c9dd6f11a1c9305bb128eb70c90b3c1d01875ad725ab0cfd"),
    }};

inline constexpr Curve kSect233k1 = {
    .name = "sect233k1",
    .label = "sect233k1",
    .algorithm = {"\x30\x10\x06\x07\x2a\x86\x48\xce\x3d\x02\x01"
                  "\x06\x05\x2b\x81\x04\x00\x1a", 18},
    .form = Curve::Form::kBinary,
    .bits = 233,
    .order_bits = 232,
    .p = HexNumber("20000000000000000000000000000000000000004000000000000000001"),
    .n = HexNumber("8000000000000000000000000000069d5bb915bcd46efb1ad5f173abdf"),
    .a = HexNumber("0"),
    .b = HexNumber("1"),
    .gx = HexNumber("17232ba853a7e731af129f22ff4149563a419c26bf50a4c9d6eefad6126"),
    .gy = HexNumber("1db537dece819b7f70f555a67c427a8cd9bf18aeb9b56e0c11056fae6a3"),
    .cofactor = 4,
    .example = {
        .secret = HexNumber("103b2142bdc2a3c3b55080d09df1808f79336da2399f5ca7171d1be9b0"),
        .x = HexNumber("682886f36c68473c1a221720c2b12b9be13458ba907e1c4736595779f2"),
        .y = HexNumber("1b20639b41be0927090999b7817a3b3928d20503a39546044ec13a10309"),
        .agreed = HexNumber("1798c732303a7395fa44ebcd7bd0912aaa46a21bf2b97801e44c56cf144"),
        .k = HexNumber("73552f9cac5774f74f485fa253871f2109a0c86040552eaa67dba92dc9"),
        .r = HexNumber("38ad9c1d2cb29906e7d63c24601ac55736b438fb14f4093d6c32f63a10"),
        .s = HexNumber("647aad2599c21b6ee89be7ff957d98f684b7921de1fd3cc82c079624f4"),
    }};

inline constexpr Curve kSect233r1 = {
    .name = "sect233r1",
    .label = "sect233r1",
    .algorithm = {"\x30\x10\x06\x07\x2a\x86\x48\xce\x3d\x02\x01"
                  "\x06\x05\x2b\x81\x04\x00\x1b", 18},
    .form = Curve::Form::kBinary,
    .bits = 233,
    .order_bits = 233,
    .p = HexNumber("20000000000000000000000000000000000000004000000000000000001"),
    .n = HexNumber("1000000000000000000000000000013e974e72f8a6922031d2603cfe0d7"),
    .a = HexNumber("1"),
    .b = HexNumber("66647ede6c332c7f8c0923bb58213b333b20e9ce4281fe115f7d8f90ad"),
    .gx = HexNumber("fac9dfcbac8313bb2139f1bb755fef65bc391f8b36f8f8eb7371fd558b"),
    .gy = HexNumber("1006a08a41903350678e58528bebf8a0beff867a7ca36716f7e01f81052"),
    .cofactor = 2,
    .example = {
        .secret = HexNumber("7adc13dd5bf34d1ddeeb50b2ce23b5f5e6d18067306d60c5f6ff11e5d3"),
        .x = HexNumber("fb348b3246b473aa7fbb2a01b78d61b62c4221d0f9ab55fc72db3df478"),
        .y = HexNumber("1162fa1f6c6acf7fd8d19fc7d74bdd9104076e833898bc4c042a6e6bebf"),
        .agreed = HexNumber("33d9479f48adc2dda208daa756830f6775b92ab540bc38dfb40bc25ec9"),
        .k = HexNumber("34a53897b0bbdb484302e19bf3f9b34a2abfed639d109a388dc52006b5"),
        .r = HexNumber("a797f3b8aefce7456202df1e46ccc291ea5a49da3d4bdda9a4b62d5e0d"),
        .s = HexNumber("1f6f81da55c22da4152134c661588f4bd6f82fdbaf0c5877096b070dc2"),
    }};
// clang-format on

}  // namespace siglane
