// Any PKCS#11 module, as a program loads and calls it. For the benchmark and
// the tests.

#pragma once

#include <dlfcn.h>
#include <p11-kit/pkcs11.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/strings/str_cat.h"

namespace siglane::loadtest {

// It points to `value`.
template <class T>
CK_ATTRIBUTE Attribute(CK_ATTRIBUTE_TYPE type, const T& value) {
  if constexpr (std::is_scalar_v<T>) {
    return {type, const_cast<T*>(&value), sizeof(value)};
  } else {
    return {type, const_cast<char*>(value.data()), value.size()};
  }
}

inline CK_BYTE* AsInput(std::string_view bytes) {
  return reinterpret_cast<CK_BYTE*>(const_cast<char*>(bytes.data()));
}

inline constexpr CK_BBOOL kYes = CK_TRUE;
inline constexpr CK_BBOOL kNo = CK_FALSE;

// Initialized for as long as the object lasts. What returns no code throws.
class Pkcs11Module {
 public:
  explicit Pkcs11Module(const std::string& path) {
    void* library = dlopen(path.c_str(), RTLD_NOW);
    if (library == nullptr) throw std::runtime_error(dlerror());
    const auto list = reinterpret_cast<CK_C_GetFunctionList>(
        dlsym(library, "C_GetFunctionList"));
    if (list == nullptr) throw std::runtime_error(dlerror());
    Check(list(&functions_));
    CK_C_INITIALIZE_ARGS arguments = {.flags = CKF_OS_LOCKING_OK};
    Check(functions_->C_Initialize(&arguments));
  }
  Pkcs11Module(const Pkcs11Module&) = delete;
  Pkcs11Module& operator=(const Pkcs11Module&) = delete;
  ~Pkcs11Module() { functions_->C_Finalize(nullptr); }

  const CK_FUNCTION_LIST* operator->() const { return functions_; }

  static void Check(CK_RV code) {
    if (code == CKR_OK) return;
    throw std::runtime_error(
        absl::StrCat("a PKCS#11 call failed with 0x", absl::Hex(code)));
  }

  // On the first token.
  CK_SESSION_HANDLE OpenSession() const {
    CK_SLOT_ID slots[16];
    CK_ULONG count = std::size(slots);
    Check(functions_->C_GetSlotList(CK_TRUE, nullptr, &count));
    count = std::size(slots);
    Check(functions_->C_GetSlotList(CK_TRUE, slots, &count));
    if (count == 0) throw std::runtime_error("the module has no token");
    CK_SESSION_HANDLE session = 0;
    Check(functions_->C_OpenSession(slots[0],
                                    CKF_SERIAL_SESSION | CKF_RW_SESSION,
                                    nullptr, nullptr, &session));
    return session;
  }

  std::vector<CK_OBJECT_HANDLE> Find(CK_SESSION_HANDLE session,
                                     std::vector<CK_ATTRIBUTE> wanted) const {
    Check(functions_->C_FindObjectsInit(session, wanted.data(), wanted.size()));
    std::vector<CK_OBJECT_HANDLE> all;
    for (CK_ULONG count = 1; count > 0;) {
      CK_OBJECT_HANDLE some[2];
      Check(functions_->C_FindObjects(session, some, std::size(some), &count));
      all.insert(all.end(), some, some + count);
    }
    Check(functions_->C_FindObjectsFinal(session));
    return all;
  }

  std::string Read(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object,
                   CK_ATTRIBUTE_TYPE type) const {
    CK_ATTRIBUTE attribute = {type};
    Check(functions_->C_GetAttributeValue(session, object, &attribute, 1));
    std::string value(attribute.ulValueLen, '\0');
    attribute.pValue = value.data();
    Check(functions_->C_GetAttributeValue(session, object, &attribute, 1));
    return value;
  }

  CK_RV Sign(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key,
             std::string_view input, std::string& signature,
             CK_MECHANISM_TYPE type = CKM_ECDSA) const {
    CK_MECHANISM mechanism = {type};
    CK_BYTE bytes[132];
    CK_ULONG size = sizeof(bytes);
    CK_RV code = functions_->C_SignInit(session, &mechanism, key);
    if (code == CKR_OK)
      code = functions_->C_Sign(session, AsInput(input), input.size(), bytes,
                                &size);
    signature.assign(reinterpret_cast<const char*>(bytes),
                     code == CKR_OK ? size : 0);
    return code;
  }

 private:
  CK_FUNCTION_LIST* functions_ = nullptr;
};

}  // namespace siglane::loadtest
