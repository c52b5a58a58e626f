// The one token: its sessions and objects. Each function is the PKCS#11
// function of that name, less the checks of its pointers, and throws its Error.

#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "client/pkcs11/key_table.h"
#include "client/pkcs11/mechanism.h"
#include "client/pkcs11/service.h"

namespace siglane::pkcs11 {

enum class Use { kSign, kVerify };

// A signature that is being made or checked.
struct Operation {
  std::shared_ptr<Service> service;
  Object::Key key;
  EcdsaInput input;
  bool in_parts = false;
};

// One lock guards it all. That is never held during a call to the service or
// while hashing, so threads share batches, and fork need not wait for them.
class Token {
 public:
  static constexpr CK_SLOT_ID kSlot = 0;
  static constexpr CK_ULONG kMaxSessions = 65536;
  static constexpr size_t kMaxSecretKeys = 65536;

  // Never destroyed, since a program may finalize it after main.
  static Token& Get();

  // A child may go on with its parent's sessions, or start afresh with this.
  void Initialize();
  void Finalize();
  void RequireInitialized();

  struct SessionCounts {
    CK_ULONG all;
    CK_ULONG writing;
  };
  SessionCounts CountSessions();
  CK_SESSION_HANDLE OpenSession(CK_FLAGS flags);
  void CloseSession(CK_SESSION_HANDLE session);
  void CloseAllSessions();
  CK_SESSION_INFO GetSessionInfo(CK_SESSION_HANDLE session);
  void Login(CK_SESSION_HANDLE session, CK_USER_TYPE user);
  void Logout(CK_SESSION_HANDLE session);

  SharedObject GetObject(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object);
  void DestroyObject(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object);
  void FindObjectsInit(CK_SESSION_HANDLE session, Template wanted);
  size_t FindObjects(CK_SESSION_HANDLE session,
                     std::span<CK_OBJECT_HANDLE> found);
  void FindObjectsFinal(CK_SESSION_HANDLE session);

  void Begin(Use use, CK_SESSION_HANDLE session, const CK_MECHANISM& mechanism,
             CK_OBJECT_HANDLE key);
  // The operation has ended, as any failure requires, unless it is put back.
  std::unique_ptr<Operation> Take(Use use, CK_SESSION_HANDLE session);
  void PutBack(Use use, CK_SESSION_HANDLE session,
               std::unique_ptr<Operation> operation);

  CK_OBJECT_HANDLE DeriveKey(CK_SESSION_HANDLE session,
                             const CK_MECHANISM& mechanism,
                             CK_OBJECT_HANDLE base_key, Template wanted);

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  struct Session {
    std::unique_ptr<Operation>& operation(Use use) {
      return use == Use::kSign ? signing : verifying;
    }

    CK_FLAGS flags;
    bool has_searched = false;
    std::optional<std::vector<CK_OBJECT_HANDLE>> found;  // Last first.
    std::unique_ptr<Operation> signing;
    std::unique_ptr<Operation> verifying;
  };

  using Sessions = std::unordered_map<CK_SESSION_HANDLE, Session>;

  struct SecretKey {
    CK_SESSION_HANDLE session;
    SharedObject object;
  };

  Token();

  // Also requires that it is initialized.
  Lock Enter();
  // Starts afresh with `service`. The old one and its sessions are handed back,
  // to be freed outside the lock, as a client takes the library's locks.
  void Reset(std::shared_ptr<Service>& service, Sessions& sessions);

  // With the lock held.
  Session& SessionOf(CK_SESSION_HANDLE session);
  SharedObject ObjectOf(CK_OBJECT_HANDLE object, CK_RV otherwise) const;
  Object::Key KeyFor(CK_ATTRIBUTE_TYPE use, CK_OBJECT_HANDLE key) const;

  std::mutex mutex_;
  std::shared_ptr<Service> service_;  // Null unless it is initialized.
  bool inherited_ = false;            // It was initialized before fork.
  bool logged_in_ = false;
  Sessions sessions_;
  CK_SESSION_HANDLE last_session_ = 0;
  KeyTable keys_;
  Clock::time_point listed_at_;
  std::map<CK_OBJECT_HANDLE, SecretKey>
      secret_keys_;  // Their handles are even.
  CK_OBJECT_HANDLE last_secret_key_ = 0;
};

}  // namespace siglane::pkcs11
