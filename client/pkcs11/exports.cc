// The PKCS#11 functions that the module offers. No exception leaves them.

#include <algorithm>
#include <cstring>
#include <utility>

#include "client/pkcs11/token.h"

namespace siglane::pkcs11 {
namespace {

constexpr CK_VERSION kStandardVersion = {2, 40};
constexpr CK_VERSION kOwnVersion = {SIGLANE_VERSION_MAJOR,
                                    SIGLANE_VERSION_MINOR};
constexpr char kManufacturer[] = "Siglane";

template <size_t kSize>
void SetPadded(unsigned char (&field)[kSize], std::string_view text) {
  std::ranges::fill(field, ' ');
  std::ranges::copy(text.substr(0, kSize), field);
}

// The standard's way to return an array. False if only its size is asked for.
bool MakeRoom(size_t needed, const void* array, CK_ULONG* size) {
  const CK_ULONG room = std::exchange(At(size), needed);
  Require(array == nullptr || room >= needed, CKR_BUFFER_TOO_SMALL);
  return array != nullptr;
}

Token& TokenIn(CK_SLOT_ID slot) {
  Token::Get().RequireInitialized();
  Require(slot == Token::kSlot, CKR_SLOT_ID_INVALID);
  return Token::Get();
}

void CheckLocking(const CK_C_INITIALIZE_ARGS& arguments) {
  const int given =
      (arguments.CreateMutex != nullptr) + (arguments.DestroyMutex != nullptr) +
      (arguments.LockMutex != nullptr) + (arguments.UnlockMutex != nullptr);
  Require(arguments.pReserved == nullptr && (given == 0 || given == 4),
          CKR_ARGUMENTS_BAD);
  Require(given == 0 || (arguments.flags & CKF_OS_LOCKING_OK) != 0,
          CKR_CANT_LOCK);
}

void AddPart(Use use, CK_SESSION_HANDLE session, const CK_BYTE* part,
             CK_ULONG size) {
  std::unique_ptr<Operation> operation = Token::Get().Take(use, session);
  operation->input.Add(BytesAt(part, size));
  operation->in_parts = true;
  Token::Get().PutBack(use, session, std::move(operation));
}

// The whole input of C_Sign or C_Verify. Their Final forms have none.
struct WholeInput {
  const CK_BYTE* bytes;
  CK_ULONG size;
};

plugin::FittedDigest DigestOf(Operation& operation,
                              std::optional<WholeInput> whole) {
  if (whole) {
    Require(!operation.in_parts, CKR_OPERATION_ACTIVE);
    operation.input.Add(BytesAt(whole->bytes, whole->size));
  }
  return operation.input.Finish(*operation.key->curve);
}

void FinishSigning(CK_SESSION_HANDLE session, std::optional<WholeInput> whole,
                   CK_BYTE* signature, CK_ULONG* size) {
  std::unique_ptr<Operation> operation = Token::Get().Take(Use::kSign, session);
  const size_t needed = 2 * operation->key->curve->bytes();
  if (At(size) < needed || signature == nullptr) {
    Token::Get().PutBack(Use::kSign, session, std::move(operation));
    MakeRoom(needed, signature, size);
    return;
  }
  const Client::Result result =
      operation->service->Sign(*operation->key, DigestOf(*operation, whole));
  std::memcpy(signature, result->output.data, needed);
  *size = needed;
}

void FinishVerifying(CK_SESSION_HANDLE session, std::optional<WholeInput> whole,
                     const CK_BYTE* signature, CK_ULONG size) {
  const std::unique_ptr<Operation> operation =
      Token::Get().Take(Use::kVerify, session);
  const KeyVersion& key = *operation->key;
  const plugin::FittedDigest digest = DigestOf(*operation, whole);
  Require(size == 2 * key.curve->bytes(), CKR_SIGNATURE_LEN_RANGE);
  Require(operation->service->Verify(key, digest, BytesAt(signature, size)),
          CKR_SIGNATURE_INVALID);
}

}  // namespace
}  // namespace siglane::pkcs11

// The standard's functions are global, and are all that remains of this file.
using namespace siglane::pkcs11;  // NOLINT(google-build-using-namespace)

CK_RV C_Initialize(void* arguments) {
  return Guarded([&] {
    if (arguments != nullptr)
      CheckLocking(*static_cast<CK_C_INITIALIZE_ARGS*>(arguments));
    Token::Get().Initialize();
  });
}

CK_RV C_Finalize(void* reserved) {
  return Guarded([&] {
    Require(reserved == nullptr, CKR_ARGUMENTS_BAD);
    Token::Get().Finalize();
  });
}

CK_RV C_GetInfo(CK_INFO* info) {
  return Guarded([&] {
    Token::Get().RequireInitialized();
    At(info) = {.cryptokiVersion = kStandardVersion,
                .libraryVersion = kOwnVersion};
    SetPadded(info->manufacturerID, kManufacturer);
    SetPadded(info->libraryDescription, "Keys of a Siglane service");
  });
}

CK_RV C_GetSlotList(CK_BBOOL /*only_with_tokens*/, CK_SLOT_ID* slots,
                    CK_ULONG* count) {
  return Guarded([&] {
    Token::Get().RequireInitialized();
    if (MakeRoom(1, slots, count)) *slots = Token::kSlot;
  });
}

// The token is there even while the service is not, as a program that saw it
// leave would have to open its sessions and find its keys again.
CK_RV C_GetSlotInfo(CK_SLOT_ID slot, CK_SLOT_INFO* info) {
  return Guarded([&] {
    TokenIn(slot);
    At(info) = {.flags = CKF_TOKEN_PRESENT, .firmwareVersion = kOwnVersion};
    SetPadded(info->slotDescription, "Siglane service");
    SetPadded(info->manufacturerID, kManufacturer);
  });
}

CK_RV C_GetTokenInfo(CK_SLOT_ID slot, CK_TOKEN_INFO* info) {
  return Guarded([&] {
    const Token::SessionCounts sessions = TokenIn(slot).CountSessions();
    At(info) = {.flags = CKF_TOKEN_INITIALIZED | CKF_USER_PIN_INITIALIZED,
                .ulMaxSessionCount = Token::kMaxSessions,
                .ulSessionCount = sessions.all,
                .ulMaxRwSessionCount = Token::kMaxSessions,
                .ulRwSessionCount = sessions.writing,
                .ulMaxPinLen = 255,
                .ulMinPinLen = 0,
                .ulTotalPublicMemory = CK_UNAVAILABLE_INFORMATION,
                .ulFreePublicMemory = CK_UNAVAILABLE_INFORMATION,
                .ulTotalPrivateMemory = CK_UNAVAILABLE_INFORMATION,
                .ulFreePrivateMemory = CK_UNAVAILABLE_INFORMATION,
                .firmwareVersion = kOwnVersion};
    // Programs store these in pkcs11: URIs, so they never change.
    SetPadded(info->label, "siglane");
    SetPadded(info->manufacturerID, kManufacturer);
    SetPadded(info->model, "service");
    SetPadded(info->serialNumber, "1");
    SetPadded(info->utcTime, "");
  });
}

CK_RV C_GetMechanismList(CK_SLOT_ID slot, CK_MECHANISM_TYPE* types,
                         CK_ULONG* count) {
  return Guarded([&] {
    TokenIn(slot);
    if (MakeRoom(std::size(kMechanisms), types, count))
      std::ranges::copy(kMechanisms, types);
  });
}

CK_RV C_GetMechanismInfo(CK_SLOT_ID slot, CK_MECHANISM_TYPE type,
                         CK_MECHANISM_INFO* info) {
  return Guarded([&] {
    TokenIn(slot);
    At(info) = DescribeMechanism(type);
  });
}

CK_RV C_OpenSession(CK_SLOT_ID slot, CK_FLAGS flags, void* /*application*/,
                    CK_NOTIFY /*notify*/, CK_SESSION_HANDLE* session) {
  return Guarded([&] {
    CK_SESSION_HANDLE& opened = At(session);
    opened = TokenIn(slot).OpenSession(flags);
  });
}

CK_RV C_CloseSession(CK_SESSION_HANDLE session) {
  return Guarded([&] { Token::Get().CloseSession(session); });
}

CK_RV C_CloseAllSessions(CK_SLOT_ID slot) {
  return Guarded([&] { TokenIn(slot).CloseAllSessions(); });
}

CK_RV C_GetSessionInfo(CK_SESSION_HANDLE session, CK_SESSION_INFO* info) {
  return Guarded([&] { At(info) = Token::Get().GetSessionInfo(session); });
}

CK_RV C_Login(CK_SESSION_HANDLE session, CK_USER_TYPE user,
              CK_UTF8CHAR* /*pin*/, CK_ULONG /*pin_size*/) {
  return Guarded([&] { Token::Get().Login(session, user); });
}

CK_RV C_Logout(CK_SESSION_HANDLE session) {
  return Guarded([&] { Token::Get().Logout(session); });
}

CK_RV C_DestroyObject(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object) {
  return Guarded([&] { Token::Get().DestroyObject(session, object); });
}

CK_RV C_GetObjectSize(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object,
                      CK_ULONG* size) {
  return Guarded([&] {
    Token::Get().GetObject(session, object);
    At(size) = CK_UNAVAILABLE_INFORMATION;
  });
}

CK_RV C_GetAttributeValue(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object,
                          CK_ATTRIBUTE* attributes, CK_ULONG count) {
  return Guarded([&] {
    const CK_RV outcome = Token::Get()
                              .GetObject(session, object)
                              ->Read(ArrayAt(attributes, count));
    Require(outcome == CKR_OK, outcome);
  });
}

CK_RV C_FindObjectsInit(CK_SESSION_HANDLE session, CK_ATTRIBUTE* wanted,
                        CK_ULONG count) {
  return Guarded(
      [&] { Token::Get().FindObjectsInit(session, ArrayAt(wanted, count)); });
}

CK_RV C_FindObjects(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE* found,
                    CK_ULONG room, CK_ULONG* count) {
  return Guarded([&] {
    CK_ULONG& filled = At(count);
    filled = Token::Get().FindObjects(session, ArrayAt(found, room));
  });
}

CK_RV C_FindObjectsFinal(CK_SESSION_HANDLE session) {
  return Guarded([&] { Token::Get().FindObjectsFinal(session); });
}

CK_RV C_SignInit(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism,
                 CK_OBJECT_HANDLE key) {
  return Guarded(
      [&] { Token::Get().Begin(Use::kSign, session, At(mechanism), key); });
}

CK_RV C_Sign(CK_SESSION_HANDLE session, CK_BYTE* input, CK_ULONG input_size,
             CK_BYTE* signature, CK_ULONG* size) {
  return Guarded([&] {
    FinishSigning(session, WholeInput{input, input_size}, signature, size);
  });
}

CK_RV C_SignUpdate(CK_SESSION_HANDLE session, CK_BYTE* part, CK_ULONG size) {
  return Guarded([&] { AddPart(Use::kSign, session, part, size); });
}

CK_RV C_SignFinal(CK_SESSION_HANDLE session, CK_BYTE* signature,
                  CK_ULONG* size) {
  return Guarded(
      [&] { FinishSigning(session, std::nullopt, signature, size); });
}

CK_RV C_VerifyInit(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism,
                   CK_OBJECT_HANDLE key) {
  return Guarded(
      [&] { Token::Get().Begin(Use::kVerify, session, At(mechanism), key); });
}

CK_RV C_Verify(CK_SESSION_HANDLE session, CK_BYTE* input, CK_ULONG input_size,
               CK_BYTE* signature, CK_ULONG size) {
  return Guarded([&] {
    FinishVerifying(session, WholeInput{input, input_size}, signature, size);
  });
}

CK_RV C_VerifyUpdate(CK_SESSION_HANDLE session, CK_BYTE* part, CK_ULONG size) {
  return Guarded([&] { AddPart(Use::kVerify, session, part, size); });
}

CK_RV C_VerifyFinal(CK_SESSION_HANDLE session, CK_BYTE* signature,
                    CK_ULONG size) {
  return Guarded(
      [&] { FinishVerifying(session, std::nullopt, signature, size); });
}

CK_RV C_DeriveKey(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism,
                  CK_OBJECT_HANDLE base_key, CK_ATTRIBUTE* wanted,
                  CK_ULONG count, CK_OBJECT_HANDLE* key) {
  return Guarded([&] {
    CK_OBJECT_HANDLE& derived = At(key);
    derived = Token::Get().DeriveKey(session, At(mechanism), base_key,
                                     ArrayAt(wanted, count));
  });
}

CK_RV C_GetFunctionList(CK_FUNCTION_LIST** list) {
  static CK_FUNCTION_LIST functions = {kStandardVersion,
                                       C_Initialize,
                                       C_Finalize,
                                       C_GetInfo,
                                       C_GetFunctionList,
                                       C_GetSlotList,
                                       C_GetSlotInfo,
                                       C_GetTokenInfo,
                                       C_GetMechanismList,
                                       C_GetMechanismInfo,
                                       C_InitToken,
                                       C_InitPIN,
                                       C_SetPIN,
                                       C_OpenSession,
                                       C_CloseSession,
                                       C_CloseAllSessions,
                                       C_GetSessionInfo,
                                       C_GetOperationState,
                                       C_SetOperationState,
                                       C_Login,
                                       C_Logout,
                                       C_CreateObject,
                                       C_CopyObject,
                                       C_DestroyObject,
                                       C_GetObjectSize,
                                       C_GetAttributeValue,
                                       C_SetAttributeValue,
                                       C_FindObjectsInit,
                                       C_FindObjects,
                                       C_FindObjectsFinal,
                                       C_EncryptInit,
                                       C_Encrypt,
                                       C_EncryptUpdate,
                                       C_EncryptFinal,
                                       C_DecryptInit,
                                       C_Decrypt,
                                       C_DecryptUpdate,
                                       C_DecryptFinal,
                                       C_DigestInit,
                                       C_Digest,
                                       C_DigestUpdate,
                                       C_DigestKey,
                                       C_DigestFinal,
                                       C_SignInit,
                                       C_Sign,
                                       C_SignUpdate,
                                       C_SignFinal,
                                       C_SignRecoverInit,
                                       C_SignRecover,
                                       C_VerifyInit,
                                       C_Verify,
                                       C_VerifyUpdate,
                                       C_VerifyFinal,
                                       C_VerifyRecoverInit,
                                       C_VerifyRecover,
                                       C_DigestEncryptUpdate,
                                       C_DecryptDigestUpdate,
                                       C_SignEncryptUpdate,
                                       C_DecryptVerifyUpdate,
                                       C_GenerateKey,
                                       C_GenerateKeyPair,
                                       C_WrapKey,
                                       C_UnwrapKey,
                                       C_DeriveKey,
                                       C_SeedRandom,
                                       C_GenerateRandom,
                                       C_GetFunctionStatus,
                                       C_CancelFunction,
                                       C_WaitForSlotEvent};
  return Guarded([&] { At(list) = &functions; });
}
