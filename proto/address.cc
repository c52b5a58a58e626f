#include "proto/address.h"

#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/escape.h"

namespace siglane {
namespace {

absl::Status BadAddress(std::string_view text, const auto&... cause) {
  return Invalid("address \"", EscapeControls(text), "\": ", cause...);
}

bool IsHostCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_' || c == ':';
}

// The "https://" of a URL, or the "dns:" of a gRPC target. Empty if there is
// none.
std::string_view SchemeOf(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon == text.npos || !absl::ascii_isalpha(text[0])) return {};
  if (text.substr(colon).starts_with("://")) return text.substr(0, colon + 3);
  const bool may_be_ipv6 =
      std::ranges::all_of(text.substr(0, colon), absl::ascii_isxdigit);
  const std::string_view rest = text.substr(colon + 1);
  // "host:80:81" has a port too many instead.
  const size_t next = rest.find(':');
  if (may_be_ipv6 || next == rest.npos ||
      std::ranges::all_of(rest.substr(0, next), absl::ascii_isdigit)) {
    return {};
  }
  return text.substr(0, colon + 1);
}

std::string DefaultFolder() {
  const char* runtime = std::getenv("XDG_RUNTIME_DIR");
  if (runtime != nullptr && runtime[0] == '/') return runtime;
  return absl::StrCat("/tmp/siglane-", geteuid());
}

}  // namespace

absl::StatusOr<Address> Address::Parse(std::string_view text) {
  Address address;
  if (text.starts_with("unix:")) {
    address.path = text.substr(text.starts_with("unix:///") ? 7 : 5);
    if (address.path.empty()) return BadAddress(text, "the path is empty");
    constexpr size_t kLongest = sizeof(sockaddr_un::sun_path) - 1;
    if (address.path.size() > kLongest) {
      return BadAddress(text, "a socket's path has at most ", kLongest,
                        " bytes");
    }
    return address;
  }

  if (const std::string_view scheme = SchemeOf(text); !scheme.empty()) {
    return BadAddress(text, "leave out the scheme \"" + EscapeControls(scheme) +
                                "\"; expected host:port or unix:PATH");
  }
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) {
    return BadAddress(text, "expected host:port or unix:PATH");
  }
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (const auto colons = std::ranges::count(text, ':'); colons > 1) {
    const bool ipv6 = colons > 2 || text.find("::") != std::string_view::npos;
    return BadAddress(text,
                      ipv6 ? "an IPv6 host goes in brackets, as in [::1]:7443"
                           : "expected one port, or an IPv6 host in brackets");
  }
  if (host.empty() || !std::ranges::all_of(host, IsHostCharacter)) {
    return BadAddress(text,
                      "expected a host name or IP address before the port");
  }
  uint32_t port = 0;
  if (!absl::SimpleAtoi(std::string(text.substr(colon + 1)), &port) ||
      port > 65535) {
    return BadAddress(text, "the port must be a number from 0 to 65535");
  }
  address.host = host;
  address.port = static_cast<uint16_t>(port);
  return address;
}

std::string Address::ToString() const {
  if (is_unix()) return "unix:" + path;
  if (host.find(':') == std::string::npos) return absl::StrCat(host, ":", port);
  return absl::StrCat("[", host, "]:", port);
}

std::string Address::GrpcTarget() const {
  if (!is_unix()) return ToString();
  std::string target = "unix:";
  for (const char c : path) {
    const bool starts_authority = c == '/' && target == "unix:/";
    if (!starts_authority && (absl::ascii_isalnum(c) || c == '/' || c == '.')) {
      target += c;
    } else {
      absl::StrAppend(&target, "%",
                      absl::Hex(static_cast<uint8_t>(c), absl::kZeroPad2));
    }
  }
  return target;
}

Address DefaultAddress() { return {.path = DefaultFolder() + "/siglane.sock"}; }

absl::Status CheckDefaultFolder() {
  const std::string folder = DefaultFolder();
  struct stat info{};
  if (lstat(folder.c_str(), &info) != 0) {
    return absl::NotFoundError(folder + ": " + SystemMessage());
  }
  if (!S_ISDIR(info.st_mode) || info.st_uid != geteuid() ||
      (info.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return absl::PermissionDeniedError(absl::StrCat(
        folder, " must be a folder that you own and others cannot write to"));
  }
  return absl::OkStatus();
}

}  // namespace siglane
