#include "client/lib/batch.h"

#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "client/lib/results.h"
#include "proto/limits.h"
#include "proto/wire.h"

namespace siglane::client {
namespace {

// A signed route grows by a hop, which is well under 256 bytes.
static_assert(Batch::kFullItems <= kMaxBatchItems &&
              Batch::kFullBytes + 256 * Batch::kFullItems <= kMaxResponseBytes);

constexpr uint32_t kPublicKeysField = 1;
constexpr uint32_t kKeyIndexField = 1;

}  // namespace

Batch::Batch(const std::string& of_group, Time last_moment)
    : Call(InfoOf(static_cast<Method>(of_group[0])).path,
           static_cast<Method>(of_group[0]) == Method::kDerive),
      group(of_group),
      deadline(last_moment) {
  request.append(group, 1);
}

// Protobuf lets repeated fields interleave, so a key goes just before the first
// item that needs it. Of two keys with one hash, the second is listed each
// time.
uint32_t Batch::IndexOf(std::string_view public_key) {
  const auto [found, added] = keys_.try_emplace(
      absl::Hash<absl::string_view>()({public_key.data(), public_key.size()}));
  ListedKey& listed = found->second;
  if (!added && std::string_view(request).substr(listed.offset, listed.size) ==
                    public_key) {
    return listed.index;
  }
  wire::Writer(request).add_bytes(kPublicKeysField, public_key);
  if (added) {
    listed = {key_count_,
              static_cast<uint32_t>(request.size() - public_key.size()),
              static_cast<uint32_t>(public_key.size())};
  }
  return key_count_++;
}

void Batch::Add(const Item& item, Owner owner) {
  if (const uint32_t field = InfoOf(method()).item_field; field != 0) {
    std::string key_index;
    const uint32_t index =
        method() == Method::kVerify ? IndexOf(item.public_key) : 0;
    if (index != 0) wire::Writer(key_index).add_uint32(kKeyIndexField, index);
    wire::Writer(request).add_bytes_vectored(field, key_index, item.body);
  }
  owners.push_back(owner);
}

void Batch::Split(Batch& other) {
  const std::string whole = std::move(request);
  const std::vector<Owner> all = std::move(owners);
  request = other.request;
  owners.clear();
  keys_.clear();
  key_count_ = 0;

  std::vector<std::string_view> keys;
  Item item;
  size_t next = 0;
  wire::Reader reader(std::string_view(whole).substr(request.size()));
  for (wire::Field field; reader.Next(field);) {
    if (field.tag != wire::BytesTag(InfoOf(method()).item_field)) {
      keys.push_back(field.bytes);
      continue;
    }
    item.body = field.bytes;
    if (method() == Method::kVerify) {
      item.body.clear();
      item.public_key = keys[0];
      wire::Reader parts(field.bytes);
      for (wire::Field part; parts.Next(part);) {
        if (part.tag == wire::VarintTag(kKeyIndexField)) {
          item.public_key = keys[part.varint];
        } else {
          wire::Writer(item.body).add_bytes(part.tag >> 3, part.bytes);
        }
      }
    }
    const bool moves = next >= all.size() / 2;
    (moves ? other : *this).Add(item, all[next]);
    if (moves && all[next].waiter == nullptr) {
      --submitted_items;
      ++other.submitted_items;
    }
    ++next;
  }
  if (submitted_items == 0) std::swap(submitted_bytes, other.submitted_bytes);
}

void Batch::Decode() {
  if (!DecodeResults(method(), response(), owners.size(), results_,
                     Demands::OfGroup(group))) {
    failure = {SIGLANE_BAD_RESPONSE,
               absl::StrCat("the server at ", server,
                            " did not give one result for each of ",
                            owners.size(), " items")};
  } else if (method() == Method::kCheckHealth && !SaysServing(response())) {
    failure = {SIGLANE_UNAVAILABLE,
               "the server at " + server + " is not serving"};
  }
}

void Batch::Answer(KeyChange change) {
  change_ = std::move(change);
  const auto& ids = change_.changed;
  results_.assign(owners.size(),
                  {.error = "",
                   .output = {ids.data(), ids.size() * sizeof(ids[0])},
                   .key_set_id = change_.key_set_id});
}

siglane_result Batch::ResultOf(size_t index) const {
  if (!failure) return results_[index];
  if (failure.status == SIGLANE_NO_RESOURCES) return kNoResources;
  if (failure.status == SIGLANE_FORKED) {
    return {.status = SIGLANE_FORKED,
            .error = "the item was submitted before the process forked"};
  }
  return {.status = failure.status, .error = failure.message.c_str()};
}

}  // namespace siglane::client
