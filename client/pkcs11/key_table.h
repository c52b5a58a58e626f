// The objects that stand for the service's keys, as it last listed them.

#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "client/pkcs11/object.h"

namespace siglane::pkcs11 {

bool Matches(const Object& object, Template wanted);

// A handle names one version of a key, so that what it signs verifies with the
// public key that the program has read, whatever is rotated meanwhile. A
// version that leaves the list and comes back has its old handles.
//
// For one thread at a time. Every handle is odd.
class KeyTable {
 public:
  void Replace(std::vector<KeyVersion> versions);

  // The ids whose certificates might match, and have not been set since
  // Replace.
  std::set<std::string> IdsToAskForCertificates(Template wanted) const;
  void SetCertificates(const std::string& id,
                       const std::vector<KeyVersion>& versions);

  // Current versions come first.
  std::vector<CK_OBJECT_HANDLE> Search(Template wanted) const;
  // Null if there is none.
  SharedObject Find(CK_OBJECT_HANDLE handle) const;

 private:
  // Beyond it, the handles of versions that are not listed are forgotten.
  static constexpr size_t kMaxRemembered = 65536;

  struct Entry {
    CK_OBJECT_HANDLE private_key, public_key, certificate;
    bool certificate_is_set = false;
  };
  using Entries = std::map<std::pair<std::string, std::string>, Entry>;

  CK_OBJECT_HANDLE NewHandle() { return next_handle_ += 2; }

  Entries entries_;  // By id and SKI.
  std::vector<Entries::iterator> listed_;
  std::map<CK_OBJECT_HANDLE, SharedObject> objects_;  // Of those listed.
  CK_OBJECT_HANDLE next_handle_ = 1;
};

}  // namespace siglane::pkcs11
