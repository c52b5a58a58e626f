// ECDH and ECDSA on one binary curve. The public functions are those of
// Kernels, with its contracts.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "crypto/backends/kernels.h"
#include "crypto/binary/field.h"
#include "crypto/binary/order.h"

namespace siglane::binary {

class Group {
 public:
  static constexpr size_t kLeastScratch = 2 << 10;

  // The curve is sound, and outlives this.
  Group(const Curve& curve, bool portable);

  size_t MultiplyGenerator(absl::Span<ec::PointJob> jobs,
                           ec::Arena arena) const;
  size_t MultiplyPoints(absl::Span<ec::PointJob> jobs, ec::Arena arena) const;
  size_t CompleteNonces(Slots nonces, ec::Arena arena) const;
  size_t ComputeS(const uint64_t* key, absl::Span<const Digest> digests,
                  Slots nonces, absl::Span<Signature> signatures) const;

  bool IsOnCurveVartime(const Number& x, const Number& y) const;
  Number SolveForY(const Number& x, bool odd) const;
  void ComputeScalarsVartime(absl::Span<ec::VerifyJob> jobs,
                             ec::Arena arena) const;
  void VerifyVartime(absl::Span<ec::VerifyJob* const> jobs,
                     ec::Arena arena) const;

 private:
  struct Part;

  template <class Work>
  static size_t InParts(size_t items, size_t multiples_each, ec::Arena arena,
                        const Work& work);

  Bits Load(const uint64_t* words) const {
    return Bits::FromWords({words, curve_.words()});
  }
  uint64_t MaskIfOnCurve(const Bits& x, const Bits& y) const;
  void MultiplyEach(const Part& part) const;
  void VerifyPartVartime(ec::VerifyJob* const* jobs, const Part& part) const;

  const Curve& curve_;
  const Field field_;
  const Order order_;
  const Bits a_, b_, root_of_b_, gx_, gy_;
  // With a cofactor of 4, that of each bit of an element.
  std::vector<Bits> half_traces_;
};

}  // namespace siglane::binary
