// The elements of DER, as views into a key file.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace siglane::key_file {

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
std::optional<Element> TakeElement(std::string_view& der);

// Empty unless the whole body is well formed.
Elements Children(const Element& parent);

bool Begins(const Elements& elements, std::initializer_list<uint8_t> tags);

// OpenSSL's number for an object identifier, and a name for that in a message.
int Nid(const Element& oid);
std::string NameOfNid(int nid);

}  // namespace siglane::key_file
