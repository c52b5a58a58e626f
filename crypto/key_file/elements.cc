#include "crypto/key_file/elements.h"

#include <openssl/asn1.h>

#include <algorithm>

#include "crypto/key_file/openssl.h"

namespace siglane::key_file {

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

std::string NameOfNid(int nid) {
  if (nid == NID_undef) return "(unknown)";
  if (nid == NID_rsaEncryption) return "RSA";
  const char* nist = EC_curve_nid2nist(nid);
  return nist != nullptr ? nist : OBJ_nid2sn(nid);
}

}  // namespace siglane::key_file
