// Items in the form of the wire. The field numbers are those of proto/, and
// the tests hold them to the generated code.

#pragma once

#include <siglane/siglane.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace siglane::client {

enum class Method : char {
  kVerify,
  kSign,
  kDerive,
  kValidateRoute,
  kSignRoute,
  kListKeys,
  kCheckHealth,
  kWatchRouterKeys  // Not counted below: it waits in no lane.
};
inline constexpr size_t kMethodCount =
    static_cast<size_t>(Method::kCheckHealth) + 1;

struct MethodInfo {
  const char* path;
  // Of the request's repeated field. 0 if it has none: then every item of a
  // batch has the whole response for its output.
  uint32_t item_field;
};
const MethodInfo& InfoOf(Method method);

// Reused from item to item, for its memory.
struct Item {
  Method method() const { return static_cast<Method>(group[0]); }

  // The method, and then the request's other fields. Items share a batch only
  // if this is equal.
  std::string group;
  std::string_view public_key;  // To verify with.
  std::string body;             // The repeated field's value, less key_index.
};

// ListKeys for every version.
struct KeyVersionsItem {
  std::string_view key_id;  // Empty for all keys.
};

// What a request asks in fields that an older server skips, so that the
// response has to show that it was honoured.
struct Demands {
  static Demands OfGroup(std::string_view group);

  uint32_t curve = 0;  // To verify on. 0 for P-256.
  std::string_view key_ski;
};

// Each returns what is wrong with the item, or null.
const char* Encode(const siglane_verify_item& from, Item& item,
                   const siglane_context& context = {});
const char* Encode(const siglane_sign_item& from, Item& item,
                   const siglane_context& context = {});
const char* Encode(const siglane_derive_item& from, Item& item,
                   const siglane_context& context = {});
const char* Encode(const siglane_sign_route_item& from, Item& item,
                   const siglane_context& context = {});
const char* Encode(const siglane_validate_route_item& from, Item& item);
const char* Encode(const KeyVersionsItem& from, Item& item);
const char* Encode(Method without_items, Item& item);

}  // namespace siglane::client
