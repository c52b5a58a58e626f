// The UPDATEs in an MRT dump (RFC 6396, RFC 8050), one record at a time.

#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "bgpsec/bgp/update.h"

namespace siglane::bgpsec {

// It owns the octets that its routes point to, and they stay in place when it
// is moved, so many can be kept to make a batch.
struct MrtUpdate {
  uint64_t offset = 0;     // Of the record in the dump.
  uint32_t timestamp = 0;  // Seconds since 1970.
  // The record's peer and local AS, swapped if the local side sent the message:
  // what validation takes as peer_as and local_as. Equal on an internal
  // session.
  uint32_t sender_as = 0;
  uint32_t receiver_as = 0;
  // An error here spoils this record alone.
  absl::StatusOr<Update> update;
  std::unique_ptr<uint8_t[]> record;
};

struct MrtCounts {
  uint64_t bytes = 0;  // Of whole records, for progress.
  uint64_t records = 0;
  // Of a routing table dump, which does not say to which AS a route was sent.
  uint64_t table_records = 0;
  // Of other kinds that are passed over, changes of a session's state aside.
  uint64_t unread_records = 0;
  uint16_t first_unread_type = 0;
  uint16_t first_unread_subtype = 0;
};

// Reads BGP4MP and BGP4MP_ET messages of every subtype, and passes over all
// else. It holds one record, of at most about 64 KiB, at a time.
class MrtReader {
 public:
  // `in` need not seek. Some routers write path identifiers under a subtype
  // that has none. Such a record is read with `add_path`, and is otherwise an
  // error.
  explicit MrtReader(std::istream& in, bool add_path = false)
      : in_(in), add_path_(add_path) {}

  // Nothing at the end of the dump, or after an error that hides the rest.
  std::optional<MrtUpdate> Next();

  // That error: the dump is cut short, compressed, or not MRT.
  const absl::Status& status() const { return status_; }
  const MrtCounts& counts() const { return counts_; }

 private:
  // Reads octets of the current record, or skips them if `out` is null. On
  // failure it sets status_.
  bool Take(uint8_t* out, uint32_t size);

  std::istream& in_;
  bool add_path_;
  absl::Status status_;
  MrtCounts counts_;
};

}  // namespace siglane::bgpsec
