// Recognises DER objects by their shape, so a wrong extension or PEM label does
// no harm. OpenSSL reads the elements, but OSSL_DECODER is not used. In 3.0 it
// refuses files that open here (RFC 5958's public half, and X25519 with NULL
// parameters), takes explicit parameters whatever their cofactor, names no
// cause, and copies the key to memory that is not locked.

#include <openssl/asn1.h>
#include <openssl/ec.h>
#include <openssl/objects.h>

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <utility>

#include "crypto/key_file/entry.h"
#include "crypto/key_file/openssl.h"
#include "crypto/key_file/text.h"

namespace siglane::key_file {
namespace {

using Kind = Entry::Kind;

enum Tag : uint8_t {
  kInteger = 0x02,
  kBits = 0x03,
  kOctets = 0x04,
  kNull = 0x05,
  kOid = 0x06,
  kSequence = 0x30,
  kImplicit1 = 0x81,
  kExplicit0 = 0xA0,
  kExplicit1 = 0xA1,
};

struct Element {
  uint8_t tag() const { return whole[0]; }

  std::string_view whole;
  std::string_view body;
};
using Elements = std::vector<Element>;

// Takes an element off the front of `der`, if there is one.
std::optional<Element> TakeElement(std::string_view& der) {
  if (der.empty() || der[0] == 0) return std::nullopt;
  const uint8_t* body = AsBytes(der).data();
  long size = 0;
  int tag = 0;
  int tag_class = 0;
  constexpr int kErrorOrIndefinite = 0x81;
  if ((ASN1_get_object(&body, &size, &tag, &tag_class,
                       static_cast<long>(der.size())) &
       kErrorOrIndefinite) != 0) {
    return std::nullopt;
  }
  const size_t header = body - AsBytes(der).data();
  const Element element{der.substr(0, header + size), der.substr(header, size)};
  der.remove_prefix(header + size);
  return element;
}

// Empty unless the whole body is well formed.
Elements Children(const Element& parent) {
  if ((parent.tag() & V_ASN1_CONSTRUCTED) == 0) return {};
  std::string_view body = parent.body;
  Elements children;
  while (const auto child = TakeElement(body)) children.push_back(*child);
  return body.empty() ? children : Elements();
}

bool Begins(const Elements& elements, std::initializer_list<uint8_t> tags) {
  return elements.size() >= tags.size() &&
         std::equal(tags.begin(), tags.end(), elements.begin(),
                    [](uint8_t tag, const Element& element) {
                      return element.tag() == tag;
                    });
}

int Nid(const Element& oid) {
  const uint8_t* next = AsBytes(oid.whole).data();
  const Owned<ASN1_OBJECT, ASN1_OBJECT_free> object(
      d2i_ASN1_OBJECT(nullptr, &next, static_cast<long>(oid.whole.size())));
  return OBJ_obj2nid(object.get());
}

std::string Name(int nid) {
  if (nid == NID_undef) return "(unknown)";
  if (nid == NID_rsaEncryption) return "RSA";
  const char* nist = EC_curve_nid2nist(nid);
  return nist != nullptr ? nist : OBJ_nid2sn(nid);
}

bool SameNumber(const Curve& curve, const Element& a, const Element& b) {
  return a.tag() == b.tag() &&
         FitToSize(a.body, curve.bytes()) == FitToSize(b.body, curve.bytes());
}

// ECParameters of SEC 1, C.2: version, field, {a, b, seed}, G, n, cofactor. The
// seed and the cofactor may be absent, and G compressed.
bool SpellsOut(const Curve& known, const Element& parameters) {
  const Owned<EC_GROUP, EC_GROUP_free> group(
      EC_GROUP_new_by_curve_name(NidOf(known)));
  if (group == nullptr) return false;
  EC_GROUP_set_asn1_flag(group.get(), OPENSSL_EC_EXPLICIT_CURVE);
  const SecretBytes der = ToDer(group.get(), i2d_ECPKParameters);
  std::string_view rest = View(der);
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

// These two set `curve`, or say what is wrong, in words that follow a noun.
std::optional<std::string> ReadCurve(const Elements& parameters,
                                     const Curve*& curve) {
  const bool named = Begins(parameters, {kOid});
  if (!named && !Begins(parameters, {kSequence})) return "that names no curve";
  for (const Curve* known : ServedCurves::kAll) {
    if (known->signs() && (named ? Nid(parameters[0]) == NidOf(*known)
                                 : SpellsOut(*known, parameters[0]))) {
      curve = known;
      return std::nullopt;
    }
  }
  if (named) {
    return "for the curve " + Name(Nid(parameters[0])) + ", not " +
           CurveNames();
  }
  return "whose explicit curve parameters are not those of " +
         CurveNames(/*signing=*/true);
}

std::string OtherAlgorithm(const std::string& name) {
  return "for the algorithm " + name + ", not " + CurveNames();
}

std::optional<std::string> ReadAlgorithm(const Element& identifier,
                                         const Curve*& curve) {
  const Elements fields = Children(identifier);
  if (!Begins(fields, {kOid})) return "that is damaged";
  const int nid = Nid(fields[0]);
  if (nid == NID_X25519) {
    curve = &kX25519;
    // RFC 8410 forbids parameters, but notes that some writers put a NULL.
    if (fields.size() == 1 || fields[1].tag() == kNull) return std::nullopt;
    return "that is damaged";
  }
  if (nid != NID_X9_62_id_ecPublicKey) return OtherAlgorithm(Name(nid));
  return ReadCurve({fields.begin() + 1, fields.end()}, curve);
}

// A BIT STRING's body begins with its count of unused bits.
void AddBits(Entry& entry, const Element& bits) {
  entry.AddPoint(bits.body.starts_with('\0') ? bits.body.substr(1) : "");
}

// ECPrivateKey of RFC 5915. `curve` is what its wrapping names, or null.
Entry ReadSec1(const Elements& fields, const Curve* curve) {
  Entry entry{.kind = Kind::kPrivate, .curve = curve ? curve : &kDefaultCurve};
  if (!Begins(fields, {kInteger, kOctets}) || fields[0].body != "\x01") {
    return std::move(entry).Refuse("that is damaged");
  }
  for (size_t i = 2; i < fields.size(); ++i) {
    const Elements inner = Children(fields[i]);
    if (fields[i].tag() == kExplicit0) {
      if (const auto problem = ReadCurve(inner, entry.curve)) {
        return std::move(entry).Refuse(*problem);
      }
      if (curve != nullptr && curve != entry.curve) {
        return std::move(entry).Refuse("that names two curves");
      }
      curve = entry.curve;
    } else if (fields[i].tag() == kExplicit1 && Begins(inner, {kBits})) {
      AddBits(entry, inner[0]);
    } else {
      return std::move(entry).Refuse("that is damaged");
    }
  }
  if (curve == nullptr) return std::move(entry).Refuse("that names no curve");
  entry.SetScalar(fields[1].body);
  return entry;
}

// OneAsymmetricKey of RFC 5958, which extends PKCS#8.
Entry ReadPkcs8(const Elements& fields) {
  Entry entry{.kind = Kind::kPrivate};
  if (const auto problem = ReadAlgorithm(fields[1], entry.curve)) {
    return std::move(entry).Refuse(*problem);
  }
  std::string_view wrapped = fields[2].body;
  const std::optional<Element> inner = TakeElement(wrapped);
  if (entry.curve->signs()) {
    entry = ReadSec1(inner ? Children(*inner) : Elements(), entry.curve);
  } else if (fields[2].body.size() == entry.curve->bytes()) {
    return std::move(entry).Refuse(
        "for X25519 that lacks the inner OCTET STRING of RFC 8410, as Java 11 "
        "writes it; export it with a later Java");
  } else if (inner && inner->tag() == kOctets && wrapped.empty()) {
    entry.SetScalar(inner->body);  // CurvePrivateKey of RFC 8410.
  } else {
    return std::move(entry).Refuse("that is damaged");
  }
  if (fields.back().tag() == kImplicit1) AddBits(entry, fields.back());
  return entry;
}

Entry ReadSpki(const Elements& fields, Kind kind) {
  Entry entry{.kind = kind};
  if (const auto problem = ReadAlgorithm(fields[0], entry.curve)) {
    return std::move(entry).Refuse(*problem);
  }
  AddBits(entry, fields[1]);
  return entry;
}

// Among the signed fields of a certificate or a request, only the key has the
// shape of a SubjectPublicKeyInfo.
std::optional<Entry> ReadSigned(const Element& signed_part) {
  for (const Element& field : Children(signed_part)) {
    const Elements inner = Children(field);
    if (field.tag() == kSequence && Begins(inner, {kSequence, kBits})) {
      return ReadSpki(inner, Kind::kCertificate);
    }
  }
  return std::nullopt;
}

std::optional<Entry> ReadObject(const Element& object) {
  Entry parameters{.problem = "curve parameters, but no key"};
  if (object.tag() == kOid && Nid(object) != NID_undef) return parameters;
  if (object.tag() != kSequence) return std::nullopt;

  const Elements fields = Children(object);
  if (Begins(fields, {kInteger, kOctets})) return ReadSec1(fields, nullptr);
  if (Begins(fields, {kInteger, kSequence, kOctets})) return ReadPkcs8(fields);
  if (Begins(fields, {kSequence, kBits}))
    return ReadSpki(fields, Kind::kPublic);
  if (Begins(fields, {kSequence, kSequence, kBits}))
    return ReadSigned(fields[0]);
  if (Begins(fields, {kSequence, kOctets})) {
    return Entry{.kind = Kind::kPrivate,
                 .ciphertext = {object.whole.begin(), object.whole.end()}};
  }
  if (Begins(fields, {kInteger, kSequence, kSequence, kOctets})) {
    return parameters;
  }
  if (Begins(fields, {kInteger, kSequence}) && fields[0].body == "\x03") {
    return Entry{.problem =
                     "a PKCS#12 bundle; unpack it with `openssl pkcs12`"};
  }
  if (Begins(fields, {kInteger, kInteger, kInteger, kInteger})) {
    return Entry{.kind = Kind::kPrivate}.Refuse(
        OtherAlgorithm(fields.size() > 6 ? "RSA" : "DSA"));
  }
  if (Begins(fields, {kInteger, kInteger})) {
    if (fields[0].body.size() <= 66) {
      return Entry{.problem = "a signature, not a key"};
    }
    return Entry{.kind = Kind::kPublic}.Refuse(OtherAlgorithm("RSA"));
  }
  return std::nullopt;
}

}  // namespace

// There may be several: `openssl ecparam -genkey` writes the curve first.
std::vector<Entry> ReadDer(std::string_view der) {
  const ErrorMark mark;
  std::vector<Entry> entries;
  // It stops at once in text, whose digits would be taken for lengths.
  while (const std::optional<Element> object = TakeElement(der)) {
    std::optional<Entry> entry = ReadObject(*object);
    if (!entry) break;
    entries.push_back(*std::move(entry));
  }
  return entries;
}

}  // namespace siglane::key_file
