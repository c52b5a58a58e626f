#include "server/transport/transport.h"

#include <grp.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/monitoring/log.h"
#include "server/monitoring/metrics.h"
#include "server/transport/listener.h"
#include "server/transport/tls_files.h"

namespace siglane::server {
namespace {

constexpr size_t kMaxListeners = 16;

// The options, found sound.
struct SoundOptions {
  std::vector<Address> addresses;
  SocketAccess access;
  std::unique_ptr<TlsFiles> tls;
  std::string warning;
};

absl::Status AboutListen(const absl::Status& status) {
  return {status.code(), absl::StrCat("--listen: ", status.message())};
}

absl::Status ChooseAddresses(const TransportOptions& options,
                             std::vector<Address>& addresses) {
  if (options.listen.size() > kMaxListeners) {
    return absl::InvalidArgumentError(
        absl::StrCat("at most ", kMaxListeners, " addresses"));
  }
  for (const std::string& text : options.listen) {
    absl::StatusOr<Address> address = Address::Parse(text);
    if (address.ok()) address = Resolve(*address);
    if (!address.ok()) return address.status();
    const std::string name = address->ToString();
    if ((address->is_unix() || address->port != 0) &&
        std::ranges::count(addresses, name, &Address::ToString) > 0) {
      return absl::InvalidArgumentError(name + " is given twice");
    }
    addresses.push_back(*std::move(address));
  }
  if (addresses.empty()) addresses.push_back(DefaultAddress());
  return absl::OkStatus();
}

absl::Status ParseMode(const std::string& text, mode_t& mode) {
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, mode, 8);
  if (error == std::errc() && stop == end && mode <= 0777) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("--socket-mode: " + Quoted(text) +
                                    " is not an octal mode, such as 0660");
}

absl::Status FindGroup(const std::string& text, std::optional<gid_t>& id) {
  std::vector<char> buffer(size_t{1} << 20);  // It must hold every member.
  group entry{};
  group* found = nullptr;
  getgrnam_r(text.c_str(), &entry, buffer.data(), buffer.size(), &found);
  gid_t number = entry.gr_gid;
  // To chown, the highest number means "leave it".
  if (found == nullptr &&
      (!absl::SimpleAtoi(text, &number) || number == ~gid_t{0})) {
    return absl::InvalidArgumentError("--socket-group: there is no group " +
                                      Quoted(text));
  }
  id = number;
  return absl::OkStatus();
}

absl::Status ChooseAccess(const TransportOptions& options,
                          SoundOptions& checked) {
  absl::Status status;
  if (!options.socket_group.empty()) {
    checked.access.mode = 0660;
    status = FindGroup(options.socket_group, checked.access.group);
  }
  if (!options.socket_mode.empty()) {
    status.Update(ParseMode(options.socket_mode, checked.access.mode));
  }
  return status;
}

absl::Status ChooseProtection(const TransportOptions& options, bool serves_keys,
                              SoundOptions& checked) {
  if (options.tls_cert.empty() && options.tls_key.empty() &&
      options.tls_client_ca.empty()) {
    for (const Address& address : checked.addresses) {
      const absl::Status safe = CheckPlainTransport(address, serves_keys);
      if (safe.ok()) continue;
      if (!options.insecure) return AboutListen(safe);
      checked.warning =
          "--insecure: calls over TCP are neither encrypted nor authenticated";
    }
    return absl::OkStatus();
  }

  if (options.tls_cert.empty() || options.tls_key.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(options.tls_cert.empty() ? "--tls-cert" : "--tls-key",
                     ": TLS needs both --tls-cert and --tls-key"));
  }
  if (std::ranges::all_of(checked.addresses, &Address::is_unix)) {
    return absl::InvalidArgumentError(
        "--tls-cert: TLS is for TCP, and no --listen is a HOST:PORT");
  }
  ASSIGN_OR_RETURN(checked.tls,
                   TlsFiles::Load({options.tls_cert, options.tls_key,
                                   options.tls_client_ca}));
  if (serves_keys && options.tls_client_ca.empty()) {
    checked.warning =
        "without --tls-client-ca, TLS clients have no name to grant keys to";
  }
  return absl::OkStatus();
}

absl::StatusOr<SoundOptions> CheckAll(const TransportOptions& options,
                                      bool serves_keys) {
  SoundOptions checked;
  absl::Status status = ChooseAddresses(options, checked.addresses);
  if (!status.ok()) return AboutListen(status);
  status = ChooseAccess(options, checked);
  if (status.ok()) status = ChooseProtection(options, serves_keys, checked);
  if (!status.ok()) return status;
  return checked;
}

}  // namespace

Transport::Transport() = default;
Transport::~Transport() = default;

absl::StatusOr<std::vector<Address>> Transport::Check(
    const TransportOptions& options, bool serves_keys) {
  ASSIGN_OR_RETURN(const SoundOptions checked, CheckAll(options, serves_keys));
  if (options.listen.empty()) {
    absl::Status usable = CheckDefaultFolder();
    if (usable.ok() || absl::IsNotFound(usable)) {
      usable = Address::Parse(DefaultAddress().ToString()).status();
    }
    if (!usable.ok()) return AboutListen(usable);
  }
  return checked.addresses;
}

absl::StatusOr<std::unique_ptr<Transport>> Transport::Claim(
    const TransportOptions& options, bool serves_keys) {
  ASSIGN_OR_RETURN(SoundOptions checked, CheckAll(options, serves_keys));
  if (options.listen.empty()) {
    const absl::Status usable = PrepareDefaultAddress().status();
    if (!usable.ok()) return AboutListen(usable);
  }

  std::unique_ptr<Transport> transport(new Transport);
  for (const Address& address : checked.addresses) {
    auto listener = Listener::Claim(address);
    const absl::Status bound =
        listener.ok() ? (*listener)->Bind(checked.access) : listener.status();
    if (!bound.ok()) return AboutListen(bound);
    transport->listeners_.push_back(*std::move(listener));
  }
  if (!checked.warning.empty()) LogWarning(checked.warning);
  transport->max_connection_age_ = options.max_connection_age;
  transport->tls_ = std::move(checked.tls);
  if (transport->tls_) transport->tls_->Watch();
  return transport;
}

std::vector<Address> Transport::addresses() const {
  std::vector<Address> all;
  all.reserve(listeners_.size());
  for (const auto& listener : listeners_) all.push_back(listener->address());
  return all;
}

absl::Status Transport::Reload() {
  return tls_ ? tls_->Reload() : absl::OkStatus();
}

void Transport::Export(Metrics& metrics) const {
  if (!tls_) return;
  metrics.AddGauge("siglane_tls_certificate_expiry_timestamp_seconds",
                   "When the first certificate of the served chain expires.",
                   [this] { return tls_->current()->expiry; });
  metrics.AddCounter("siglane_tls_reload_failures_total",
                     "Changed TLS files that were refused.",
                     [this] { return tls_->failures(); });
}

}  // namespace siglane::server
