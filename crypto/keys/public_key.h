#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "crypto/bytes.h"
#include "crypto/field/integer.h"

namespace siglane {

class Backend;

// SHA-1 of the uncompressed point (RFC 6487, section 4.8.2).
using Ski = std::array<uint8_t, 20>;
Ski SkiOf(ByteView point);

// A point of P-256 other than infinity. Parsing is the only way to get one.
class PublicKey {
 public:
  // Reads a DER SubjectPublicKeyInfo that names the curve, or a bare point.
  // A compressed point costs a square root, some fifty times the rest.
  static std::optional<PublicKey> Parse(ByteView bytes, const Backend& backend);
  // The same on the portable back end, where speed does not matter.
  static std::optional<PublicKey> Parse(ByteView bytes);

  std::array<uint8_t, 65> Point() const;  // 04, x, y.
  std::array<uint8_t, 91> Spki() const;   // With the point uncompressed.
  Ski ComputeSki() const;

  const Int256& x() const { return x_; }
  const Int256& y() const { return y_; }

  bool operator==(const PublicKey&) const = default;

  template <class H>
  friend H AbslHashValue(H state, const PublicKey& key) {
    // x and the parity of y determine the point.
    return H::combine(
        H::combine_contiguous(std::move(state), key.x_.word, Int256::kWords),
        key.y_.word[0]);
  }

 private:
  PublicKey(const Int256& x, const Int256& y) : x_(x), y_(y) {}

  Int256 x_;
  Int256 y_;
};

}  // namespace siglane
