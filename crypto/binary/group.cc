#include "crypto/binary/group.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "crypto/secret/constant_time.h"

namespace siglane::binary {
namespace {

// With this many, the inversions that they share cost next to nothing.
constexpr size_t kMostMultiples = 64;

// Inverts each value, in a Field or an Order, with one inversion. A zero stays
// zero, and does not spoil the others. In an Order the factors of R cancel.
template <class Ring>
void InvertTogether(const Ring& ring, Bits* values, Bits* prefix,
                    size_t count) {
  const auto nonzero = [&](size_t i) {
    return Choose(MaskIfZero(values[i]), Bits{{1}}, values[i]);
  };
  prefix[0] = nonzero(0);
  for (size_t i = 1; i < count; ++i) {
    prefix[i] = ring.Multiply(nonzero(i), prefix[i - 1]);
  }
  Bits inverse = ring.Invert(prefix[count - 1]);
  for (size_t i = count; i-- > 0;) {
    const Bits own = i > 0 ? ring.Multiply(prefix[i - 1], inverse) : inverse;
    if (i > 0) inverse = ring.Multiply(nonzero(i), inverse);
    values[i] = Choose(MaskIfZero(values[i]), {}, own);
  }
}

}  // namespace

// The multiples that share an inversion, and two elements of room for each.
struct Group::Part {
  absl::Span<Multiple> multiples;
  Bits* inverses;
  Bits* prefix;
};

// Calls work(first item, part), and returns the memory taken.
template <class Work>
size_t Group::InParts(size_t items, size_t multiples_each, ec::Arena arena,
                      const Work& work) {
  const size_t size = arena.remaining();
  if (size < kLeastScratch) std::abort();
  const size_t fit = (size - 3 * ec::Arena::kAlignment) /
                     (sizeof(Multiple) + 2 * sizeof(Bits));
  const size_t step =
      std::min(items, std::min(fit, kMostMultiples) / multiples_each);
  auto* multiples = arena.Take<Multiple>(step * multiples_each);
  Bits* inverses = arena.Take<Bits>(step * multiples_each);
  Bits* prefix = arena.Take<Bits>(step * multiples_each);
  for (size_t first = 0; first < items; first += step) {
    const size_t count = std::min(step, items - first) * multiples_each;
    work(first, Part{{multiples, count}, inverses, prefix});
  }
  return size - arena.remaining();
}

Group::Group(const Curve& curve, bool portable)
    : curve_(curve),
      field_(curve, portable),
      order_(curve.n),
      a_(field_.FromPlain(Load(curve.a.word))),
      b_(field_.FromPlain(Load(curve.b.word))),
      root_of_b_(field_.Square(b_, curve.bits - 1)),
      gx_(field_.FromPlain(Load(curve.gx.word))),
      gy_(field_.FromPlain(Load(curve.gy.word))) {
  if (curve.cofactor != 4) return;
  for (Bits bit = {{1}}; half_traces_.size() < curve.bits;
       AddCarry(bit, bit, bit)) {
    half_traces_.push_back(field_.HalfTrace(bit));
  }
}

// The point with x = 0 does not count: its order is 2.
uint64_t Group::MaskIfOnCurve(const Bits& x, const Bits& y) const {
  return ~MaskIfZero(x) &
         MaskIfEqual(field_.Multiply(y, y ^ x),
                     field_.Multiply(field_.Square(x), x ^ a_) ^ b_);
}

// Replaces each (x, y) by its multiple, or by (0, 0) for infinity. The y comes
// from both ends of the ladder, so after a fault in either the point is off the
// curve, and becomes (0, 0) too.
void Group::MultiplyEach(const Part& part) const {
  const Field& f = field_;
  const size_t count = part.multiples.size();
  f.Ladder(root_of_b_, curve_.order_bits, part.multiples);
  // If k = n - 1, then z1 is zero. Any other value gives the product's x.
  const auto usable_z1 = [](const Multiple& m) {
    return Choose(MaskIfZero(m.z1), Bits{{1}}, m.z1);
  };
  for (size_t i = 0; i < count; ++i) {
    const Multiple& m = part.multiples[i];
    part.inverses[i] = f.Multiply(f.Multiply(m.x, usable_z1(m)), m.z0);
  }
  InvertTogether(f, part.inverses, part.prefix, count);
  for (size_t i = 0; i < count; ++i) {
    Multiple& m = part.multiples[i];
    const Bits x_z1 = f.Multiply(m.x, usable_z1(m));
    const Bits x = f.Multiply(f.Multiply(m.x0, x_z1), part.inverses[i]);
    const Bits numerator =
        f.Multiply(m.x0 ^ f.Multiply(m.x, m.z0), m.x1 ^ x_z1) ^
        f.Multiply(f.Square(m.x) ^ m.y, f.Multiply(m.z0, m.z1));
    const Bits offset =
        f.Multiply(f.Multiply(x ^ m.x, numerator), part.inverses[i]);
    const Bits y = m.y ^ Choose(MaskIfZero(m.z1), m.x, offset);
    const uint64_t sound = MaskIfOnCurve(x, y);
    m.x = Choose(sound, x, {});
    m.y = Choose(sound, y, {});
  }
}

size_t Group::MultiplyGenerator(absl::Span<ec::PointJob> jobs,
                                ec::Arena arena) const {
  for (ec::PointJob& job : jobs) {
    job.x = curve_.gx;
    job.y = curve_.gy;
  }
  return MultiplyPoints(jobs, arena);
}

size_t Group::MultiplyPoints(absl::Span<ec::PointJob> jobs,
                             ec::Arena arena) const {
  return InParts(jobs.size(), 1, arena, [&](size_t first, const Part& part) {
    const ec::PointJob* in = &jobs[first];
    for (Multiple& m : part.multiples) {
      m.k = Load(in->scalar);
      m.x = field_.FromPlain(Load(in->x.word));
      m.y = field_.FromPlain(Load(in->y.word));
      ++in;
    }
    MultiplyEach(part);
    ec::PointJob* out = &jobs[first];
    for (const Multiple& m : part.multiples) {
      CopyWords(field_.ToPlain(m.x), out->x);
      CopyWords(field_.ToPlain(m.y), out->y);
      ++out;
    }
  });
}

size_t Group::CompleteNonces(Slots nonces, ec::Arena arena) const {
  return InParts(nonces.size(), 1, arena, [&](size_t first, const Part& part) {
    const size_t count = part.multiples.size();
    for (size_t i = 0; i < count; ++i) {
      part.multiples[i] = {Load(nonces.At(first + i).data()), gx_, gy_};
    }
    MultiplyEach(part);
    for (size_t i = 0; i < count; ++i) {
      part.inverses[i] = order_.Reduce(part.multiples[i].k);
    }
    InvertTogether(order_, part.inverses, part.prefix, count);
    for (size_t i = 0; i < count; ++i) {
      part.inverses[i].ToWords(nonces.At(first + i, 1));
      order_.Reduce(field_.ToPlain(part.multiples[i].x))
          .ToWords(nonces.At(first + i, 2));
    }
  });
}

// s = (e + r d)/k. The signature is all zeros if that is 0, if the nonce is
// spent or fails k * 1/k = 1, or if fork has wiped the key.
size_t Group::ComputeS(const uint64_t* key, absl::Span<const Digest> digests,
                       Slots nonces, absl::Span<Signature> signatures) const {
  const Bits d = order_.TimesRadix(Load(key));
  size_t failures = 0;
  for (size_t i = 0; i < digests.size(); ++i) {
    const Bits k = Load(nonces.At(i).data());
    const Bits inverse = order_.TimesRadix(Load(nonces.At(i, 1).data()));
    const Bits r = Load(nonces.At(i, 2).data());
    const Bits e = order_.Reduce(Load(digests[i].value.word));
    const Bits s =
        order_.Multiply(order_.Add(e, order_.Multiply(r, d)), inverse);
    const uint64_t failed = MaskIfZero(d) | MaskIfZero(r) | MaskIfZero(s) |
                            ~MaskIfEqual(order_.Multiply(k, inverse), {{1}});
    failures -= failed;
    signatures[i].r = Resize<Number>(Choose(failed, {}, r));
    signatures[i].s = Resize<Number>(Choose(failed, {}, s));
  }
  // The digests are fixed now, so r and s become public.
  DeclassifyBytes(signatures.data(), digests.size() * sizeof(Signature));
  return Declassify(failures);
}

// The points whose order is a power of two form a cyclic group. So with a
// cofactor of 2 the multiples of G are the points that can be halved, and with
// 4 those that can be halved twice. A point can be halved if x + a has trace 0.
bool Group::IsOnCurveVartime(const Number& x, const Number& y) const {
  if (std::max(BitWidthVartime(x), BitWidthVartime(y)) > curve_.bits) {
    return false;
  }
  Multiple m = {.k = Load(curve_.n.word),
                .x = field_.FromPlain(Load(x.word)),
                .y = field_.FromPlain(Load(y.word))};
  if (MaskIfOnCurve(m.x, m.y) == 0 || field_.Trace(m.x ^ a_)) return false;
  if (curve_.cofactor == 2) return true;
  if (curve_.cofactor == 4) {
    // The tangent at a half has this slope, and the square of its x is
    // y + (slope + 1) x. Here a and x have trace 0, and squaring keeps a trace.
    Bits slope = {};
    const Bits sum = m.x ^ a_;
    for (size_t i = 0; i < Bits::kWords; ++i) {
      for (uint64_t rest = sum.word[i]; rest != 0; rest &= rest - 1) {
        slope = slope ^ half_traces_[64 * i + std::countr_zero(rest)];
      }
    }
    return !field_.Trace(m.y ^ field_.Multiply(slope, m.x));
  }
  field_.Ladder(root_of_b_, curve_.order_bits, {&m, 1});
  return m.z0 == Bits{};
}

// With y = x h, the equation is h^2 + h = x + a + b/x^2. A compressed point has
// the lowest bit of h.
Number Group::SolveForY(const Number& plain_x, bool odd) const {
  const Bits x = field_.FromPlain(Load(plain_x.word));
  const Bits h = field_.HalfTrace(
      x ^ a_ ^ field_.Multiply(b_, field_.Square(field_.Invert(x))));
  const Bits y = field_.Multiply(x, h);
  return Resize<Number>(
      field_.ToPlain(BitOf(field_.ToPlain(h), 0) == odd ? y : y ^ x));
}

void Group::ComputeScalarsVartime(absl::Span<ec::VerifyJob> jobs,
                                  ec::Arena arena) const {
  const size_t words = curve_.words();
  Bits* inverses = arena.Take<Bits>(jobs.size());
  for (size_t i = 0; i < jobs.size(); ++i) {
    inverses[i] = Load(jobs[i].signature->s.word);
  }
  InvertTogether(order_, inverses, arena.Take<Bits>(jobs.size()), jobs.size());
  for (size_t i = 0; i < jobs.size(); ++i) {
    const ec::VerifyJob& job = jobs[i];
    const Bits inverse = order_.TimesRadix(inverses[i]);
    order_.Multiply(Load(job.digest->word), inverse)
        .ToWords({job.scalars, words});
    order_.Multiply(Load(job.signature->r.word), inverse)
        .ToWords({job.scalars + words, words});
  }
}

void Group::VerifyPartVartime(ec::VerifyJob* const* jobs,
                              const Part& part) const {
  const size_t words = curve_.words();
  const size_t count = part.multiples.size() / 2;
  Multiple* p = part.multiples.data();
  Multiple* q = p + count;
  for (size_t i = 0; i < count; ++i) {
    p[i] = {Load(jobs[i]->scalars), gx_, gy_};
    q[i] = {Load(jobs[i]->scalars + words),
            field_.FromPlain(Load(jobs[i]->key)),
            field_.FromPlain(Load(jobs[i]->key + words))};
  }
  MultiplyEach(part);

  // The slope's denominator is zero only for opposite points.
  const auto equal = [&](size_t i) {
    return p[i].x == q[i].x && p[i].y == q[i].y;
  };
  for (size_t i = 0; i < count; ++i) {
    part.inverses[i] = equal(i) ? p[i].x : p[i].x ^ q[i].x;
  }
  InvertTogether(field_, part.inverses, part.prefix, count);
  for (size_t i = 0; i < count; ++i) {
    // u2 is never 0, so only u1 = 0 excuses a product of (0, 0).
    bool finite = q[i].x != Bits{};
    Bits x = q[i].x;
    if (p[i].k != Bits{}) {
      finite = finite && p[i].x != Bits{} && part.inverses[i] != Bits{};
      const Bits slope =
          field_.Multiply(p[i].y ^ (equal(i) ? field_.Square(p[i].x) : q[i].y),
                          part.inverses[i]);
      x = field_.Square(slope) ^ slope ^ p[i].x ^ q[i].x ^ a_;
    }
    *jobs[i]->valid =
        finite && Resize<Number>(order_.Reduce(field_.ToPlain(x))) ==
                      jobs[i]->signature->r;
  }
}

void Group::VerifyVartime(absl::Span<ec::VerifyJob* const> jobs,
                          ec::Arena arena) const {
  InParts(jobs.size(), 2, arena, [&](size_t first, const Part& part) {
    VerifyPartVartime(&jobs[first], part);
  });
}

}  // namespace siglane::binary
