// The Montgomery ladder of RFC 7748, section 5, written once over the field.

#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "crypto/ec/arena.h"
#include "crypto/ec/digits.h"
#include "crypto/ec/field.h"
#include "crypto/ec/types.h"
#include "crypto/x25519/field.h"

namespace siglane::x25519 {
namespace {

// x is a u-coordinate, and y is not used. The kernels clamp the scalar, and
// take any 256 bits for u.
using Job = ec::PointJob;

// u = x/z.
template <class F>
struct Quotient {
  F x, z;
};

// Stores each lane's quotient as its job's u, or zero if z is zero, for one
// inversion in all.
template <class F>
void StoreQuotients(Quotient<F>* quotients, absl::Span<Job> jobs,
                    ec::Arena& arena) {
  const size_t groups = ec::Groups<F>(jobs.size());
  // Any peer can make z zero, and must not spoil the others' inversion.
  for (Quotient<F>& q : absl::MakeSpan(quotients, groups)) {
    const typename F::Mask infinite = IsZero(q.z);
    q = {Select(infinite, F{}, q.x), Select(infinite, ec::One<F>(), q.z)};
  }
  ec::InvertEach(
      groups, arena.Take<F>(groups),
      [&](size_t g) -> const F& { return quotients[g].z; },
      [&](size_t first, size_t size, const F* inverses) {
        for (size_t g = first; g < first + size; ++g) {
          Store(ec::Product(quotients[g].x, inverses[g - first]),
                [&](size_t lane) -> auto& {
                  return jobs[ec::ItemAt<F>(g, lane, jobs.size())].x;
                });
        }
      });
}

// Two neighbouring multiples of the point u: the one that the last step made by
// doubling, and the one that it made by adding.
template <class F>
struct Rungs {
  decltype(F{} * F{}) double_x, double_z, sum_x, sum_z;
  F u;
  ec::ScalarWords<F> scalar;
};

// The sum is the same in either order, so nothing is swapped: the mask only
// picks the rung to double.
template <class F>
[[gnu::noinline]] void Climb(Rungs<F>& r, typename F::Mask double_the_sum) {
  constexpr uint32_t kA24 = 121665;
  const auto a = Operand(r.double_x + r.double_z);
  const auto b = Operand(r.double_x - r.double_z);
  const auto c = Operand(r.sum_x + r.sum_z);
  const auto d = Operand(r.sum_x - r.sum_z);
  const auto da = d * a;
  const auto cb = c * b;
  const auto aa = Operand(Square(Select(double_the_sum, c, a)));
  const auto bb = Operand(Square(Select(double_the_sum, d, b)));
  const auto difference = Square(da - cb);
  const auto e = Operand(aa - bb);
  const auto scaled = aa + TimesSmall(e, kA24);
  r.sum_x = Square(da + cb);
  r.double_x = aa * bb;
  r.sum_z = r.u * difference;
  r.double_z = e * scaled;
}

// u becomes X25519(scalar, u), which is zero for a point of low order.
template <class F>
size_t MultiplyPoints(absl::Span<Job> jobs, ec::Arena arena) {
  using P = decltype(F{} * F{});
  // Enough to hide a step's latency, and few enough for the L1 cache.
  constexpr size_t kTogether = 4;
  const size_t size = arena.remaining();
  const size_t groups = ec::Groups<F>(jobs.size());
  auto* quotients = arena.Take<Quotient<F>>(groups);
  auto* rungs = arena.Take<Rungs<F>>(kTogether);

  for (size_t first = 0; first < groups; first += kTogether) {
    const size_t count = std::min(kTogether, groups - first);
    for (size_t i = 0; i < count; ++i) {
      const auto job = [&](size_t lane) -> auto& {
        return jobs[ec::ItemAt<F>(first + i, lane, jobs.size())];
      };
      const auto u = [&](size_t lane) -> auto& { return job(lane).x; };
      const P one = P::Broadcast({{1}});
      rungs[i] = {one, P{}, P::Load(u), one, F::Load(u)};
      auto& k = rungs[i].scalar.word;
      F::LoadWords([&](size_t lane) { return ec::ScalarOf<F>(job(lane)); }, k);
      k[0] &= ~uint64_t{7};
      k[3] = (k[3] & ~uint64_t{0} >> 1) | uint64_t{1} << 62;
    }
    // The rung to double changes where a bit differs from the one above. As the
    // lowest bit is clear, the product is the last double.
    for (size_t bit = 255; bit-- > 0;) {
      for (size_t i = 0; i < count; ++i) {
        const auto& k = rungs[i].scalar.word;
        const size_t above = bit + 1;
        const auto change =
            k[bit / 64] >> bit % 64 ^ k[above / 64] >> above % 64;
        Climb(rungs[i], F::MaskFromBit(change & 1));
      }
    }
    for (size_t i = 0; i < count; ++i) {
      quotients[first + i] = {Reduce(rungs[i].double_x),
                              Reduce(rungs[i].double_z)};
    }
  }
  StoreQuotients(quotients, jobs, arena);
  return size - arena.remaining();
}

}  // namespace
}  // namespace siglane::x25519
