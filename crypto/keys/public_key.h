#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "crypto/bytes.h"
#include "crypto/curves/served.h"
#include "crypto/der.h"

namespace siglane {

class Backend;

// SHA-1 of the uncompressed point (RFC 6487, section 4.8.2).
using Ski = std::array<uint8_t, 20>;

// A multiple of its curve's generator other than infinity, or on a Montgomery
// curve any number of the right size. Parsing is the only way to get one.
class PublicKey {
 public:
  // Reads a DER SubjectPublicKeyInfo that names the curve, or a bare point.
  // A compressed point costs a square root, some fifty times the rest.
  static std::optional<PublicKey> Parse(const Curve& curve, ByteView bytes,
                                        const Backend& backend);
  // The same on the portable back end, where speed does not matter.
  static std::optional<PublicKey> Parse(const Curve& curve, ByteView bytes);

  // The size of Spki(), which is the longest form of a key unless its curve is
  // binary. Those may also come with explicit parameters.
  static constexpr size_t SpkiSize(const Curve& curve) {
    return der::SizeOf(curve.algorithm.size() +
                       der::SizeOf(1 + curve.point_bytes()));
  }

  const Curve& curve() const { return *curve_; }
  Bytes Point() const;  // Bare and uncompressed, as in a TLS 1.3 key share.
  Bytes Spki() const;
  Ski ComputeSki() const;

  // On a Montgomery curve y is zero.
  Number x() const { return Number::FromWords({words(), curve_->words()}); }
  Number y() const {
    return Number::FromWords({words() + curve_->words(), curve_->words()});
  }
  const uint64_t* words() const { return words_.data(); }  // Of x, then y.

  bool operator==(const PublicKey&) const = default;

  template <class H>
  friend H AbslHashValue(H state, const PublicKey& key) {
    // x has two points at most, which the low word of y all but always parts.
    const size_t size = key.curve_->words();
    return H::combine(
        H::combine_contiguous(std::move(state), key.words(), size),
        key.words_[size]);
  }

 private:
  PublicKey(const Curve& curve, const Number& x, const Number& y);

  const Curve* curve_;
  absl::InlinedVector<uint64_t, 2 * kDefaultCurve.words()> words_;
};

}  // namespace siglane
