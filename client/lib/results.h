// Responses, read into the structures that the library hands out.

#pragma once

#include <siglane/siglane.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "client/lib/item.h"

namespace siglane::client {

// The results point into `response`. False unless it is well formed and has
// exactly `count` of them.
// A result that does not meet the demands is a failure.
bool DecodeResults(Method method, std::string_view response, size_t count,
                   std::vector<siglane_result>& results,
                   const Demands& demands = {});

struct KeyChange {
  uint64_t key_set_id = 0;
  std::vector<siglane_router_key_id> changed;  // None if any may have.
};

// Nothing if the message of WatchRouterKeys is malformed.
std::optional<KeyChange> DecodeKeyChange(std::string_view message);

// Stands wherever a result could not be made. Freeing it does nothing.
extern const siglane_result kNoResources;

// A copy that owns its strings, and wipes them when it is freed.
const siglane_result* CopyResult(const siglane_result& result) noexcept;
void FreeResult(const siglane_result* result) noexcept;

// Null if the response to ListKeys is malformed. Unless `key_id` is empty,
// other keys are left out, as an older server lists them all.
const siglane_key* const* DecodeKeys(std::string_view response,
                                     std::string_view key_id = {});
void FreeKeys(const siglane_key* const* keys) noexcept;

}  // namespace siglane::client
