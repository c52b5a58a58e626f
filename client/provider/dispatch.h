// Entries of OpenSSL's tables of functions, with their types checked.

#pragma once

#include <openssl/core_dispatch.h>

#include <exception>
#include <tuple>
#include <utility>

#include "client/provider/builtin.h"

namespace siglane::provider {

inline constexpr OSSL_DISPATCH kEndOfFunctions{};

// The built-in provider's object within one of ours, which may be null.
template <class Wrapper>
void* Inner(const void* wrapper) {
  return wrapper == nullptr ? nullptr
                            : static_cast<const Wrapper*>(wrapper)->inner;
}

// The function with id `kId` and type `Type`. `kTable` is where the built-in
// provider has its counterpart, if one is used.
template <int kId, class Type, Builtin::Functions Builtin::* kTable = nullptr>
struct Function;

template <int kId, class Result, class... Arguments,
          Builtin::Functions Builtin::* kTable>
struct Function<kId, Result(Arguments...), kTable> {
  using Pointer = Result (*)(Arguments...);

  // An exception must not unwind through OpenSSL. Zero and null mean failure.
  template <Pointer kOurs>
  static OSSL_DISPATCH Is() {
    const Pointer guarded = [](Arguments... arguments) -> Result {
      try {
        return kOurs(arguments...);
      } catch (const std::exception&) {
        return Result();
      }
    };
    return {kId, reinterpret_cast<void (*)()>(guarded)};
  }

  static Result CallBuiltin(Arguments... arguments) {
    const auto builtin =
        reinterpret_cast<Pointer>((Builtin::Get().*kTable)[kId]);
    return builtin == nullptr ? Result() : builtin(arguments...);
  }

  // Calls the built-in function. The first arguments are our objects, of the
  // types `Wrappers`, and it gets the inner object of each.
  template <class... Wrappers>
  static Result Forward(Arguments... arguments) {
    std::tuple list(arguments...);
    [&]<size_t... kAt>(std::index_sequence<kAt...>) {
      ((std::get<kAt>(list) = Inner<Wrappers>(std::get<kAt>(list))), ...);
    }(std::index_sequence_for<Wrappers...>());
    return std::apply(CallBuiltin, list);
  }

  template <class... Wrappers>
  static OSSL_DISPATCH Forwarded() {
    return Is<Forward<Wrappers...>>();
  }
};

template <class Object>
Object& As(void* object) {
  return *static_cast<Object*>(object);
}

template <class Object>
const Object& As(const void* object) {
  return *static_cast<const Object*>(object);
}

template <class Object>
void Delete(void* object) {
  delete static_cast<Object*>(object);
}

}  // namespace siglane::provider
