#include "bgpsec/path/slices.h"

#include <algorithm>

#include "bgpsec/path/attribute.h"
#include "bgpsec/wire.h"

namespace siglane::bgpsec {
namespace {

// Work is counted in octets hashed. A signature costs about this many.
constexpr size_t kSignatureWork = 2048;

size_t SigningWork(const Route& route) {
  return kSignatureWork + std::min(route.bgpsec_path.size(), kMaxAttributeSize);
}

// An average hop hashes half of the attribute.
size_t ValidationWork(const Route& route) {
  const ByteView value = route.bgpsec_path;
  const size_t claimed = value.size() < 2 ? 0 : Load16(value.data());
  const size_t hops = std::min(claimed, value.size()) / PathSegment::kSize;
  return std::clamp<size_t>(hops, 1, kMaxHops) *
         (kSignatureWork + std::min(value.size(), kMaxAttributeSize) / 2);
}

std::vector<Slice> Cut(absl::Span<const Route> routes, size_t signatures,
                       size_t (&work_of)(const Route&)) {
  if (routes.empty()) return {};
  size_t total = 0;
  for (const Route& route : routes) total += work_of(route);
  // Sharing the work out evenly leaves no sliver for the last slice.
  const size_t limit =
      std::clamp<size_t>(signatures, 1, total) * kSignatureWork;
  const size_t count = (total + limit - 1) / limit;
  const size_t share = (total + count - 1) / count;

  std::vector<Slice> slices;
  size_t filled = share;
  for (const Route& route : routes) {
    const size_t work = work_of(route);
    if (filled >= share || work >= share) {
      slices.emplace_back(&route, 0);
      filled = 0;
    }
    slices.back() = {slices.back().data(), slices.back().size() + 1};
    filled += work;
  }
  return slices;
}

}  // namespace

std::vector<Slice> SliceForValidation(absl::Span<const Route> routes,
                                      size_t signatures) {
  return Cut(routes, signatures, ValidationWork);
}

std::vector<Slice> SliceForSigning(absl::Span<const Route> routes,
                                   size_t signatures) {
  return Cut(routes, signatures, SigningWork);
}

}  // namespace siglane::bgpsec
