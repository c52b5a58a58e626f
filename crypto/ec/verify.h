// Verification: is the x of u1*G + u2*Q, mod n, ECDSA's r or SM2's r - e? All
// of it is public.

#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/types/span.h"
#include "crypto/ec/affine_sums.h"
#include "crypto/ec/arena.h"
#include "crypto/ec/public_mul.h"

namespace siglane::ec {
namespace {

// Sets each job's u1 = e/s and u2 = r/s, as results of MakeOdd. Every s is in
// [1, n - 1].
template <class S, class Int = typename S::Int>
void ComputeScalarsVartime(absl::Span<VerifyJob> jobs, Arena arena) {
  const size_t groups = Groups<S>(jobs.size());
  const auto of_signature = [&](size_t g, Number Signature::* which) {
    return S::Load([&](size_t lane) -> auto& {
      return jobs[ItemAt<S>(g, lane, jobs.size())].signature->*which;
    });
  };
  const auto scalar = [&](size_t g, size_t which) {
    return [&, g, which](size_t lane) -> auto& {
      return PairAt<Int>(jobs[ItemAt<S>(g, lane, jobs.size())].scalars)[which];
    };
  };
  for (const VerifyJob& job : jobs) {
    *PairAt<Int>(job.scalars) =
        ReduceOnce(Resize<Int>(*job.digest), S::kModulus);
  }
  InvertEach(
      groups, arena.Take<S>(groups),
      [&](size_t g) { return of_signature(g, &Signature::s); },
      [&](size_t first, size_t size, S* inverses) {
        // Read as a residue, the plain s is s/R. Its inverse is stored as
        // R^2/s, and R/s is what turns a plain e into a plain e/s.
        for (size_t j = 0; j < size; ++j)
          inverses[j] = FromMontgomery(inverses[j]);
        for (size_t j = 0; j < size; ++j) {
          const size_t g = first + j;
          Store(Reduce(S::Load(scalar(g, 0)) * inverses[j]), scalar(g, 0));
          Store(Reduce(of_signature(g, &Signature::r) * inverses[j]),
                scalar(g, 1));
        }
      },
      kInvertVartime<S>);
  for (const VerifyJob& job : jobs) {
    Int* u = PairAt<Int>(job.scalars);
    u[0] = MakeOdd(u[0], S::kModulus);
    u[1] = MakeOdd(u[1], S::kModulus);
  }
}

// SM2 has u1 = s and u2 = r + s, which Signature::InRange keeps from 0.
template <class S, class Int = typename S::Int>
void ComputeSm2ScalarsVartime(absl::Span<VerifyJob> jobs, Arena /*arena*/) {
  for (const VerifyJob& job : jobs) {
    const Int s = Resize<Int>(job.signature->s);
    Int negated;
    SubBorrow(S::kModulus, s, negated);
    Int* u = PairAt<Int>(job.scalars);
    u[0] = MakeOdd(s, S::kModulus);
    u[1] = MakeOdd(
        SubtractModulo(Resize<Int>(job.signature->r), negated, S::kModulus),
        S::kModulus);
  }
}

// What the sum's x has to be, mod n.
template <class C, class Int = typename C::Int>
Int WantedX(const VerifyJob& job) {
  const Int r = Resize<Int>(job.signature->r);
  if constexpr (!C::kCurve.sm2) return r;
  const Int& n = C::Scalars::kModulus;
  return SubtractModulo(r, ReduceOnce(Resize<Int>(*job.digest), n), n);
}

// Gives each lane's job its verdict. r is compared as r * Z^2 = X, which saves
// an inversion. x may exceed n, so r + n is tried as well when it is below p.
template <class C, class JobAt, class F = typename C::Field>
void JudgeVartime(const Jacobian<F>& point, const JobAt& job) {
  using Int = typename C::Int;
  static constexpr Int kRoom = [] {
    Int room{};
    SubBorrow(F::kModulus, C::Scalars::kModulus, room);
    return room;
  }();

  const F zz = Reduce(Square(point.z));
  Int wanted[F::kLanes];
  unsigned small = 0;
  for (size_t lane = 0; lane < F::kLanes; ++lane) {
    wanted[lane] = WantedX<C>(job(lane));
    small |= (MaskIfLess(wanted[lane], kRoom) & 1) << lane;
  }
  const F r =
      ToMontgomery(F::Load([&](size_t lane) -> auto& { return wanted[lane]; }));
  unsigned matches = F::Lanes(IsZero(r * zz - point.x));
  if (small != 0) {
    const F n = ToMontgomery(F::Broadcast(C::Scalars::kModulus));
    matches |= small & F::Lanes(IsZero(Product(Reduce(r + n), zz) - point.x));
  }
  matches &= ~F::Lanes(IsZero(point.z));
  for (size_t lane = 0; lane < F::kLanes; ++lane) {
    *job(lane).valid = (matches >> lane & 1) != 0;
  }
}

// Notes the generator's terms for job(lane), and then those of its key's table,
// if it has one, in the rows from `first` on.
template <class C, class JobAt, class F = typename C::Field>
void LocateTermsVartime(const Table& generator, const JobAt& job, size_t first,
                        TermList<C>& list) {
  const auto scalars = [&](size_t which) {
    return LoadScalars<F>([&](size_t lane) -> auto& {
      return PairAt<typename C::Int>(job(lane).scalars)[which];
    });
  };
  list.LocateInOnePieceVartime(scalars(0), generator, first);
  if (job(0).table == nullptr) return;
  list.LocateInTablesVartime(
      scalars(1), [&](size_t lane) -> auto& { return *job(lane).table; },
      first + C::Windows(generator.width));
}

inline bool IsSmall(const Table* table) {
  return table != nullptr && table->width == Table::kSmall;
}

// Verifies jobs, a lane each, whose tables all have one width or are all
// absent. It goes chunk by chunk, and fetches the next chunk's table entries
// while it adds up this one's.
template <class C>
class BatchVerifier {
 public:
  BatchVerifier(const Table& generator, absl::Span<VerifyJob* const> jobs)
      : generator_(generator),
        jobs_(jobs),
        generator_terms_(C::Windows(generator.width)),
        key_terms_(C::Terms(jobs[0]->table)),
        key_sums_(IsSmall(jobs[0]->table) ? Table::SmallSteps(C::kCurve) : 1),
        terms_(generator_terms_ + key_terms_) {}

  void RunVartime(Arena arena) {
    const size_t groups = Groups<F>(jobs_.size());
    const size_t most = kLaddersAreAffine<F> && key_terms_ == 0
                            ? kAffineLadders
                            : std::min(kChunkGroups, kChunkRows / terms_);
    const size_t chunks = (groups + most - 1) / most;
    const size_t chunk_groups = (groups + chunks - 1) / chunks;
    const size_t step = chunk_groups * F::kLanes;
    TermList<C> current(chunk_groups * terms_, arena);
    TermList<C> next(chunk_groups * terms_, arena);

    Locate(jobs_.subspan(0, step), current).Finish();
    for (size_t first = 0; first < jobs_.size(); first += step) {
      const size_t rest = std::min(first + step, jobs_.size());
      const Prefetcher<F> prefetcher = Locate(jobs_.subspan(rest, step), next);
      Chunk(jobs_.subspan(first, step), current, prefetcher, arena);
      std::swap(current, next);
    }
  }

 private:
  using F = typename C::Field;

  // A chunk is enough to share the inversions, while more would overflow the L2
  // cache.
  static constexpr size_t kChunkGroups = F::kLanes == 1 ? 32 : 64 / F::kLanes;
  static constexpr size_t kChunkRows =
      52 * (F::kLanes == 1 ? 32 : 88 / F::kLanes);

  static constexpr size_t kAffineLadders = 256;

  Prefetcher<F> Locate(absl::Span<VerifyJob* const> jobs,
                       TermList<C>& list) const {
    const size_t groups = Groups<F>(jobs.size());
    for (size_t g = 0; g < groups; ++g) {
      LocateTermsVartime(
          generator_,
          [&](size_t lane) -> const VerifyJob& {
            return *jobs[ItemAt<F>(g, lane, jobs.size())];
          },
          g* terms_, list);
    }
    return list.Prefetch(groups * terms_ * F::kLanes);
  }

  void Chunk(absl::Span<VerifyJob* const> jobs, const TermList<C>& list,
             const Prefetcher<F>& prefetcher, Arena arena) const {
    const size_t groups = Groups<F>(jobs.size());
    const auto job = [&](size_t g, size_t lane) -> VerifyJob& {
      return *jobs[ItemAt<F>(g, lane, jobs.size())];
    };
    auto* totals = arena.Take<Jacobian<F>>(groups);
    if (key_terms_ == 0) {
      auto* keys = arena.Take<Affine<F>>(groups);
      for (size_t g = 0; g < groups; ++g) {
        keys[g] = LoadKeys<F>([&](size_t lane) { return job(g, lane).key; });
      }
      MultiplyVartime<C>(
          keys, jobs.size(),
          [&](size_t i) -> auto& {
            return PairAt<typename C::Int>(jobs[i]->scalars)[1];
          },
          totals, arena);
    }

    // The generator's and the key's terms stay in separate sums: a caller can
    // make any of the one equal to any of the other.
    auto* terms = arena.Take<Affine<F>>(groups * terms_);
    const size_t sum_count = (key_sums_ + 1) * groups;
    auto* sums = arena.Take<Sum<F>>(sum_count);
    for (size_t row = 0; row < groups * terms_; ++row)
      list.Load(row, terms[row]);
    const size_t each = key_terms_ / key_sums_;
    for (size_t g = 0; g < groups; ++g) {
      Affine<F>* own = terms + g * terms_;
      for (size_t step = 0; step < key_sums_; ++step) {
        sums[step * groups + g] = {.term = own + generator_terms_ + step * each,
                                   .count = each,
                                   .to_the_end = key_sums_ > 1};
      }
      sums[key_sums_ * groups + g] = {own, generator_terms_};
    }
    ShortenSums<F>({sums, sum_count}, arena, kInvertVartime<F>, prefetcher);

    for (size_t step = 0; step <= key_sums_; ++step) {
      if (step > 0 && step < key_sums_) {
        DoubleEach(totals, groups, Table::kSmallWidth);
      }
      const Sum<F>* side = sums + step * groups;
      for (size_t i = 0; i < side->count; i += side->stride) {
        for (size_t g = 0; g < groups; ++g) {
          if (side == sums && i == 0) {
            totals[g] = ToJacobian(side[g].term[i]);
          } else {
            AddVartime(totals[g], side[g].term[i]);
          }
        }
      }
    }
    for (size_t g = 0; g < groups; ++g) {
      JudgeVartime<C>(totals[g],
                      [&](size_t lane) -> VerifyJob& { return job(g, lane); });
    }
  }

  const Table& generator_;
  const absl::Span<VerifyJob* const> jobs_;
  const size_t generator_terms_;
  const size_t key_terms_;
  const size_t key_sums_;  // One for each step of a small table.
  const size_t terms_;
};

// Leaves the sum of all lanes in every lane.
template <class F, size_t kDistance = F::kLanes / 2>
void SumLanesVartime(Jacobian<F>& p) {
  if constexpr (kDistance > 0) {
    AddVartime(p,
               Jacobian<F>{SwapLanes<kDistance>(p.x), SwapLanes<kDistance>(p.y),
                           SwapLanes<kDistance>(p.z)});
    SumLanesVartime<F, kDistance / 2>(p);
  }
}

// Verifies one job that has a whole table, with its terms spread over the
// lanes.
template <class C, class F = typename C::Field>
void VerifyAloneVartime(const Table& generator, VerifyJob& job, Arena arena) {
  const size_t count =
      C::Windows(generator.width) + C::Windows(job.table->width);
  const size_t rows = Groups<F>(count);
  TermList<C> list(count, arena);
  LocateTermsVartime(generator, [&](size_t) -> auto& { return job; }, 0, list);
  list.SpreadOverLanes(count);
  list.Prefetch(count).Finish();

  Affine<F> term;
  list.Load(0, term);
  Jacobian<F> total = ToJacobian(term);
  for (size_t row = 1; row < rows; ++row) {
    typename F::Word used = {};
    for (size_t lane = 0; lane < F::kLanes; ++lane) {
      used[lane] = row * F::kLanes + lane < count;
    }
    list.Load(row, term);
    Jacobian<F> sum = total;
    AddVartime(sum, term);
    total = SelectPoint(F::MaskFromBit(used), sum, total);
  }
  SumLanesVartime(total);
  JudgeVartime<C>(total, [&](size_t) -> VerifyJob& { return job; });
}

template <class C>
void VerifyVartime(const Table& generator, absl::Span<VerifyJob* const> jobs,
                   Arena arena) {
  using F = typename C::Field;
  if constexpr (F::kLanes > 1) {
    // A group costs about as much as this many items spread out, however empty.
    constexpr size_t kMostAlone = F::kLanes == 4 ? 2 : 3;
    const size_t alone = jobs.size() % F::kLanes;
    if (jobs[0]->table != nullptr && !IsSmall(jobs[0]->table) &&
        alone <= kMostAlone) {
      for (VerifyJob* job : jobs.last(alone))
        VerifyAloneVartime<C>(generator, *job, arena);
      jobs.remove_suffix(alone);
    }
  }
  if (!jobs.empty()) BatchVerifier<C>(generator, jobs).RunVartime(arena);
}

}  // namespace
}  // namespace siglane::ec
