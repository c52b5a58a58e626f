#pragma once

#include <array>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include "bgpsec/wire.h"
#include "gateway/messages/update.h"

namespace siglane::gateway {

class StoredAttributes;
using SharedAttributes = boost::intrusive_ptr<const StoredAttributes>;

// A copy of Attributes in one allocation, since a full table has over a
// million.
class StoredAttributes {
 public:
  static SharedAttributes Of(const Attributes& attributes) {
    const std::array parts = {attributes.next_hop, attributes.path,
                              attributes.communities, attributes.others};
    size_t size = sizeof(StoredAttributes);
    for (const ByteView part : parts) size += part.size();
    auto* stored = new (operator new(size)) StoredAttributes;
    auto* next = reinterpret_cast<uint8_t*>(stored + 1);
    for (size_t i = 0; i < parts.size(); ++i) {
      stored->sizes_[i] = parts[i].size();
      next = bgpsec::StoreBytes(parts[i], next);
    }
    return stored;
  }

  Attributes view() const {
    const auto* next = reinterpret_cast<const uint8_t*>(this + 1);
    const auto take = [&next](size_t size) {
      return ByteView(std::exchange(next, next + size), size);
    };
    return {take(sizes_[0]), take(sizes_[1]), take(sizes_[2]), take(sizes_[3])};
  }

  size_t size() const {
    return size_t{sizes_[0]} + sizes_[1] + sizes_[2] + sizes_[3];
  }

 private:
  friend void intrusive_ptr_add_ref(const StoredAttributes* stored) {
    ++stored->references_;
  }
  friend void intrusive_ptr_release(const StoredAttributes* stored) {
    if (--stored->references_ == 0)
      operator delete(const_cast<StoredAttributes*>(stored));
  }

  mutable uint32_t references_ = 0;
  std::array<uint16_t, 4> sizes_;
};

inline size_t SizeOf(const SharedAttributes& attributes) {
  return attributes ? attributes->size() : 0;
}

}  // namespace siglane::gateway
