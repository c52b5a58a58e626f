#include "crypto/curves/curve.h"

#include <cstring>

namespace siglane {

Number Curve::Read(const uint8_t* in) const {
  if (signs()) return Number::FromBigEndian({in, bytes()});
  Number value = {};
  std::memcpy(value.word, in, bytes());
  return value;
}

void Curve::Write(const Number& value, uint8_t* out) const {
  if (signs()) return value.ToBigEndian({out, bytes()});
  std::memcpy(out, value.word, bytes());
}

Number Curve::ReadScalar(const uint8_t* in) const {
  return signs() ? Number::FromBigEndian({in, scalar_bytes()}) : Read(in);
}

void Curve::WriteScalar(const Number& value, uint8_t* out) const {
  if (!signs()) return Write(value, out);
  value.ToBigEndian({out, scalar_bytes()});
}

size_t Curve::WritePoint(const Number& x, const Number& y, uint8_t* out) const {
  if (signs()) {
    *out++ = 4;
    Write(y, out + bytes());
  }
  Write(x, out);
  return point_bytes();
}

}  // namespace siglane
