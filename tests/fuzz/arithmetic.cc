// Every back end against OpenSSL: fields, signing, verifying and key agreement.
// The first byte picks the check and the second the curve. Each four numbers
// after them are one item of a batch.

#include <algorithm>
#include <array>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "crypto/agreement.h"
#include "crypto/backends/kernels.h"
#include "crypto/huge_pages.h"
#include "tests/crypto/oracle.h"
#include "tests/crypto/tested_backends.h"
#include "tests/fuzz/fuzz.h"

namespace siglane::fuzz {
namespace {

using Item = std::array<Number, 4>;
using Items = std::vector<Item>;

// One more than fills the widest lanes.
constexpr size_t kMaxItems = 9;

// Where the CPU lacks IFMA, its logic runs on plain C++ lanes.
const std::vector<const Backend*>& Backends() {
  static const auto kBackends = [] {
    std::vector<const Backend*> all;
    for (const std::string_view name : Backend::Supported()) {
      all.push_back(test::TestedBackend(name));
    }
    const Backend* emulated = test::TestedBackend("emulated_lanes");
    if (emulated != nullptr && all.back()->name() != "ifma") {
      all.push_back(emulated);
    }
    return all;
  }();
  return kBackends;
}

absl::Span<uint8_t> Scratch() {
  static const HugePages kPages = HugePages::Require(Backend::kMinNonceScratch);
  return kPages.bytes().first(Backend::kMinNonceScratch);
}

// Binary curves have only two fields, and their own tests of those.
class Checks : public test::Oracle {
 public:
  explicit Checks(const Curve& curve) : Oracle(curve) {
    if (!curve.has_tables())
      backends_ = {Backends().front(), Backends().back()};
  }

  // In [1, n - 1].
  Number AsScalar(const Number& number) const {
    const Number reduced = n_.Add(number, {});
    return reduced == Number{} ? Number{{1}} : reduced;
  }

  // The first point from this x upwards, so that the input steers its limbs.
  PublicKey AsPoint(Number x) const {
    const test::Modulo& m = curve_.has_tables() ? p_ : n_;
    for (x = m.Add(x, {});; x = m.Add(x, {{1}})) {
      const auto point = PublicKey::Parse(curve_, AsBytes("\2" + BytesOf(x)),
                                          *Backends().front());
      if (point) return *point;
    }
  }

  void CheckFields(const Items& items, bool modulo_n) const {
    const test::Modulo& m = modulo_n ? n_ : p_;
    std::vector<Number> a;
    std::vector<Number> b;
    for (const Item& item : items) {
      a.insert(a.end(), {m.Add(item[0], {}), m.Add(item[2], {})});
      b.insert(b.end(), {m.Add(item[1], {}), m.Add(item[3], {})});
    }
    std::vector<Number> got(a.size());
    for (const Backend* backend : backends_) {
      const Kernels& kernels = backend->KernelsFor(curve_, 64);
      const Number radix =
          m.Of(1, modulo_n ? kernels.scalar_radix_bits : kernels.radix_bits);
      const auto check = [&](FieldOp op, const Number& factor, auto rule) {
        kernels.field_op(op, modulo_n, a, b, absl::MakeSpan(got));
        for (size_t i = 0; i < a.size(); ++i) {
          FUZZ_CHECK(got[i] == m.Add(got[i], {}));
          FUZZ_CHECK(m.Multiply(got[i], factor) == rule(a[i], b[i]));
        }
      };
      using enum FieldOp;
      check(kAdd, {{1}}, [&](auto x, auto y) { return m.Add(x, y); });
      check(kSubtract, {{1}}, [&](auto x, auto y) { return m.Subtract(x, y); });
      check(kHalve, {{2}}, [&](auto x, auto) { return x; });
      check(kMultiply, radix, [&](auto x, auto y) { return m.Multiply(x, y); });
      check(kSquare, radix, [&](auto x, auto) { return m.Multiply(x, x); });
      check(kIsZeroDifference, {{1}},
            [](auto x, auto y) { return Number{{x == y}}; });
    }
  }

  // An item is a nonce and a digest; the first also gives the key.
  void CheckSigning(const Items& items) const {
    Number d = AsScalar(items[0][2]);
    if (curve_.sm2 && d == n_.Of(-1)) d = n_.Of(-2);
    std::vector<Digest> digests;
    std::vector<Number> ks;
    std::vector<Signature> want;
    for (const Item& item : items) {
      ks.push_back(AsScalar(item[0]));
      digests.push_back({item[1]});
      want.push_back(SignatureOf(d, ks.back(), digests.back()));
      if (!want.back().InRange(curve_)) want.back() = {};
    }
    for (const Backend* backend : backends_) {
      const PrivateKey key =
          PrivateKey::FromBytes(curve_, AsBytes(ScalarBytesOf(d)), *backend)
              .value();
      FUZZ_CHECK(key.public_key() == TimesG(d));
      test::OwnedSlots nonces(curve_, ks);
      backend->CompleteNonces(nonces.all(), Scratch());
      std::vector<Signature> got(items.size());
      (void)backend->Sign(key, digests, nonces.all(), absl::MakeSpan(got));
      FUZZ_CHECK(got == want);
    }
  }

  // Random signatures are never valid, so an item gives u1 and u2, from which
  // follows a valid one, and then a number to add to the x that it claims.
  void CheckVerifying(const Items& items, bool known_multiple) const {
    const PublicKey key =
        known_multiple ? TimesG(AsScalar(items[0][3])) : AsPoint(items[0][3]);
    std::vector<VerifyItem> batch;
    std::vector<bool> want;
    for (const Item& item : items) {
      const Number u2 = AsScalar(item[1]);
      const std::optional<PublicKey> sum = Combine(item[0], u2, &key);
      const Number x = sum ? n_.Add(sum->x(), {}) : Number{};
      const Number claimed = n_.Add(x, item[2]);
      batch.push_back(ItemWith(key, item[0], u2, claimed));
      const auto& [r, s] = batch.back().signature;
      want.push_back(sum && claimed == x && r != Number{} && s != Number{});
    }
    static VerifyWorkspace workspace;
    for (const Backend* backend : backends_) {
      std::optional<test::OwnedTable> owned;
      std::vector<const KeyTable*> tables;
      if (curve_.has_tables()) {
        tables.assign(
            items.size(),
            &owned.emplace(*backend, key, Backend::kMinTableWidth).table());
      }
      for (const size_t table_count : {size_t{0}, tables.size()}) {
        bool got[kMaxItems];
        backend->VerifyVartime(batch, {tables.data(), table_count},
                               {got, items.size()}, workspace);
        FUZZ_CHECK(std::equal(want.begin(), want.end(), got));
      }
    }
  }

  // An item is an ephemeral scalar and a peer.
  void CheckAgreement(const Items& items, const Curve& curve) const {
    struct Case {
      Number scalar;
      std::string peer;
      std::string share;
      std::string secret;  // Empty for a peer of low order.
    };
    std::vector<Case> cases;
    for (const Item& item : items) {
      if (curve != kX25519) {
        const Number k = AsScalar(item[0]);
        const PublicKey peer = AsPoint(item[1]);
        cases.push_back({k, std::string(AsChars(peer.Point())),
                         std::string(AsChars(TimesG(k).Point())),
                         BytesOf(Combine({}, k, &peer)->x())});
      } else {
        const Number k = item[0] == Number{} ? Number{{1}} : item[0];
        const std::string peer = BytesOf(item[1]);
        cases.push_back(
            {k, peer,
             test::OpenSslX25519(k, "\x09" + std::string(31, 0)).value(),
             test::OpenSslX25519(k, peer).value_or("")});
      }
    }
    for (const Backend* backend : backends_) {
      test::OwnedSlots pairs(curve, std::vector<Number>(cases.size()));
      std::vector<ByteView> peers;
      for (size_t i = 0; i < cases.size(); ++i) {
        cases[i].scalar.ToWords(pairs.all().At(i));
        peers.push_back(AsBytes(cases[i].peer));
      }
      CompleteKeyPairs(*backend, pairs.all(), Scratch());
      std::vector<Derivation> got(cases.size());
      FUZZ_CHECK(Derive(*backend, pairs.all(), peers, absl::MakeSpan(got),
                        Scratch()) == 0);
      for (size_t i = 0; i < cases.size(); ++i) {
        const bool derived = got[i].status == Derivation::Status::kOk;
        FUZZ_CHECK(derived == !cases[i].secret.empty());
        FUZZ_CHECK(!derived || (AsChars(got[i].secret()) == cases[i].secret &&
                                AsChars(got[i].share()) == cases[i].share));
      }
    }
  }

 private:
  std::vector<const Backend*> backends_ = Backends();
};

const std::vector<const Curve*>& Curves() {
  static const auto kCurves = [] {
    std::vector<const Curve*> all = test::TestedBinaryCurves();
    all.insert(all.begin(), {&kP256, &kP384, &kP521, &kSm2});
    return all;
  }();
  return kCurves;
}

constexpr uint8_t kChecks = 7;

}  // namespace

void Run(std::string_view input) {
  if (input.size() < 2) return;
  const int check = static_cast<uint8_t>(input[0]) % kChecks;
  const Curve& curve =
      *Curves()[static_cast<uint8_t>(input[1]) % Curves().size()];
  Items items(std::min(kMaxItems, (input.size() - 2) / (4 * curve.bytes())));
  if (items.empty()) return;
  const uint8_t* next = AsBytes(input).data() + 2;
  for (Item& item : items) {
    for (Number& number : item) {
      number = curve.Read(next);
      curve.CutToOrder(number.word);
      next += curve.bytes();
    }
  }
  const Checks checks(curve);
  if (check < 2 && curve.has_tables())
    return checks.CheckFields(items, check == 1);
  if (check < 4) return checks.CheckVerifying(items, check == 3);
  if (check == 4 || !curve.agrees()) return checks.CheckSigning(items);
  checks.CheckAgreement(items, check == 6 && curve == kP256 ? kX25519 : curve);
}

std::vector<std::string> Seeds() {
  std::mt19937_64 random(1);
  std::vector<std::string> seeds;
  for (size_t index = 0; index < Curves().size(); ++index) {
    const Curve& curve = *Curves()[index];
    const test::Modulo n = {curve.n, static_cast<int>(curve.order_bits)};
    const std::vector<Number> edges = n.Edges();
    for (char check = 0; check < kChecks; ++check) {
      for (const size_t items : {size_t{1}, size_t{2}, kMaxItems}) {
        // Each other curve gets one of the sizes, as its seeds take longer.
        if (curve != kP256 && items != (curve.has_tables() ? kMaxItems : 2))
          continue;
        std::string seed = {check, static_cast<char>(index)};
        for (size_t i = 0; i < items; ++i) {
          for (const Number& number :
               {edges[random() % edges.size()], n.Lumpy(random),
                Number{{i % 3 == 2}}, n.Of(-1)}) {
            seed += test::Oracle(curve).BytesOf(number);
          }
        }
        seeds.push_back(seed);
      }
    }
  }
  return seeds;
}

}  // namespace siglane::fuzz
