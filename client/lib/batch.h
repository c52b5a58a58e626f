// Items of one group, from the first that is added to the last result.

#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "client/lib/call.h"
#include "client/lib/item.h"
#include "client/lib/results.h"

namespace siglane::client {

class Batch;
struct Waiter;

// Batches that wait to be sent, by the time from which they may be.
using Lane = std::multimap<Time, Batch*>;

// Whom an item's result is for.
struct Owner {
  void* tag;       // For a waiter, where to put the result.
  Waiter* waiter;  // Null if the item was submitted.
};

class Batch : public Call {
 public:
  // Enough to hide the cost of a call. Smaller batches than the server's limits
  // keep it busy while the next is filled, and spread over replicas.
  static constexpr size_t kFullItems = 1024;
  static constexpr size_t kFullBytes = size_t{1} << 20;

  Batch(const std::string& of_group, Time last_moment);

  Method method() const { return static_cast<Method>(group[0]); }
  bool full() const {
    return owners.size() >= kFullItems || request.size() >= kFullBytes;
  }
  // An item that is larger than a full batch travels alone.
  bool HasRoomFor(const Item& item) const {
    return request.size() + item.public_key.size() + item.body.size() <=
           kFullBytes;
  }
  void Add(const Item& item, Owner owner);
  // Moves the later half of the items to the empty `other`.
  void Split(Batch& other);

  // After a call that did not fail. It fails now if the response is unusable.
  void Decode();
  // In place of a call, for the items of a KeyWatch.
  void Answer(KeyChange change);
  // With the failure, if there is one. Valid while the batch is.
  siglane_result ResultOf(size_t index) const;

  const std::string group;
  const Time deadline;
  std::vector<Owner> owners;

  // The engine's.
  std::list<Batch>::iterator place;
  bool open = false;  // Items may still be added.
  unsigned attempts = 0;
  std::optional<Lane::iterator> turn;  // While it is in a lane.
  size_t submitted_items = 0;          // That have yet to be collected.
  size_t submitted_bytes = 0;
  size_t next_owner = 0;

 private:
  struct ListedKey {
    uint32_t index;
    uint32_t offset;  // In the request.
    uint32_t size;
  };

  uint32_t IndexOf(std::string_view public_key);

  absl::flat_hash_map<size_t, ListedKey> keys_;  // By their hashes.
  uint32_t key_count_ = 0;
  std::vector<siglane_result> results_;
  KeyChange change_;
};

}  // namespace siglane::client
