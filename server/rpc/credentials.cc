#include "server/rpc/credentials.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>

#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

#include <algorithm>
#include <functional>
#include <mutex>
#include <type_traits>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "server/transport/transport.h"

namespace siglane::server {
namespace {

constexpr char kListenerProperty[] = "siglane_listener";
constexpr size_t kMaxCachedPeers = 256;

// These lend gRPC's C credentials to its C++ server, whose own can neither be
// reloaded from memory nor be made to mark a plain connection.
template <class Base>
class Lent final : public Base {
 public:
  explicit Lent(grpc_server_credentials* core) : Base(core) {}
};

// The base class is abstract in older gRPC.
template <class Base>
  requires std::is_abstract_v<Base>
class Lent<Base> final : public Base {
 public:
  explicit Lent(grpc_server_credentials* core) : core_(core) {}
  ~Lent() override { grpc_server_credentials_release(core_); }

 private:
  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>&) override {}
  int AddPortToServer(const std::string& name, grpc_server* server) override {
    return grpc_server_add_http2_port(server, name.c_str(), core_);
  }

  grpc_server_credentials* const core_;
};

// `state` lives as long as the result.
std::shared_ptr<grpc::ServerCredentials> Lend(grpc_server_credentials* core,
                                              std::shared_ptr<void> state) {
  return {new Lent<grpc::ServerCredentials>(core),
          [state = std::move(state)](auto* lent) { delete lent; }};
}

std::vector<std::string> Properties(const grpc_auth_context* context,
                                    const char* name) {
  std::vector<std::string> values;
  grpc_auth_property_iterator all =
      grpc_auth_context_find_properties_by_name(context, name);
  while (const auto* next = grpc_auth_property_iterator_next(&all)) {
    values.emplace_back(next->value, next->value_length);
  }
  return values;
}

// gRPC asks this before each handshake, one at a time.
struct TlsSupply {
  static grpc_ssl_certificate_config_reload_status Fetch(
      void* state, grpc_ssl_server_certificate_config** config) {
    TlsSupply& self = *static_cast<TlsSupply*>(state);
    const std::shared_ptr<const TlsMaterial> now = self.files.current();
    if (std::exchange(self.given, now) == now) {
      return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    }
    const grpc_ssl_pem_key_cert_pair pair{now->key.c_str(), now->chain.c_str()};
    // gRPC insists on authorities even where it asks for no certificate.
    const std::string& roots =
        now->client_cas.empty() ? now->chain : now->client_cas;
    *config =
        grpc_ssl_server_certificate_config_create(roots.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const TlsFiles& files;
  std::shared_ptr<const TlsMaterial> given;
};

std::shared_ptr<grpc::ServerCredentials> TlsCredentials(const TlsFiles& files) {
  const auto supply = std::make_shared<TlsSupply>(TlsSupply{files});
  const auto demand =
      files.current()->client_cas.empty()
          ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
          : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
  return Lend(
      grpc_ssl_server_credentials_create_with_options(
          grpc_ssl_server_credentials_create_options_using_config_fetcher(
              demand, TlsSupply::Fetch, supply.get())),
      supply);
}

// Writes a Unix listener's name into its connections' contexts. The address
// that gRPC reports would not do: it is whatever the client bound its end to.
struct Marker {
  // Every call passes here before a worker sees it, and only a connection's
  // first one writes. So the workers read the context without a lock.
  static void Mark(void* state, grpc_auth_context* context,
                   const grpc_metadata*, size_t,
                   grpc_process_auth_metadata_done_cb done, void* call) {
    Marker& self = *static_cast<Marker*>(state);
    {
      const std::lock_guard lock(self.mutex);
      grpc_auth_property_iterator marks =
          grpc_auth_context_find_properties_by_name(context, kListenerProperty);
      if (grpc_auth_property_iterator_next(&marks) == nullptr) {
        grpc_auth_context_add_cstring_property(context, kListenerProperty,
                                               self.name.c_str());
      }
    }
    done(call, nullptr, 0, nullptr, 0, GRPC_STATUS_OK, nullptr);
  }

  std::string name;
  std::mutex mutex;
};

std::shared_ptr<grpc::ServerCredentials> MarkingCredentials(std::string name) {
  const auto marker = std::make_shared<Marker>();
  marker->name = std::move(name);
  grpc_server_credentials* core = grpc_insecure_server_credentials_create();
  grpc_server_credentials_set_auth_metadata_processor(
      core, {Marker::Mark, nullptr, marker.get()});
  return Lend(core, marker);
}

// From gRPC's "ipv4:HOST:PORT" or "ipv6:%5BHOST%5D:PORT".
std::string RemoteAddress(const std::string& uri) {
  return absl::StrReplaceAll(uri.substr(uri.find(':') + 1),
                             {{"%5B", "["}, {"%5D", "]"}});
}

// The common name is never used: authorities do not vouch for it.
std::vector<std::string> CertifiedNames(const grpc_auth_context* context) {
  std::vector<std::string> names;
  for (const auto& host : Properties(context, GRPC_PEER_DNS_PROPERTY_NAME)) {
    names.push_back("dns:" + absl::AsciiStrToLower(host));
  }
  for (auto& uri : Properties(context, GRPC_PEER_URI_PROPERTY_NAME)) {
    if (uri.starts_with("spiffe://")) names.push_back(std::move(uri));
  }
  std::erase_if(names, [](const std::string& name) {
    return !std::ranges::all_of(name, absl::ascii_isgraph);
  });
  return names;
}

size_t HashOf(const Caller& caller) {
  if (!caller.names.empty()) {
    return absl::Hash<std::vector<std::string>>()(caller.names);
  }
  return absl::Hash<std::string>()(
      caller.peer.substr(0, caller.peer.rfind(':')));
}

}  // namespace

Credentials::Credentials(const Transport& transport) {
  const std::vector<Address>& addresses = transport.addresses();
  const auto secured = [&](const Address& address) {
    return transport.tls() != nullptr && !address.is_unix();
  };
  // Marking costs each call a copy of its headers, so it is done only where
  // there is something to tell apart.
  const bool alone =
      std::ranges::count_if(addresses, std::not_fn(secured)) == 1;
  for (const Address& address : addresses) {
    if (secured(address)) {
      by_listener_.push_back(TlsCredentials(*transport.tls()));
    } else if (address.is_unix() && !alone) {
      by_listener_.push_back(MarkingCredentials(address.ToString()));
    } else {
      by_listener_.push_back(grpc::InsecureServerCredentials());
      if (address.is_unix()) only_plain_ = address.ToString();
    }
  }
}

Caller Credentials::Identify(const grpc_auth_context* context,
                             const grpc::ServerContext& call) const {
  const std::vector<std::string> security =
      Properties(context, GRPC_TRANSPORT_SECURITY_TYPE_PROPERTY_NAME);
  if (std::ranges::count(security, GRPC_SSL_TRANSPORT_SECURITY_TYPE) > 0) {
    return {Caller::Via::kTls, CertifiedNames(context),
            RemoteAddress(call.peer())};
  }
  std::vector<std::string> names = Properties(context, kListenerProperty);
  if (!only_plain_.empty() && std::ranges::count(security, "insecure") > 0) {
    names = {only_plain_};
  }
  if (!names.empty()) return {Caller::Via::kUnixSocket, std::move(names), ""};
  return {Caller::Via::kPlainTcp, {}, RemoteAddress(call.peer())};
}

std::shared_ptr<const Peer> Credentials::PeerCache::Find(
    grpc::ServerContext& call) {
  std::unique_ptr<grpc_auth_context, void (*)(grpc_auth_context*)> context(
      grpc_call_auth_context(call.c_call()), grpc_auth_context_release);
  if (context == nullptr) return nullptr;
  const void* const key = context.get();
  if (const auto found = peers_.find(key); found != peers_.end()) {
    return found->second;
  }

  if (peers_.size() == kMaxCachedPeers) Clear();
  const auto peer = std::make_shared<Peer>();
  peer->caller = credentials_.Identify(context.get(), call);
  peer->claimant = {HashOf(peer->caller), absl::Hash<const void*>()(key)};
  peer->context = std::move(context);
  return peers_[key] = peer;
}

}  // namespace siglane::server
