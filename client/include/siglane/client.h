// The Siglane client library for C++17 and later: ownership and overloads over
// <siglane/siglane.h>, which describes the items, results and options.

#ifndef SIGLANE_CLIENT_H_
#define SIGLANE_CLIENT_H_

#include <siglane/siglane.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace siglane {

// Of a string, vector, array or span.
template <class Container>
siglane_bytes BytesOf(const Container& bytes) {
  static_assert(sizeof(*bytes.data()) == 1);
  return {bytes.data(), bytes.size()};
}

inline std::string_view ViewOf(siglane_bytes bytes) {
  return {static_cast<const char*>(bytes.data), bytes.size};
}

class ClientError : public std::runtime_error {
 public:
  explicit ClientError(siglane_status status)
      : std::runtime_error(siglane_last_error()), status_(status) {}

  siglane_status status() const { return status_; }

 private:
  siglane_status status_;
};

namespace detail {

// Copies the list, and frees it.
template <class Key>
std::vector<Key> TakeKeys(const siglane_key* const* list) {
  const std::unique_ptr<const siglane_key* const, decltype(&siglane_keys_free)>
      owner(list, siglane_keys_free);
  std::vector<Key> keys;
  for (; *list != nullptr; ++list) {
    const siglane_key& key = **list;
    keys.push_back({key.id,
                    key.curve,
                    key.purpose,
                    std::string(ViewOf(key.public_key)),
                    std::string(ViewOf(key.ski)),
                    {key.bound_asns, key.bound_asns + key.bound_asn_count},
                    key.paths_only != 0,
                    key.binary_curve,
                    key.state,
                    key.usable != 0,
                    std::string(ViewOf(key.certificate))});
  }
  return keys;
}

}  // namespace detail

// What fails for an item is in its status or result. The constructor, fd and
// the lists of keys throw ClientError.
class Client {
  struct Free {
    void operator()(siglane_client* client) const {
      siglane_client_free(client);
    }
    void operator()(const siglane_result* result) const {
      siglane_result_free(result);
    }
  };

 public:
  using Options = std::vector<std::pair<std::string, std::string>>;
  using Result = std::unique_ptr<const siglane_result, Free>;

  struct Key {
    std::string id;
    uint32_t curve = 0;
    uint32_t purpose = 0;
    std::string public_key;
    std::string ski;
    std::vector<uint32_t> bound_asns;
    bool paths_only = false;
    std::string binary_curve{};
    uint32_t state = SIGLANE_CURRENT;
    bool usable = true;
    std::string certificate{};
  };

  explicit Client(const Options& options = {}) {
    std::vector<const char*> list;
    for (const auto& [name, value] : options) {
      list.insert(list.end(), {name.c_str(), value.c_str()});
    }
    list.push_back(nullptr);
    siglane_client* client = nullptr;
    Check(siglane_client_new(list.data(), &client));
    client_.reset(client);
  }

  siglane_client* get() const { return client_.get(); }

  // For an event loop.

  [[nodiscard]] siglane_status Submit(const siglane_verify_item& item,
                                      void* tag) {
    return siglane_submit_verify(get(), &item, tag);
  }
  [[nodiscard]] siglane_status Submit(const siglane_sign_item& item,
                                      void* tag) {
    return siglane_submit_sign(get(), &item, tag);
  }
  [[nodiscard]] siglane_status Submit(const siglane_derive_item& item,
                                      void* tag) {
    return siglane_submit_derive(get(), &item, tag);
  }
  [[nodiscard]] siglane_status Submit(const siglane_validate_route_item& item,
                                      void* tag) {
    return siglane_submit_validate_route(get(), &item, tag);
  }
  [[nodiscard]] siglane_status Submit(const siglane_sign_route_item& item,
                                      void* tag) {
    return siglane_submit_sign_route(get(), &item, tag);
  }
  [[nodiscard]] siglane_status Submit(const siglane_verify_item& item,
                                      const siglane_context& context,
                                      void* tag) {
    return siglane_submit_verify_with(get(), &item, &context, tag);
  }
  [[nodiscard]] siglane_status Submit(const siglane_sign_item& item,
                                      const siglane_context& context,
                                      void* tag) {
    return siglane_submit_sign_with(get(), &item, &context, tag);
  }
  [[nodiscard]] siglane_status Submit(const siglane_derive_item& item,
                                      const siglane_context& context,
                                      void* tag) {
    return siglane_submit_derive_with(get(), &item, &context, tag);
  }
  [[nodiscard]] siglane_status Submit(const siglane_sign_route_item& item,
                                      const siglane_context& context,
                                      void* tag) {
    return siglane_submit_sign_route_with(get(), &item, &context, tag);
  }
  [[nodiscard]] siglane_status SubmitWatchRouterKeys(void* tag) {
    return siglane_submit_watch_router_keys(get(), tag);
  }
  int fd() {
    const int descriptor = siglane_fd(get());
    if (descriptor < 0) throw ClientError(SIGLANE_NO_RESOURCES);
    return descriptor;
  }
  const siglane_result* Next() { return siglane_next(get()); }

  // For threads that can wait, with items of any of the five kinds.

  template <class Item>
  [[nodiscard]] Result Call(const Item& item) {
    const siglane_result* result = nullptr;
    Wait(&item, 1, &result);
    return Result(result);
  }

  template <class Item>
  [[nodiscard]] std::vector<Result> Call(const std::vector<Item>& items) {
    return CallAll(items);
  }

  // The same with a context, for all but routes to validate.

  template <class Item>
  [[nodiscard]] Result Call(const Item& item, const siglane_context& context) {
    const siglane_result* result = nullptr;
    Wait(&item, 1, context, &result);
    return Result(result);
  }

  template <class Item>
  [[nodiscard]] std::vector<Result> Call(const std::vector<Item>& items,
                                         const siglane_context& context) {
    return CallAll(items, context);
  }

  std::vector<Key> ListKeys() {
    const siglane_key* const* list = nullptr;
    Check(siglane_list_keys(get(), &list));
    return detail::TakeKeys<Key>(list);
  }

  std::vector<Key> ListKeyVersions(const std::string& key_id = "") {
    const siglane_key* const* list = nullptr;
    Check(siglane_list_key_versions(get(), key_id.c_str(), &list));
    return detail::TakeKeys<Key>(list);
  }

  [[nodiscard]] siglane_status CheckHealth() {
    return siglane_check_health(get());
  }

 private:
  using Results = const siglane_result**;

  static void Check(siglane_status status) {
    if (status != SIGLANE_OK) throw ClientError(status);
  }

  template <class Item, class... Context>
  std::vector<Result> CallAll(const std::vector<Item>& items,
                              const Context&... context) {
    std::vector<const siglane_result*> unowned(items.size());
    std::vector<Result> results(items.size());
    Wait(items.data(), items.size(), context..., unowned.data());
    for (size_t i = 0; i < items.size(); ++i) results[i].reset(unowned[i]);
    return results;
  }

  void Wait(const siglane_verify_item* items, size_t count, Results results) {
    siglane_verify(get(), items, count, results);
  }
  void Wait(const siglane_sign_item* items, size_t count, Results results) {
    siglane_sign(get(), items, count, results);
  }
  void Wait(const siglane_derive_item* items, size_t count, Results results) {
    siglane_derive(get(), items, count, results);
  }
  void Wait(const siglane_validate_route_item* items, size_t count,
            Results results) {
    siglane_validate_route(get(), items, count, results);
  }
  void Wait(const siglane_sign_route_item* items, size_t count,
            Results results) {
    siglane_sign_route(get(), items, count, results);
  }
  void Wait(const siglane_verify_item* items, size_t count,
            const siglane_context& context, Results results) {
    siglane_verify_with(get(), items, count, &context, results);
  }
  void Wait(const siglane_sign_item* items, size_t count,
            const siglane_context& context, Results results) {
    siglane_sign_with(get(), items, count, &context, results);
  }
  void Wait(const siglane_derive_item* items, size_t count,
            const siglane_context& context, Results results) {
    siglane_derive_with(get(), items, count, &context, results);
  }
  void Wait(const siglane_sign_route_item* items, size_t count,
            const siglane_context& context, Results results) {
    siglane_sign_route_with(get(), items, count, &context, results);
  }

  std::unique_ptr<siglane_client, Free> client_;
};

}  // namespace siglane

#endif  // SIGLANE_CLIENT_H_
