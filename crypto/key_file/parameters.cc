#include "crypto/key_file/parameters.h"

#include "base/errors.h"
#include "crypto/binary/curves.h"
#include "crypto/key_file/curve_names.h"
#include "crypto/key_file/entry.h"
#include "crypto/key_file/openssl.h"
#include "crypto/key_file/text.h"

namespace siglane::key_file {
namespace {

bool SameNumber(const Curve& curve, const Element& a, const Element& b) {
  return a.tag() == b.tag() &&
         FitToSize(a.body, curve.bytes()) == FitToSize(b.body, curve.bytes());
}

// ECParameters of SEC 1, C.2: version, field, {a, b, seed}, G, n, cofactor. The
// seed and the cofactor may be absent, and G compressed.
bool SpellsOut(const Curve& known, const Element& parameters) {
  const std::string der = ExplicitParameters(NidOf(known));
  if (der.empty()) return false;
  std::string_view rest = der;
  const Elements want = Children(TakeElement(rest).value());
  const Elements got = Children(parameters);
  if (got.size() > want.size() ||
      !Begins(got, {kInteger, kSequence, kSequence, kOctets, kInteger})) {
    return false;
  }
  for (const size_t i : {0, 1, 4, 5}) {
    if (i < got.size() && got[i].whole != want[i].whole) return false;
  }
  const Elements curve = Children(got[2]);
  const Elements ours = Children(want[2]);
  Entry generators{.curve = &known};
  generators.AddPoint(got[3].body);
  generators.AddPoint(want[3].body);
  return curve.size() >= 2 && curve.size() <= ours.size() &&
         SameNumber(known, curve[0], ours[0]) &&
         SameNumber(known, curve[1], ours[1]) &&
         (curve.size() == 2 || curve[2].whole == ours[2].whole) &&
         generators.points.size() == 2 &&
         generators.points[0] == generators.points[1];
}

bool IsOverABinaryField(std::string_view der) {
  const std::optional<Element> parameters = TakeElement(der);
  const Elements fields = parameters ? Children(*parameters) : Elements();
  if (!Begins(fields, {kInteger, kSequence})) return false;
  const Elements field = Children(fields[1]);
  return Begins(field, {kOid}) &&
         Nid(field[0]) == NID_X9_62_characteristic_two_field;
}

}  // namespace

absl::StatusOr<const Curve*> CurveOfParameters(const Element& parameters) {
  const bool named = parameters.tag() == kOid;
  if (!named && parameters.tag() != kSequence) {
    return Invalid("that names no curve");
  }
  const int nid = named ? Nid(parameters) : NID_undef;
  for (const Curve* known : ServedCurves::kAll) {
    if (known->signs() &&
        (named ? nid == NidOf(*known) : SpellsOut(*known, parameters))) {
      return known;
    }
  }
  if (const Curve* binary = FindBinaryCurve(AsBytes(parameters.whole))) {
    return binary;
  }
  const std::string spelt =
      named ? ExplicitParameters(nid) : std::string(parameters.whole);
  if (IsOverABinaryField(spelt)) {
    return Invalid(named ? "for the binary curve " + NameOfNid(nid) + ", which"
                         : "whose explicit curve parameters are those of a "
                           "binary curve that",
                   kUndefinedCurve);
  }
  if (named) {
    return Invalid("for the curve ", NameOfNid(nid), ", not ", CurveNames());
  }
  return Invalid("whose explicit curve parameters are not those of ",
                 CurveNames(/*signing=*/true));
}

std::string ExplicitParameters(int nid) {
  const ErrorMark mark;
  const Owned<EC_GROUP, EC_GROUP_free> group(EC_GROUP_new_by_curve_name(nid));
  if (group == nullptr) return "";
  EC_GROUP_set_asn1_flag(group.get(), OPENSSL_EC_EXPLICIT_CURVE);
  return std::string(View(ToDer(group.get(), i2d_ECPKParameters)));
}

}  // namespace siglane::key_file
