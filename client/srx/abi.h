// The data of SRxCryptoAPI 0.3's plugin interface. AS numbers and AFIs are in
// network order, lengths in host order.

#pragma once

#include <cstdint>

namespace siglane::srx {

// What validate returns. Other functions give 1 for success and 0 for failure.
enum Validity : int { kError = -1, kNotValid = 0, kValid = 1 };

// The low half informs; the high half reports errors.
enum StatusBit : uint32_t {
  kOk = 0,
  kBadSignature = 0x1,
  kKeyNotFound = 0x2,
  kListNotFound = 0x2000,
  kNoData = 0x10000,
  kNoPrefix = 0x20000,
  kBadKey = 0x40000,
  kNoKeyLoaded = 0x80000,
  kTooManyKeys = 0x200000,
  kUnsupportedSuite = 0x400000,
  kSyntax = 0x800000,
  // One of the bits that the interface leaves to each plugin.
  kServerFailed = 0x20000000,
};

struct [[gnu::packed]] Key {
  uint8_t suite;
  uint32_t asn;
  uint8_t ski[20];
  uint16_t size;
  uint8_t* der;
};

struct [[gnu::packed]] Nlri {
  uint16_t afi;
  uint8_t safi;
  uint8_t bits;
  uint8_t address[16];
};

// Points into a HashMessage's buffer.
struct Hop {
  uint8_t* signature_segment;
  uint8_t* hashed;
  uint16_t hashed_size;
};

// The octets that this router will sign when it passes a route on. Those of the
// hops so far are suffixes of them.
struct HashMessage {
  bool owned_by_plugin;
  uint32_t size;
  uint8_t* buffer;
  uint16_t hop_count;
  Hop** hops;  // Newest first.
};

struct SignatureData {
  bool owned_by_plugin;
  uint8_t suite;
  uint8_t ski[20];
  uint16_t size;
  uint8_t* der;
};

struct ValidationData {
  uint32_t own_asn;
  uint32_t status;
  uint8_t* attribute;  // From its flags octet on.
  Nlri* nlri;
  HashMessage* messages[2];
};

struct SignData {
  uint32_t peer_asn;
  uint8_t* own_segment;  // As on the wire.
  Nlri* nlri;
  // Not read: QuaggaSRx leaves it zero and GoBGPSRx gives it in host order.
  uint32_t own_asn;
  uint8_t* ski;
  uint8_t suite;
  uint32_t status;
  HashMessage* message;  // Null to originate.
  SignatureData* signature;
};

static_assert(sizeof(void*) != 8 ||
              (sizeof(Key) == 35 && sizeof(Nlri) == 20 && sizeof(Hop) == 24 &&
               sizeof(HashMessage) == 32 && sizeof(SignatureData) == 32 &&
               sizeof(ValidationData) == 40 && sizeof(SignData) == 64));

}  // namespace siglane::srx
