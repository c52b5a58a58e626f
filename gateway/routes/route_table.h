#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "bgpsec/path/prefix.h"
#include "gateway/routes/stored_attributes.h"

namespace siglane::gateway {

using bgpsec::Prefix;

// A large table is read at random, and on small pages each look would wait for
// the page's address as well as for its contents.
template <class T>
struct HugePageAllocator : std::allocator<T> {
  template <class U>
  struct rebind {
    using other = HugePageAllocator<U>;
  };

  HugePageAllocator() = default;
  template <class U>
  explicit HugePageAllocator(const HugePageAllocator<U>&) {}

  T* allocate(size_t count) {
    constexpr size_t kHugePage = size_t{2} << 20;
    T* memory = std::allocator<T>::allocate(count);
    void* first = memory;
    if (size_t size = count * sizeof(T);
        std::align(kHugePage, kHugePage, first, size)) {
      madvise(first, size / kHugePage * kHugePage, MADV_HUGEPAGE);
    }
    return memory;
  }
};

// The routes that stand in one direction of a connection, counted by `State`,
// and those among them that must be looked at again.
template <class State, size_t kStates>
class RouteTable {
 public:
  struct Route {
    SharedAttributes attributes;  // Null if it will never be sent again.
    uint32_t stamp = 0;           // The owner's.
    State state = {};             // Set it through the table.
    bool marked = false;
  };
  using Entry = std::pair<const Prefix, Route>;

  size_t size() const { return routes_.size(); }
  size_t count(State state) const {
    return counts_[static_cast<size_t>(state)];
  }

  // The bytes that a limit on routes allows are a generous average for each.
  bool Exceeds(size_t max_routes) const {
    return size() > max_routes ||
           bytes_ > std::max(max_routes, size_t{512}) * 2048;
  }

  // Makes a Find or Put that comes a little later faster.
  void Prefetch(const Prefix& prefix) const { routes_.prefetch(prefix); }

  // Entries stay where they are until the next Put.
  Entry* Find(const Prefix& prefix) {
    const auto found = routes_.find(prefix);
    return found == routes_.end() ? nullptr : &*found;
  }

  // Adds or replaces a route. Returns its entry, and whether that had
  // attributes.
  std::pair<Entry&, bool> Put(const Prefix& prefix, SharedAttributes attributes,
                              State state) {
    const auto [place, added] = routes_.try_emplace(prefix);
    const bool had_attributes = place->second.attributes != nullptr;
    if (!added) Uncount(place->second);
    bytes_ += SizeOf(attributes);
    ++counts_[static_cast<size_t>(state)];
    place->second = {.attributes = std::move(attributes), .state = state};
    return {*place, had_attributes};
  }

  void Erase(const Prefix& prefix) {
    const auto found = routes_.find(prefix);
    if (found == routes_.end()) return;
    Uncount(found->second);
    routes_.erase(found);
  }

  void SetState(Route& route, State state) {
    --counts_[static_cast<size_t>(std::exchange(route.state, state))];
    ++counts_[static_cast<size_t>(state)];
  }

  void Mark(Entry& entry) {
    if (std::exchange(entry.second.marked, true)) return;
    marked_.push_back(entry.first);
    // Routes that have since been replaced or withdrawn would pile up.
    if (marked_.size() <= 2 * routes_.capacity()) return;
    marked_.clear();
    for (const auto& [prefix, route] : routes_) {
      if (route.marked) marked_.push_back(prefix);
    }
  }

  // Of the routes that have attributes.
  void MarkIf(const auto& wanted) {
    for (Entry& entry : routes_) {
      if (entry.second.attributes && wanted(entry.second)) Mark(entry);
    }
  }

  bool any_marked() const { return !marked_.empty(); }

  // The route that was marked first, or null.
  Entry* TakeMarked() {
    while (!marked_.empty()) {
      Entry* entry = Find(marked_.front());
      marked_.pop_front();
      if (entry != nullptr && std::exchange(entry->second.marked, false))
        return entry;
    }
    return nullptr;
  }

 private:
  void Uncount(const Route& route) {
    bytes_ -= SizeOf(route.attributes);
    --counts_[static_cast<size_t>(route.state)];
  }

  absl::flat_hash_map<Prefix, Route, absl::Hash<Prefix>, std::equal_to<>,
                      HugePageAllocator<Entry>>
      routes_;
  std::deque<Prefix> marked_;
  std::array<size_t, kStates> counts_ = {};
  size_t bytes_ = 0;
};

}  // namespace siglane::gateway
