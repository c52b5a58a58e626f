#include "crypto/binary/kernels.h"

#include <cstdlib>
#include <mutex>
#include <utility>

#include "crypto/binary/curves.h"
#include "crypto/binary/group.h"

namespace siglane {
namespace binary {
namespace {

// A kernel's arguments do not name its curve, so each curve that there can be
// has functions of its own, for each of the two fields.
struct Served {
  std::once_flag once;
  const Group* group = nullptr;  // Threads may use it as the process exits.
  Kernels kernels = {};
};

constexpr size_t kMostServed =
    2 * (NamedBinaryCurves().size() + kMaxGenericCurves);
constinit Served served[kMostServed];

// Converts to any kernel's type, as a call of kMethod on that place's Group.
template <size_t kPlace, auto kMethod>
struct Forward {
  template <class Result, class... Arguments>
  using Kernel = Result (*)(Arguments...);

  template <class Result, class... Arguments>
  // NOLINTNEXTLINE(google-explicit-constructor): the member gives the type.
  constexpr operator Kernel<Result, Arguments...>() const {
    return [](Arguments... arguments) {
      return (served[kPlace].group->*kMethod)(arguments...);
    };
  }
};

template <size_t kPlace>
Kernels KernelsAt() {
  return {
      .lanes = 1,
      .least_to_sign = 1,
      .least_scratch = Group::kLeastScratch,
      .multiply_generator = Forward<kPlace, &Group::MultiplyGenerator>(),
      .multiply_points = Forward<kPlace, &Group::MultiplyPoints>(),
      .complete_nonces = Forward<kPlace, &Group::CompleteNonces>(),
      .compute_s = Forward<kPlace, &Group::ComputeS>(),
      .is_on_curve_vartime = Forward<kPlace, &Group::IsOnCurveVartime>(),
      .solve_for_y = Forward<kPlace, &Group::SolveForY>(),
      .compute_scalars_vartime =
          Forward<kPlace, &Group::ComputeScalarsVartime>(),
      .verify_vartime = Forward<kPlace, &Group::VerifyVartime>(),
  };
}

template <size_t... kPlaces>
Kernels KernelsAmong(size_t place, std::index_sequence<kPlaces...>) {
  static constexpr Kernels (*kMakers[])() = {KernelsAt<kPlaces>...};
  return kMakers[place]();
}

size_t IndexOf(const Curve& curve) {
  size_t index = 0;
  for (const auto curves : {NamedBinaryCurves(), GenericBinaryCurves()}) {
    for (const Curve* known : curves) {
      if (*known == curve) return index;
      ++index;
    }
  }
  std::abort();
}

}  // namespace
}  // namespace binary

const Kernels& BinaryKernels(const Curve& curve, bool portable) {
  const size_t place = 2 * binary::IndexOf(curve) + (portable ? 1 : 0);
  binary::Served& entry = binary::served[place];
  std::call_once(entry.once, [&] {
    entry.group = new binary::Group(curve, portable);
    entry.kernels = binary::KernelsAmong(
        place, std::make_index_sequence<binary::kMostServed>());
    entry.kernels.curve = &curve;
  });
  return entry.kernels;
}

}  // namespace siglane
