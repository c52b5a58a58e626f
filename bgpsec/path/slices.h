// Cuts a request's routes into runs of about equal work.

#pragma once

#include <cstddef>
#include <vector>

#include "absl/types/span.h"
#include "bgpsec/path/route.h"

namespace siglane::bgpsec {

using Slice = absl::Span<const Route>;

// The slices cover the routes in order, and none is empty. Each costs at most
// about `signatures` signatures, long paths' hashing included, or is one route.
//
// Validation goes in rounds, the first of which takes one hop of each route. To
// fill the batches, ask for about four times Backend::slice_size().
std::vector<Slice> SliceForValidation(absl::Span<const Route> routes,
                                      size_t signatures);
std::vector<Slice> SliceForSigning(absl::Span<const Route> routes,
                                   size_t signatures);

}  // namespace siglane::bgpsec
