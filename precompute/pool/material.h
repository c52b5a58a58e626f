// The secrets that can be computed ahead of their use.

#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "crypto/backend.h"

namespace siglane {

struct Material {
  enum Kind { kNonces, kKeyPairs };

  // Of its share of the pool. A ready nonce saves nearly all of a signature,
  // but a ready pair only the smaller part of an agreement.
  size_t weight() const { return kind == kNonces ? 6 : 1; }

  const Curve& curve;
  const Kind kind;
  const size_t index;  // In Materials.
};

// Those of the curves that are known when it is made.
class Materials {
 public:
  Materials() {
    for (const Curve* curve : KnownCurves()) {
      if (curve->signs()) all_.push_back({*curve, Material::kNonces, size()});
      all_.push_back({*curve, Material::kKeyPairs, size()});
    }
  }

  // Throws if there is no such thing.
  const Material& Of(const Curve& curve, Material::Kind kind) const {
    const auto found = std::ranges::find_if(all_, [&](const Material& one) {
      return one.curve == curve && one.kind == kind;
    });
    return all_.at(found - all_.begin());
  }

  size_t size() const { return all_.size(); }
  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }

 private:
  std::vector<Material> all_;
};

}  // namespace siglane
