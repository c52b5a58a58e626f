// The binary curves that this process knows: the named ones, and the generic
// ones that its operator defines. Any thread may call any of these.

#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "crypto/binary/named_curves.h"
#include "crypto/bytes.h"
#include "crypto/curves/curve.h"

namespace siglane {

using NamedBinaryCurveList =
    CurveList<kSect163k1, kSect163r1, kSect163r2, kSect193r1, kSect193r2,
              kSect233k1, kSect233r1>;

inline constexpr size_t kMaxGenericCurves = 8;
inline constexpr size_t kMaxCurveNameSize = 32;

constexpr absl::Span<const Curve* const> NamedBinaryCurves() {
  return NamedBinaryCurveList::kAll;
}

// Those defined so far, in that order. They last as long as the process.
absl::Span<const Curve* const> GenericBinaryCurves();

// Adds a generic curve, given the DER of its ECParameters: explicit ones, or
// the OID of a binary curve that OpenSSL knows. The name is its label too. To
// repeat a definition changes nothing, and gives the same curve.
//
// An error says what is wrong with the name or the parameters, and quotes
// neither.
absl::StatusOr<const Curve*> DefineBinaryCurve(std::string_view name,
                                               ByteView ec_parameters);

// The curve of these ECParameters, or null. Explicit ones match by value,
// whatever their seed and their generator's form. If a generic curve repeats a
// named one, the OID gives the named one and explicit parameters the generic.
const Curve* FindBinaryCurve(ByteView ec_parameters);

}  // namespace siglane
