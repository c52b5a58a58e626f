// The rest of PKCS#11's functions, which a module must have even to refuse
// them.

#include "client/pkcs11/token.h"

namespace {

CK_RV Refuse(CK_RV code = CKR_FUNCTION_NOT_SUPPORTED) {
  const CK_RV state = siglane::pkcs11::Guarded(
      [] { siglane::pkcs11::Token::Get().RequireInitialized(); });
  return state == CKR_OK ? code : state;
}

}  // namespace

CK_RV C_InitToken(CK_SLOT_ID, CK_BYTE*, CK_ULONG, CK_BYTE*) { return Refuse(); }
CK_RV C_InitPIN(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG) { return Refuse(); }
CK_RV C_SetPIN(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG) {
  return Refuse();
}
CK_RV C_GetOperationState(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG*) {
  return Refuse();
}
CK_RV C_SetOperationState(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG,
                          CK_OBJECT_HANDLE, CK_OBJECT_HANDLE) {
  return Refuse();
}
CK_RV C_CreateObject(CK_SESSION_HANDLE, CK_ATTRIBUTE*, CK_ULONG,
                     CK_OBJECT_HANDLE*) {
  return Refuse();
}
CK_RV C_CopyObject(CK_SESSION_HANDLE, CK_OBJECT_HANDLE, CK_ATTRIBUTE*, CK_ULONG,
                   CK_OBJECT_HANDLE*) {
  return Refuse();
}
CK_RV C_SetAttributeValue(CK_SESSION_HANDLE, CK_OBJECT_HANDLE, CK_ATTRIBUTE*,
                          CK_ULONG) {
  return Refuse();
}
CK_RV C_EncryptInit(CK_SESSION_HANDLE, CK_MECHANISM*, CK_OBJECT_HANDLE) {
  return Refuse();
}
CK_RV C_Encrypt(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG*) {
  return Refuse();
}
CK_RV C_EncryptUpdate(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG, CK_BYTE*,
                      CK_ULONG*) {
  return Refuse();
}
CK_RV C_EncryptFinal(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG*) {
  return Refuse();
}
CK_RV C_DecryptInit(CK_SESSION_HANDLE, CK_MECHANISM*, CK_OBJECT_HANDLE) {
  return Refuse();
}
CK_RV C_Decrypt(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG*) {
  return Refuse();
}
CK_RV C_DecryptUpdate(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG, CK_BYTE*,
                      CK_ULONG*) {
  return Refuse();
}
CK_RV C_DecryptFinal(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG*) {
  return Refuse();
}
CK_RV C_DigestInit(CK_SESSION_HANDLE, CK_MECHANISM*) { return Refuse(); }
CK_RV C_Digest(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG*) {
  return Refuse();
}
CK_RV C_DigestUpdate(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG) { return Refuse(); }
CK_RV C_DigestKey(CK_SESSION_HANDLE, CK_OBJECT_HANDLE) { return Refuse(); }
CK_RV C_DigestFinal(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG*) { return Refuse(); }
CK_RV C_SignRecoverInit(CK_SESSION_HANDLE, CK_MECHANISM*, CK_OBJECT_HANDLE) {
  return Refuse();
}
CK_RV C_SignRecover(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG, CK_BYTE*,
                    CK_ULONG*) {
  return Refuse();
}
CK_RV C_VerifyRecoverInit(CK_SESSION_HANDLE, CK_MECHANISM*, CK_OBJECT_HANDLE) {
  return Refuse();
}
CK_RV C_VerifyRecover(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG, CK_BYTE*,
                      CK_ULONG*) {
  return Refuse();
}
CK_RV C_DigestEncryptUpdate(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG, CK_BYTE*,
                            CK_ULONG*) {
  return Refuse();
}
CK_RV C_DecryptDigestUpdate(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG, CK_BYTE*,
                            CK_ULONG*) {
  return Refuse();
}
CK_RV C_SignEncryptUpdate(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG, CK_BYTE*,
                          CK_ULONG*) {
  return Refuse();
}
CK_RV C_DecryptVerifyUpdate(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG, CK_BYTE*,
                            CK_ULONG*) {
  return Refuse();
}
CK_RV C_GenerateKey(CK_SESSION_HANDLE, CK_MECHANISM*, CK_ATTRIBUTE*, CK_ULONG,
                    CK_OBJECT_HANDLE*) {
  return Refuse();
}
CK_RV C_GenerateKeyPair(CK_SESSION_HANDLE, CK_MECHANISM*, CK_ATTRIBUTE*,
                        CK_ULONG, CK_ATTRIBUTE*, CK_ULONG, CK_OBJECT_HANDLE*,
                        CK_OBJECT_HANDLE*) {
  return Refuse();
}
CK_RV C_WrapKey(CK_SESSION_HANDLE, CK_MECHANISM*, CK_OBJECT_HANDLE,
                CK_OBJECT_HANDLE, CK_BYTE*, CK_ULONG*) {
  return Refuse();
}
CK_RV C_UnwrapKey(CK_SESSION_HANDLE, CK_MECHANISM*, CK_OBJECT_HANDLE, CK_BYTE*,
                  CK_ULONG, CK_ATTRIBUTE*, CK_ULONG, CK_OBJECT_HANDLE*) {
  return Refuse();
}
CK_RV C_WaitForSlotEvent(CK_FLAGS, CK_SLOT_ID*, void*) { return Refuse(); }

CK_RV C_SeedRandom(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG) {
  return Refuse(CKR_RANDOM_NO_RNG);
}
CK_RV C_GenerateRandom(CK_SESSION_HANDLE, CK_BYTE*, CK_ULONG) {
  return Refuse(CKR_RANDOM_NO_RNG);
}
CK_RV C_GetFunctionStatus(CK_SESSION_HANDLE) {
  return Refuse(CKR_FUNCTION_NOT_PARALLEL);
}
CK_RV C_CancelFunction(CK_SESSION_HANDLE) {
  return Refuse(CKR_FUNCTION_NOT_PARALLEL);
}
