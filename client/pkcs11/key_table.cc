#include "client/pkcs11/key_table.h"

#include <algorithm>
#include <memory>
#include <string_view>
#include <tuple>

namespace siglane::pkcs11 {

bool Matches(const Object& object, Template wanted) {
  return std::ranges::all_of(
      wanted, [&](const CK_ATTRIBUTE& one) { return object.Has(one); });
}

void KeyTable::Replace(std::vector<KeyVersion> versions) {
  std::ranges::sort(versions, {}, [](const KeyVersion& one) {
    return std::tuple<bool, std::string_view, std::string_view>(
        !one.current, one.id, one.ski);
  });
  std::vector<Entries::iterator> listed;
  std::map<CK_OBJECT_HANDLE, SharedObject> objects;
  for (KeyVersion& version : versions) {
    const auto [place, added] = entries_.try_emplace({version.id, version.ski});
    Entry& entry = place->second;
    if (added) entry = {NewHandle(), NewHandle(), NewHandle()};
    entry.certificate_is_set = false;
    listed.push_back(place);

    const SharedObject known = Find(entry.private_key);
    if (known != nullptr && *known->key() == version) {
      for (const auto handle :
           {entry.private_key, entry.public_key, entry.certificate}) {
        objects[handle] = Find(handle);
      }
    } else {
      const auto key = std::make_shared<const KeyVersion>(std::move(version));
      objects[entry.private_key] = Object::PrivateKeyOf(key);
      objects[entry.public_key] = Object::PublicKeyOf(key);
    }
  }
  listed_.swap(listed);
  objects_.swap(objects);
  if (entries_.size() <= kMaxRemembered) return;
  std::erase_if(entries_, [this](const auto& entry) {
    return !objects_.contains(entry.second.private_key);
  });
}

std::set<std::string> KeyTable::IdsToAskForCertificates(Template wanted) const {
  constexpr CK_OBJECT_CLASS kClass = CKO_CERTIFICATE;
  std::vector<CK_ATTRIBUTE> names;  // What a certificate shares with its key.
  for (const CK_ATTRIBUTE& one : wanted) {
    if (one.type == CKA_CLASS && BytesAt(one.pValue, one.ulValueLen) !=
                                     BytesAt(&kClass, sizeof(kClass))) {
      return {};
    }
    if (one.type == CKA_ID || one.type == CKA_LABEL) names.push_back(one);
  }
  std::set<std::string> ids;
  for (const auto& place : listed_) {
    const Entry& entry = place->second;
    if (!entry.certificate_is_set && Matches(*Find(entry.public_key), names)) {
      ids.insert(place->first.first);
    }
  }
  return ids;
}

void KeyTable::SetCertificates(const std::string& id,
                               const std::vector<KeyVersion>& versions) {
  for (auto place = entries_.lower_bound({id, ""});
       place != entries_.end() && place->first.first == id; ++place) {
    Entry& entry = place->second;
    const SharedObject half = Find(entry.public_key);
    if (half == nullptr) continue;
    // The label is its key's, even if there has been a rotation since the list.
    KeyVersion key = *half->key();
    const auto found = std::ranges::find(versions, key.ski, &KeyVersion::ski);
    if (found != versions.end()) key.certificate = found->certificate;
    objects_[entry.certificate] = Object::CertificateOf(key);
    entry.certificate_is_set = true;
  }
}

std::vector<CK_OBJECT_HANDLE> KeyTable::Search(Template wanted) const {
  std::vector<CK_OBJECT_HANDLE> handles;
  for (const auto& place : listed_) {
    const Entry& entry = place->second;
    for (const auto handle :
         {entry.private_key, entry.public_key, entry.certificate}) {
      const SharedObject object = Find(handle);
      if (object != nullptr && Matches(*object, wanted))
        handles.push_back(handle);
    }
  }
  return handles;
}

SharedObject KeyTable::Find(CK_OBJECT_HANDLE handle) const {
  const auto found = objects_.find(handle);
  return found == objects_.end() ? nullptr : found->second;
}

}  // namespace siglane::pkcs11
