#include "gateway/config/configuration.h"

#include <netinet/tcp.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/errors.h"
#include "base/escape.h"
#include "base/status_macros.h"
#include "bgpsec/asn.h"
#include "crypto/key_file/passphrase.h"
#include "proto/address.h"
#include "server/config/toml_file.h"

namespace siglane::gateway {
namespace {

using server::PlaceOf;

// Hands out a table's settings, and keeps the first mistake.
class Settings {
 public:
  explicit Settings(const toml::table& table) : table_(table) {}

  // Null if it is absent.
  const toml::node* Find(const char* name, bool required) {
    known_.insert(name);
    const toml::node* node = table_.get(name);
    if (node == nullptr && required) {
      status_.Update(
          Invalid(PlaceOf(table_.source()), ": ", name, " is missing"));
    }
    return node;
  }

  void Refuse(const char* name, const std::string& why) {
    const toml::node* node = table_.get(name);
    status_.Update(Invalid(PlaceOf((node != nullptr ? *node : table_).source()),
                           ": ", name, ": ", why));
  }

  // Empty if it is absent.
  std::string Text(const char* name, bool required = false) {
    const toml::node* node = Find(name, required);
    std::string text = node == nullptr ? "" : node->value_or(std::string());
    if (node != nullptr && text.empty())
      Refuse(name, "expected text in quotes");
    return text;
  }

  int64_t Number(const char* name, int64_t most, int64_t otherwise) {
    const toml::node* node = Find(name, false);
    if (node == nullptr) return otherwise;
    const int64_t number = node->value_exact<int64_t>().value_or(0);
    if (number < 1 || number > most)
      Refuse(name, absl::StrCat("expected a number from 1 to ", most));
    return number;
  }

  uint32_t Asn(const char* name) {
    const toml::node* node = Find(name, true);
    if (node == nullptr || !node->is_string())
      return Number(name, UINT32_MAX, 0);
    const uint32_t asn = bgpsec::ParseAsn(Text(name)).value_or(0);
    if (asn == 0) Refuse(name, "expected an AS from 1 to 4294967295");
    return asn;
  }

  Endpoint Place(const char* name) {
    const Address address =
        Address::Parse(Text(name, true)).value_or(Address());
    boost::system::error_code error;
    const auto ip = boost::asio::ip::make_address(address.host, error);
    if (error || address.port == 0 || ip.is_unspecified() ||
        (ip.is_v6() && ip.to_v6().is_v4_mapped())) {
      Refuse(name,
             "expected one IP address and a port, such as 192.0.2.1:179 or "
             "[2001:db8::1]:179");
    }
    return {ip, address.port};
  }

  Addresses Pair(const char* theirs, const char* ours) {
    Addresses both = {Place(theirs), Place(ours)};
    if (both.theirs.protocol() != both.ours.protocol()) {
      Refuse(ours,
             absl::StrCat("it must be of the same IP version as ", theirs));
    }
    return both;
  }

  // A misspelt name comes first, since it explains a missing one.
  absl::Status Finish() const {
    for (const auto& [name, node] : table_) {
      if (!known_.contains(name.str())) {
        return Invalid(PlaceOf(name.source()), ": there is no setting ",
                       Quoted(name.str()), " here");
      }
    }
    return status_;
  }

 private:
  const toml::table& table_;
  std::set<std::string_view> known_;
  absl::Status status_;
};

absl::StatusOr<Password> ReadPassword(const std::filesystem::path& file) {
  const SecretScope scope;
  ASSIGN_OR_RETURN(const auto readings, key_file::ReadPassphrases(file));
  const key_file::SecretBytes& line = readings.front();
  if (line.empty() || line.size() > TCP_MD5SIG_MAXKEYLEN) {
    return Invalid("its first line must have 1 to ", TCP_MD5SIG_MAXKEYLEN,
                   " bytes");
  }
  if (line.back() == ' ' || line.back() == '\t')
    return Invalid("its first line ends in white space");
  ASSIGN_OR_RETURN(SecretPages pages, SecretPages::Allocate(line.size()));
  std::ranges::copy(line, pages.bytes().begin());
  return Password{std::make_shared<SecretPages>(std::move(pages)), line.size()};
}

absl::StatusOr<SessionSettings> ReadSession(
    const toml::table& table, uint32_t local_as,
    const std::filesystem::path& folder) {
  Settings settings(table);
  SessionSettings session;
  SessionRules& rules = session.rules;
  rules.peer_as = settings.Asn("peer-as");
  if (rules.peer_as == local_as) {
    settings.Refuse(
        "peer-as",
        "it is the local AS, and an internal session needs no gateway");
  }
  session.outer = settings.Pair("peer", "outer");
  session.inner = settings.Pair("router", "inner");
  rules.max_routes = settings.Number("max-routes", 100'000'000,
                                     static_cast<int64_t>(rules.max_routes));
  session.ttl_hops = static_cast<int>(settings.Number("ttl-hops", 254, 0));
  if (const std::string role = settings.Text("role"); role == "route-server") {
    rules.role = Role::kRouteServer;
  } else if (role == "route-server-client") {
    rules.role = Role::kRouteServerClient;
  } else if (!role.empty()) {
    settings.Refuse("role", "expected route-server or route-server-client");
  }
  if (const std::string file = settings.Text("password-file"); !file.empty()) {
    const absl::StatusOr<Password> password = ReadPassword(folder / file);
    if (!password.ok())
      settings.Refuse("password-file",
                      std::string(password.status().message()));
    session.password = password.value_or(Password());
  }
  RETURN_IF_ERROR(settings.Finish());
  return session;
}

// A connection is told apart by our address and the other side's IP address.
absl::Status CheckAddresses(const std::vector<SessionSettings>& sessions,
                            const toml::array& tables) {
  std::set<Endpoint> ours;
  std::set<Endpoint> peers;
  std::set<std::pair<Endpoint, boost::asio::ip::address>> arrivals;
  for (const SessionSettings& session : sessions)
    ours.insert({session.outer.ours, session.inner.ours});
  for (size_t i = 0; i < sessions.size(); ++i) {
    const std::string place = PlaceOf(tables[i].source());
    if (!peers.insert(sessions[i].outer.theirs).second) {
      return Invalid(place, ": another session has the peer ",
                     sessions[i].name());
    }
    for (const Addresses& side : {sessions[i].outer, sessions[i].inner}) {
      if (ours.contains(side.theirs)) {
        return Invalid(place, ": the gateway itself listens on ",
                       ToText(side.theirs));
      }
      if (!arrivals.emplace(side.ours, side.theirs.address()).second) {
        return Invalid(place, ": a connection from ",
                       side.theirs.address().to_string(), " to ",
                       ToText(side.ours),
                       " could be meant for two sessions; give each its own "
                       "inner address");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string ToText(const Endpoint& endpoint) {
  return Address{.host = endpoint.address().to_string(),
                 .port = endpoint.port()}
      .ToString();
}

bool SessionSettings::Continues(const SessionSettings& other) const {
  return rules.peer_as == other.rules.peer_as &&
         rules.role == other.rules.role && outer == other.outer &&
         inner == other.inner && ttl_hops == other.ttl_hops &&
         password.size == other.password.size &&
         CRYPTO_memcmp(password.bytes().data(), other.password.bytes().data(),
                       password.size) == 0;
}

absl::StatusOr<Configuration> Configuration::Read(
    const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const toml::table table, server::ReadTomlFile(file));
  Settings settings(table);
  Configuration configuration;
  GatewayRules& rules = configuration.rules;
  rules.local_as = settings.Asn("local-as");
  rules.key = settings.Text("key");
  if (const toml::node* listed = settings.Find("originate", false)) {
    const auto texts = server::StringsOf(*listed);
    if (!texts)
      settings.Refuse("originate", "expected a list of prefixes in quotes");
    for (const std::string& text : texts.value_or(std::vector<std::string>())) {
      if (const auto prefix = bgpsec::Prefix::FromText(text)) {
        rules.originate.insert(*prefix);
      } else {
        settings.Refuse("originate",
                        Quoted(text) + " is not a prefix such as 192.0.2.0/24");
      }
    }
    if (rules.key.empty() && !rules.originate.empty())
      settings.Refuse("originate", "it needs a key to sign with");
  }
  const toml::node* sessions = settings.Find("session", false);
  if (sessions != nullptr && (!sessions->is_array_of_tables() ||
                              sessions->as_array()->size() > kMaxSessions)) {
    settings.Refuse("session",
                    absl::StrCat("expected up to ", kMaxSessions,
                                 " tables, each headed [[session]]"));
  }
  RETURN_IF_ERROR(settings.Finish());
  if (sessions == nullptr) return configuration;

  for (const toml::node& session : *sessions->as_array()) {
    ASSIGN_OR_RETURN(
        configuration.sessions.emplace_back(),
        ReadSession(*session.as_table(), rules.local_as, file.parent_path()));
  }
  RETURN_IF_ERROR(
      CheckAddresses(configuration.sessions, *sessions->as_array()));
  return configuration;
}

}  // namespace siglane::gateway
