// PKCS#11's declarations, and the way in which the module's functions fail.

#pragma once

#include <algorithm>
#include <exception>
#include <new>
#include <span>
#include <string_view>

#pragma GCC visibility push(default)
#include <p11-kit/pkcs11.h>
#pragma GCC visibility pop

namespace siglane::pkcs11 {

// Thrown, and returned to the program by Guarded.
struct Error {
  CK_RV code;
};

inline void Require(bool condition, CK_RV otherwise) {
  if (!condition) throw Error{otherwise};
}

template <class Work>
CK_RV Guarded(const Work& work) noexcept try {
  work();
  return CKR_OK;
} catch (const Error& error) {
  return error.code;
} catch (const std::bad_alloc&) {
  return CKR_HOST_MEMORY;
} catch (const std::exception&) {
  return CKR_GENERAL_ERROR;
}

// These three check a program's pointer.

template <class T>
T& At(T* pointer) {
  Require(pointer != nullptr, CKR_ARGUMENTS_BAD);
  return *pointer;
}

template <class T>
std::span<T> ArrayAt(T* first, CK_ULONG count) {
  Require(first != nullptr || count == 0, CKR_ARGUMENTS_BAD);
  return {first, count};
}

inline std::string_view BytesAt(const void* first, CK_ULONG count) {
  return {ArrayAt(static_cast<const char*>(first), count).data(), count};
}

// The attributes that a program looks for, or wants an object to have.
using Template = std::span<const CK_ATTRIBUTE>;

}  // namespace siglane::pkcs11
