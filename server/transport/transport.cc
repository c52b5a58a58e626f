#include "server/transport/transport.h"

#include <grp.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

constexpr size_t kMaxListeners = 16;

absl::StatusOr<gid_t> FindGroup(const std::string& text) {
  std::vector<char> buffer(size_t{1} << 20);  // It must hold every member.
  group entry{};
  group* found = nullptr;
  getgrnam_r(text.c_str(), &entry, buffer.data(), buffer.size(), &found);
  if (found != nullptr) return entry.gr_gid;
  gid_t number = 0;
  // To chown, the highest number means "leave it".
  if (absl::SimpleAtoi(text, &number) && number != ~gid_t{0}) return number;
  return Invalid("--socket-group: there is no group ", Quoted(text));
}

absl::StatusOr<SocketAccess> ChooseAccess(const TransportOptions& options) {
  SocketAccess access;
  if (!options.socket_group.empty()) {
    access.mode = 0660;
    ASSIGN_OR_RETURN(access.group, FindGroup(options.socket_group));
  }
  const std::string& text = options.socket_mode;
  if (text.empty()) return access;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, access.mode, 8);
  if (error == std::errc() && stop == end && access.mode <= 0777) return access;
  return Invalid("--socket-mode: ", Quoted(text),
                 " is not an octal mode, such as 0660");
}

// A folder that is missing can still be made.
absl::Status CheckDefaultAddress() {
  absl::Status usable = CheckDefaultFolder();
  if (!usable.ok() && !absl::IsNotFound(usable)) return usable;
  return Address::Parse(DefaultAddress().ToString()).status();
}

}  // namespace

absl::Status Transport::ChooseAddresses(
    const std::vector<std::string>& listen) {
  if (listen.size() > kMaxListeners) {
    return Invalid("at most ", kMaxListeners, " addresses");
  }
  for (const std::string& text : listen) {
    ASSIGN_OR_RETURN(const Address address, Resolve(text));
    const std::string name = address.ToString();
    if ((address.is_unix() || address.port != 0) &&
        std::ranges::count(addresses_, name, &Address::ToString) > 0) {
      return Invalid(name, " is given twice");
    }
    addresses_.push_back(address);
  }
  if (listen.empty()) addresses_.push_back(DefaultAddress());
  return absl::OkStatus();
}

absl::Status Transport::ChooseProtection(const TransportOptions& options,
                                         bool serves_keys) {
  if (options.tls_cert.empty() && options.tls_key.empty() &&
      options.tls_client_ca.empty()) {
    for (const Address& address : addresses_) {
      const absl::Status safe = CheckPlainTransport(address, serves_keys);
      if (safe.ok()) continue;
      if (!options.insecure) return About("--listen", safe);
      warning_ =
          "--insecure: calls over TCP are neither encrypted nor authenticated";
    }
    return absl::OkStatus();
  }

  if (options.tls_cert.empty() || options.tls_key.empty()) {
    return Invalid(options.tls_cert.empty() ? "--tls-cert" : "--tls-key",
                   ": TLS needs both --tls-cert and --tls-key");
  }
  if (std::ranges::all_of(addresses_, &Address::is_unix)) {
    return Invalid(
        "--tls-cert: TLS is for TCP, and no --listen is a HOST:PORT");
  }
  if (serves_keys && options.tls_client_ca.empty()) {
    warning_ =
        "without --tls-client-ca, TLS clients have no name to grant keys to";
  }
  tls_ = std::make_unique<TlsFiles>(TlsFiles::Paths{
      options.tls_cert, options.tls_key, options.tls_client_ca});
  return tls_->Read();
}

absl::StatusOr<std::unique_ptr<Transport>> Transport::Check(
    const TransportOptions& options, bool serves_keys) {
  auto self = std::make_unique<Transport>();
  self->max_connection_age_ = options.max_connection_age;
  RETURN_IF_ERROR(About("--listen", self->ChooseAddresses(options.listen)));
  ASSIGN_OR_RETURN(self->access_, ChooseAccess(options));
  RETURN_IF_ERROR(self->ChooseProtection(options, serves_keys));
  if (options.listen.empty())
    RETURN_IF_ERROR(About("--listen", CheckDefaultAddress()));
  return self;
}

absl::Status Transport::Bind() {
  for (Address& address : addresses_) {
    ASSIGN_OR_RETURN(auto listener, Listener::Claim(address));
    RETURN_IF_ERROR(listener->Bind(access_));
    address = listener->address();
    listeners_.push_back(std::move(listener));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Transport>> Transport::Claim(
    const TransportOptions& options, bool serves_keys) {
  ASSIGN_OR_RETURN(auto self, Check(options, serves_keys));
  if (options.listen.empty())
    RETURN_IF_ERROR(About("--listen", PrepareDefaultFolder()));
  RETURN_IF_ERROR(About("--listen", self->Bind()));
  if (self->warning_ != nullptr) LogWarning(self->warning_);
  if (self->tls_) self->tls_->Watch();
  return self;
}

}  // namespace siglane::server
