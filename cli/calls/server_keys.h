// The server's keys, and the library's items, as the commands need them.

#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "cli/calls/curves.h"
#include "cli/items/items.h"
#include "client/call_options.h"

namespace siglane::cli {

// An empty `id` stands for the server's only key of that purpose, which is 0 if
// any will do. An error names the keys that it has, or is the policy's denial.
// An `id` that cannot be used leaves a line in the audit log.
absl::StatusOr<Client::Key> FindServerKey(Client& client, const std::string& id,
                                          uint32_t purpose);

// The same, or if `ski` is not empty, that version of it.
absl::StatusOr<Client::Key> FindServerKey(Client& client, const std::string& id,
                                          uint32_t purpose,
                                          const std::string& ski);

const char* PurposeName(uint32_t purpose);

// For an item that has been hashed.
template <class LibraryItem>
void SetFormat(const Item& from, LibraryItem& item) {
  constexpr uint32_t kHashes[] = {SIGLANE_SHA224, SIGLANE_SHA256,
                                  SIGLANE_SHA384, SIGLANE_SHA512, SIGLANE_SM3};
  item.hash = kHashes[static_cast<int>(from.hashing.value().hash)];
  if (from.format.encoding == Encoding::kRaw) item.flags |= SIGLANE_RAW;
  if (from.format.low_s) item.flags |= SIGLANE_LOW_S;
}

}  // namespace siglane::cli
