#include "client/pkcs11/token.h"

#include <pthread.h>

#include <algorithm>
#include <set>
#include <string>
#include <utility>

namespace siglane::pkcs11 {
namespace {

// Programs search several times for each key. A session's first search asks the
// service anyway.
constexpr std::chrono::seconds kListLifetime(1);

}  // namespace

Token& Token::Get() {
  static Token& token = *new Token;
  return token;
}

Token::Token() {
  const auto in_child = [] {
    Get().inherited_ = true;
    Get().mutex_.unlock();
  };
  if (pthread_atfork([] { Get().mutex_.lock(); }, [] { Get().mutex_.unlock(); },
                     in_child) != 0) {
    throw std::bad_alloc();
  }
}

Token::Lock Token::Enter() {
  Lock lock(mutex_);
  Require(service_ != nullptr, CKR_CRYPTOKI_NOT_INITIALIZED);
  return lock;
}

void Token::RequireInitialized() { Enter(); }

void Token::Reset(std::shared_ptr<Service>& service, Sessions& sessions) {
  service_.swap(service);
  sessions_.swap(sessions);
  secret_keys_.clear();
  inherited_ = false;
  logged_in_ = false;
}

void Token::Initialize() {
  auto service = std::make_shared<Service>();
  Sessions sessions;
  const Lock lock(mutex_);
  Require(service_ == nullptr || inherited_, CKR_CRYPTOKI_ALREADY_INITIALIZED);
  Reset(service, sessions);
}

void Token::Finalize() {
  std::shared_ptr<Service> service;
  Sessions sessions;
  const Lock lock = Enter();
  Reset(service, sessions);
}

Token::Session& Token::SessionOf(CK_SESSION_HANDLE session) {
  const auto found = sessions_.find(session);
  Require(found != sessions_.end(), CKR_SESSION_HANDLE_INVALID);
  return found->second;
}

Token::SessionCounts Token::CountSessions() {
  const Lock lock = Enter();
  SessionCounts counts = {sessions_.size(), 0};
  for (const auto& [handle, session] : sessions_) {
    if ((session.flags & CKF_RW_SESSION) != 0) ++counts.writing;
  }
  return counts;
}

// Nothing can be written, but OpenSSH and others open no other kind of session.
CK_SESSION_HANDLE Token::OpenSession(CK_FLAGS flags) {
  const Lock lock = Enter();
  Require((flags & CKF_SERIAL_SESSION) != 0,
          CKR_SESSION_PARALLEL_NOT_SUPPORTED);
  Require(sessions_.size() < kMaxSessions, CKR_SESSION_COUNT);
  sessions_[++last_session_].flags =
      flags & (CKF_SERIAL_SESSION | CKF_RW_SESSION);
  return last_session_;
}

void Token::CloseSession(CK_SESSION_HANDLE session) {
  const Lock lock = Enter();
  Require(sessions_.erase(session) > 0, CKR_SESSION_HANDLE_INVALID);
  std::erase_if(secret_keys_, [session](const auto& entry) {
    return entry.second.session == session;
  });
  if (sessions_.empty()) logged_in_ = false;
}

void Token::CloseAllSessions() {
  const Lock lock = Enter();
  sessions_.clear();
  secret_keys_.clear();
  logged_in_ = false;
}

CK_SESSION_INFO Token::GetSessionInfo(CK_SESSION_HANDLE session) {
  const Lock lock = Enter();
  const CK_FLAGS flags = SessionOf(session).flags;
  if ((flags & CKF_RW_SESSION) != 0) {
    return {kSlot, logged_in_ ? CKS_RW_USER_FUNCTIONS : CKS_RW_PUBLIC_SESSION,
            flags, 0};
  }
  return {kSlot, logged_in_ ? CKS_RO_USER_FUNCTIONS : CKS_RO_PUBLIC_SESSION,
          flags, 0};
}

// It changes only the state that sessions report.
void Token::Login(CK_SESSION_HANDLE session, CK_USER_TYPE user) {
  const Lock lock = Enter();
  SessionOf(session);
  if (user == CKU_CONTEXT_SPECIFIC) return;
  Require(user == CKU_USER, CKR_USER_TYPE_INVALID);
  Require(!std::exchange(logged_in_, true), CKR_USER_ALREADY_LOGGED_IN);
}

void Token::Logout(CK_SESSION_HANDLE session) {
  const Lock lock = Enter();
  SessionOf(session);
  Require(std::exchange(logged_in_, false), CKR_USER_NOT_LOGGED_IN);
}

SharedObject Token::ObjectOf(CK_OBJECT_HANDLE object, CK_RV otherwise) const {
  const auto secret = secret_keys_.find(object);
  SharedObject found =
      secret == secret_keys_.end() ? keys_.Find(object) : secret->second.object;
  Require(found != nullptr, otherwise);
  return found;
}

SharedObject Token::GetObject(CK_SESSION_HANDLE session,
                              CK_OBJECT_HANDLE object) {
  const Lock lock = Enter();
  SessionOf(session);
  return ObjectOf(object, CKR_OBJECT_HANDLE_INVALID);
}

void Token::DestroyObject(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object) {
  const Lock lock = Enter();
  SessionOf(session);
  Require(ObjectOf(object, CKR_OBJECT_HANDLE_INVALID)->IsTrue(CKA_DESTROYABLE),
          CKR_ACTION_PROHIBITED);
  secret_keys_.erase(object);
}

void Token::FindObjectsInit(CK_SESSION_HANDLE session, Template wanted) {
  std::shared_ptr<Service> service;  // To outlast the lock.
  Lock lock = Enter();
  Require(!SessionOf(session).found, CKR_OPERATION_ACTIVE);
  service = service_;
  const auto versions = [&](const std::string& id) {
    lock.unlock();
    std::vector<KeyVersion> answer = service->Versions(id);
    lock.lock();
    SessionOf(session);
    return answer;
  };
  const Clock::time_point now = Clock::now();
  if (!SessionOf(session).has_searched || now > listed_at_ + kListLifetime) {
    keys_.Replace(versions(""));
    listed_at_ = now;
    SessionOf(session).has_searched = true;
  }
  // Another thread's list may come between two answers, and add a key.
  std::set<std::string> asked;
  for (bool more = true; std::exchange(more, false);) {
    for (const std::string& id : keys_.IdsToAskForCertificates(wanted)) {
      if (!asked.insert(id).second) continue;
      keys_.SetCertificates(id, versions(id));
      more = true;
    }
  }

  std::vector<CK_OBJECT_HANDLE> found = keys_.Search(wanted);
  for (const auto& [handle, secret] : secret_keys_) {
    if (Matches(*secret.object, wanted)) found.push_back(handle);
  }
  std::ranges::reverse(found);
  SessionOf(session).found = std::move(found);
}

size_t Token::FindObjects(CK_SESSION_HANDLE session,
                          std::span<CK_OBJECT_HANDLE> found) {
  const Lock lock = Enter();
  auto& rest = SessionOf(session).found;
  if (!rest) throw Error{CKR_OPERATION_NOT_INITIALIZED};
  const size_t count = std::min(found.size(), rest->size());
  std::copy_n(rest->rbegin(), count, found.begin());
  rest->resize(rest->size() - count);
  return count;
}

void Token::FindObjectsFinal(CK_SESSION_HANDLE session) {
  const Lock lock = Enter();
  Require(std::exchange(SessionOf(session).found, std::nullopt).has_value(),
          CKR_OPERATION_NOT_INITIALIZED);
}

Object::Key Token::KeyFor(CK_ATTRIBUTE_TYPE use, CK_OBJECT_HANDLE key) const {
  const SharedObject object = ObjectOf(key, CKR_KEY_HANDLE_INVALID);
  if (object->key() == nullptr) {
    throw Error{object->object_class() == CKO_SECRET_KEY
                    ? CKR_KEY_TYPE_INCONSISTENT
                    : CKR_KEY_HANDLE_INVALID};
  }
  Require(object->IsTrue(use), CKR_KEY_FUNCTION_NOT_PERMITTED);
  return object->key();
}

void Token::Begin(Use use, CK_SESSION_HANDLE session,
                  const CK_MECHANISM& mechanism, CK_OBJECT_HANDLE key) {
  const Lock lock = Enter();
  std::unique_ptr<Operation>& operation = SessionOf(session).operation(use);
  Require(operation == nullptr, CKR_OPERATION_ACTIVE);
  EcdsaInput input(mechanism);
  operation = std::make_unique<Operation>(Operation{
      service_, KeyFor(use == Use::kSign ? CKA_SIGN : CKA_VERIFY, key),
      std::move(input)});
}

std::unique_ptr<Operation> Token::Take(Use use, CK_SESSION_HANDLE session) {
  const Lock lock = Enter();
  std::unique_ptr<Operation>& operation = SessionOf(session).operation(use);
  Require(operation != nullptr, CKR_OPERATION_NOT_INITIALIZED);
  return std::move(operation);
}

void Token::PutBack(Use use, CK_SESSION_HANDLE session,
                    std::unique_ptr<Operation> operation) {
  const Lock lock = Enter();
  SessionOf(session).operation(use).swap(operation);
}

CK_OBJECT_HANDLE Token::DeriveKey(CK_SESSION_HANDLE session,
                                  const CK_MECHANISM& mechanism,
                                  CK_OBJECT_HANDLE base_key, Template wanted) {
  std::shared_ptr<Service> service;  // To outlast the lock.
  Lock lock = Enter();
  SessionOf(session);
  Require(mechanism.mechanism == CKM_ECDH1_DERIVE, CKR_MECHANISM_INVALID);
  const Object::Key key = KeyFor(CKA_DERIVE, base_key);
  service = service_;
  lock.unlock();

  Object unfinished = Object::SecretKey(wanted, key->curve->bytes());
  const Client::Result result =
      service->Derive(*key, PeerPointOf(mechanism, *key->curve));
  SharedObject secret =
      std::move(unfinished).WithSecret(ViewOf(result->output));

  lock.lock();
  SessionOf(session);
  Require(secret_keys_.size() < kMaxSecretKeys, CKR_DEVICE_MEMORY);
  secret_keys_[last_secret_key_ += 2] = {session, std::move(secret)};
  return last_secret_key_;
}

}  // namespace siglane::pkcs11
