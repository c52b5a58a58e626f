// The C interface. No exception leaves it.

#include <siglane/client.h>

#include "client/lib/results.h"
#include "client/lib/shared_queue.h"
#include "client/unexported.h"

struct siglane_client : siglane::client::SharedQueue {
  using SharedQueue::SharedQueue;
};

namespace siglane::client {
namespace {

// Not a string, whose destructor would keep a plugin from being unloaded.
thread_local char last_error[1024];

siglane_status Fail(siglane_status status, absl::string_view error) {
  last_error[error.copy(last_error, sizeof(last_error) - 1)] = '\0';
  return status;
}

siglane_status FailForResources() {
  return Fail(kNoResources.status, kNoResources.error);
}

siglane_status NewClient(const char* const* options, siglane_client*& client) {
  absl::StatusOr<Settings> settings = Settings::Parse(options);
  if (!settings.ok())
    return Fail(SIGLANE_BAD_INPUT, settings.status().message());
  std::optional<TlsContext> tls;
  if (settings->tls.any()) {
    absl::StatusOr<TlsContext> loaded = TlsContext::Load(settings->tls);
    if (!loaded.ok()) return Fail(SIGLANE_BAD_INPUT, loaded.status().message());
    tls = *std::move(loaded);
  }
  client = new siglane_client(*std::move(settings), std::move(tls));
  return SIGLANE_OK;
}

const siglane_context& OrDefault(const siglane_context* context) {
  static constexpr siglane_context kDefault = {};
  return context == nullptr ? kDefault : *context;
}

template <class From, class... Context>
siglane_status Submit(SharedQueue* shared_queue, const From* from, void* tag,
                      const Context*... context) {
  const char* error = nullptr;
  const siglane_status status = shared_queue->Submit(
      [=](size_t, Item& item) {
        return Encode(*from, item, OrDefault(context)...);
      },
      tag, error);
  return status == SIGLANE_OK ? status : Fail(status, error);
}

template <class From, class... Context>
void Wait(SharedQueue* shared_queue, const From* items, size_t count,
          const siglane_result** results, const Context*... context) {
  shared_queue->Wait(
      [=](size_t i, Item& item) {
        return Encode(items[i], item, OrDefault(context)...);
      },
      count, results);
}

template <class From>
Client::Result Ask(SharedQueue* shared_queue, const From& from) {
  const siglane_result* result = nullptr;
  Wait(shared_queue, &from, 1, &result);
  if (result->status != SIGLANE_OK) Fail(result->status, result->error);
  return Client::Result(result);
}

template <class From>
siglane_status List(SharedQueue* shared_queue, const From& from,
                    std::string_view key_id,
                    const siglane_key* const*& keys) try {
  keys = nullptr;
  const Client::Result result = Ask(shared_queue, from);
  if (result->status != SIGLANE_OK) return result->status;
  keys = DecodeKeys(ViewOf(result->output), key_id);
  if (keys != nullptr) return SIGLANE_OK;
  return Fail(SIGLANE_BAD_RESPONSE, "the server's list of keys is malformed");
} catch (const std::exception&) {
  return FailForResources();
}

}  // namespace

void HoldUntilNext(Client& client) { client.get()->HoldUntilNext(); }

siglane_status SubmitListKeys(Client& client, void* tag) {
  constexpr Method kMethod = Method::kListKeys;
  return Submit(client.get(), &kMethod, tag);
}

std::optional<std::vector<Client::Key>> KeysIn(const siglane_result& result) {
  if (result.status != SIGLANE_OK) return std::nullopt;
  const siglane_key* const* list = DecodeKeys(ViewOf(result.output));
  if (list == nullptr) return std::nullopt;
  return detail::TakeKeys<Client::Key>(list);
}

}  // namespace siglane::client

namespace lib = siglane::client;

const char* siglane_last_error(void) { return lib::last_error; }

siglane_status siglane_client_new(const char* const* options,
                                  siglane_client** client) try {
  *client = nullptr;
  return lib::NewClient(options, *client);
} catch (const std::exception&) {
  return lib::FailForResources();
}

void siglane_client_free(siglane_client* client) { delete client; }

siglane_status siglane_submit_verify(siglane_client* client,
                                     const siglane_verify_item* item,
                                     void* tag) {
  return lib::Submit(client, item, tag);
}

siglane_status siglane_submit_sign(siglane_client* client,
                                   const siglane_sign_item* item, void* tag) {
  return lib::Submit(client, item, tag);
}

siglane_status siglane_submit_derive(siglane_client* client,
                                     const siglane_derive_item* item,
                                     void* tag) {
  return lib::Submit(client, item, tag);
}

siglane_status siglane_submit_validate_route(
    siglane_client* client, const siglane_validate_route_item* item,
    void* tag) {
  return lib::Submit(client, item, tag);
}

siglane_status siglane_submit_sign_route(siglane_client* client,
                                         const siglane_sign_route_item* item,
                                         void* tag) {
  return lib::Submit(client, item, tag);
}

siglane_status siglane_submit_verify_with(siglane_client* client,
                                          const siglane_verify_item* item,
                                          const siglane_context* context,
                                          void* tag) {
  return lib::Submit(client, item, tag, context);
}

siglane_status siglane_submit_sign_with(siglane_client* client,
                                        const siglane_sign_item* item,
                                        const siglane_context* context,
                                        void* tag) {
  return lib::Submit(client, item, tag, context);
}

siglane_status siglane_submit_derive_with(siglane_client* client,
                                          const siglane_derive_item* item,
                                          const siglane_context* context,
                                          void* tag) {
  return lib::Submit(client, item, tag, context);
}

siglane_status siglane_submit_sign_route_with(
    siglane_client* client, const siglane_sign_route_item* item,
    const siglane_context* context, void* tag) {
  return lib::Submit(client, item, tag, context);
}

siglane_status siglane_submit_watch_router_keys(siglane_client* client,
                                                void* tag) {
  constexpr lib::Method kMethod = lib::Method::kWatchRouterKeys;
  return lib::Submit(client, &kMethod, tag);
}

int siglane_fd(siglane_client* client) {
  const int descriptor = client->Descriptor();
  if (descriptor < 0) lib::FailForResources();
  return descriptor;
}

const siglane_result* siglane_next(siglane_client* client) {
  return client->Next();
}

void siglane_verify(siglane_client* client, const siglane_verify_item* items,
                    size_t count, const siglane_result** results) {
  lib::Wait(client, items, count, results);
}

void siglane_sign(siglane_client* client, const siglane_sign_item* items,
                  size_t count, const siglane_result** results) {
  lib::Wait(client, items, count, results);
}

void siglane_derive(siglane_client* client, const siglane_derive_item* items,
                    size_t count, const siglane_result** results) {
  lib::Wait(client, items, count, results);
}

void siglane_validate_route(siglane_client* client,
                            const siglane_validate_route_item* items,
                            size_t count, const siglane_result** results) {
  lib::Wait(client, items, count, results);
}

void siglane_sign_route(siglane_client* client,
                        const siglane_sign_route_item* items, size_t count,
                        const siglane_result** results) {
  lib::Wait(client, items, count, results);
}

void siglane_verify_with(siglane_client* client,
                         const siglane_verify_item* items, size_t count,
                         const siglane_context* context,
                         const siglane_result** results) {
  lib::Wait(client, items, count, results, context);
}

void siglane_sign_with(siglane_client* client, const siglane_sign_item* items,
                       size_t count, const siglane_context* context,
                       const siglane_result** results) {
  lib::Wait(client, items, count, results, context);
}

void siglane_derive_with(siglane_client* client,
                         const siglane_derive_item* items, size_t count,
                         const siglane_context* context,
                         const siglane_result** results) {
  lib::Wait(client, items, count, results, context);
}

void siglane_sign_route_with(siglane_client* client,
                             const siglane_sign_route_item* items, size_t count,
                             const siglane_context* context,
                             const siglane_result** results) {
  lib::Wait(client, items, count, results, context);
}

void siglane_result_free(const siglane_result* result) {
  lib::FreeResult(result);
}

siglane_status siglane_list_keys(siglane_client* client,
                                 const siglane_key* const** keys) {
  return lib::List(client, lib::Method::kListKeys, {}, *keys);
}

siglane_status siglane_list_key_versions(siglane_client* client,
                                         const char* key_id,
                                         const siglane_key* const** keys) {
  const lib::KeyVersionsItem item = {key_id == nullptr ? "" : key_id};
  return lib::List(client, item, item.key_id, *keys);
}

void siglane_keys_free(const siglane_key* const* keys) { lib::FreeKeys(keys); }

siglane_status siglane_check_health(siglane_client* client) {
  return lib::Ask(client, lib::Method::kCheckHealth)->status;
}
