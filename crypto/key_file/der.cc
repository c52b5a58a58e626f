// Recognises DER objects by their shape, so a wrong extension or PEM label does
// no harm. OpenSSL reads the elements, but OSSL_DECODER is not used. In 3.0 it
// refuses files that open here (RFC 5958's public half, and X25519 with NULL
// parameters), takes explicit parameters whatever their cofactor, names no
// cause, and copies the key to memory that is not locked.

#include <openssl/objects.h>

#include <optional>
#include <utility>

#include "crypto/key_file/curve_names.h"
#include "crypto/key_file/elements.h"
#include "crypto/key_file/entry.h"
#include "crypto/key_file/openssl.h"
#include "crypto/key_file/parameters.h"

namespace siglane::key_file {
namespace {

using Kind = Entry::Kind;

// These two set the entry's curve, or say what is wrong, in words that follow a
// noun.
std::optional<std::string> ReadCurve(const Elements& parameters, Entry& entry) {
  if (parameters.empty()) return "that names no curve";
  entry.parameters = parameters[0].whole;
  const absl::StatusOr<const Curve*> curve = CurveOfParameters(parameters[0]);
  if (!curve.ok()) return std::string(curve.status().message());
  entry.curve = *curve;
  return std::nullopt;
}

std::string OtherAlgorithm(const std::string& name) {
  return "for the algorithm " + name + ", not " + CurveNames();
}

std::optional<std::string> ReadAlgorithm(const Element& identifier,
                                         Entry& entry) {
  const Elements fields = Children(identifier);
  if (!Begins(fields, {kOid})) return "that is damaged";
  const int nid = Nid(fields[0]);
  if (nid == NID_X25519) {
    entry.curve = &kX25519;
    // RFC 8410 forbids parameters, but notes that some writers put a NULL.
    if (fields.size() == 1 || fields[1].tag() == kNull) return std::nullopt;
    return "that is damaged";
  }
  // Some writers give SM2's identifier as the algorithm too.
  if (nid == NID_sm2 && fields.size() == 2 &&
      fields[1].whole == fields[0].whole) {
    return ReadCurve(fields, entry);
  }
  if (nid != NID_X9_62_id_ecPublicKey) return OtherAlgorithm(NameOfNid(nid));
  return ReadCurve({fields.begin() + 1, fields.end()}, entry);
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
      if (const auto problem = ReadCurve(inner, entry)) {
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
  if (const auto problem = ReadAlgorithm(fields[1], entry)) {
    return std::move(entry).Refuse(*problem);
  }
  std::string_view wrapped = fields[2].body;
  const std::optional<Element> inner = TakeElement(wrapped);
  if (entry.curve->signs()) {
    std::string parameters = std::move(entry.parameters);
    entry = ReadSec1(inner ? Children(*inner) : Elements(), entry.curve);
    entry.parameters = std::move(parameters);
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
  if (const auto problem = ReadAlgorithm(fields[0], entry)) {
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
  const auto parameters = [&object] {
    return Entry{.problem = "curve parameters, but no key",
                 .parameters = std::string(object.whole)};
  };
  if (object.tag() == kOid && Nid(object) != NID_undef) return parameters();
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
    return parameters();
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
