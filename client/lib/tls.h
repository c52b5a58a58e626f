// TLS between two byte strings. The socket is the caller's.

#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/file_stamp.h"
#include "base/wiped_string.h"
#include "client/lib/settings.h"

namespace siglane::client {

// The blocks of a file of up to 16 MiB, whatever their layout, as OpenSSL and
// gRPC need them. An error does not name the file.
absl::StatusOr<WipedString> ReadPemFile(const std::string& file);

class TlsSession {
 public:
  // The certificate must be for `name`, a host name or an IP address.
  TlsSession(SSL_CTX* context, const std::string& name);

  bool established() const;
  // Empty until the session fails.
  const std::string& error() const { return error_; }

  void Feed(std::string_view received);
  // Also takes the handshake forward. 0 once it needs to be fed, or has failed.
  size_t Read(absl::Span<char> plain);
  // Appends all that is ready for the wire. `plain` is empty until established.
  void Write(std::string_view plain, std::string& wire);

 private:
  // The thread's queue of errors must have been cleared before the operation.
  void NoteError(int returned);

  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
  std::string error_;
};

class TlsContext {
 public:
  // INVALID_ARGUMENT names the option whose file is at fault.
  static absl::StatusOr<TlsContext> Load(const TlsFiles& files);

  // With the files as they are now, or as they last were if they have become
  // unreadable, as they do for a daemon that gives up its privileges.
  std::unique_ptr<TlsSession> NewSession(const std::string& host);

 private:
  TlsFiles files_;
  std::vector<FileStamp> stamps_;
  std::shared_ptr<SSL_CTX> context_;
};

}  // namespace siglane::client
