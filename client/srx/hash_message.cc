#include "client/srx/hash_message.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstdlib>
#include <new>

#include "bgpsec/path/hashed_octets.h"

namespace siglane::srx {
namespace {

using bgpsec::PathSegment;
using bgpsec::SignatureSegment;

// The origin's octets: target AS, segment, suite, AFI, SAFI, and then the NLRI.
constexpr size_t kSuiteOffset = 4 + PathSegment::kSize;
constexpr size_t kNlriOffset = kSuiteOffset + 4;
// Any later hop's are longer.
constexpr size_t kMaxOriginSize = kNlriOffset + bgpsec::Prefix::kMaxNlriSize;

template <class T>
T* Allocate(size_t count = 1) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
  void* block = std::calloc(count, sizeof(T));
  if (block == nullptr) throw std::bad_alloc();
  return static_cast<T*>(block);
}

uint8_t* Copy(ByteView bytes) {
  auto* copy = Allocate<uint8_t>(bytes.size());
  bgpsec::StoreBytes(bytes, copy);
  return copy;
}

size_t OwnSegmentOffset(ByteView octets) {
  if (octets.size() <= kMaxOriginSize) return 4;
  return 4 + SignatureSegment(octets.data() + 4).bytes().size();
}

}  // namespace

Octets HashedOctets(const bgpsec::Path& path, const PathSegment& segment,
                    uint32_t target_as, const bgpsec::Prefix& prefix) {
  Octets octets(bgpsec::HashedSize(path, prefix));
  bgpsec::LayOutHashedOctets(path, segment, target_as, prefix, octets.data());
  return octets;
}

HashMessage* NewHashMessage(const Octets& octets, size_t hops) {
  auto* message = Allocate<HashMessage>();
  *message = {.owned_by_plugin = true,
              .size = static_cast<uint32_t>(octets.size()),
              .buffer = Copy(octets),
              .hop_count = static_cast<uint16_t>(hops),
              .hops = Allocate<Hop*>(hops)};
  uint8_t* const end = message->buffer + message->size;
  ByteView rest = octets;
  for (size_t i = 0; i < hops; ++i) {
    Hop& hop = *(message->hops[i] = Allocate<Hop>());
    hop.signature_segment = end - rest.size() + 4;
    rest = bgpsec::OlderHashedOctets(rest);
    hop.hashed = end - rest.size();
    hop.hashed_size = static_cast<uint16_t>(rest.size());
  }
  return message;
}

std::optional<Octets> CompleteHashMessage(const SignData& data) {
  if (data.message->buffer == nullptr) return std::nullopt;
  Octets octets(data.message->buffer,
                data.message->buffer + data.message->size);

  ByteView origin = octets;
  while (origin.size() > kMaxOriginSize) {
    if (OwnSegmentOffset(origin) + PathSegment::kSize > origin.size()) {
      return std::nullopt;
    }
    origin = bgpsec::OlderHashedOctets(origin);
  }
  if (origin.size() <= kNlriOffset ||
      origin[kSuiteOffset] != bgpsec::kSuiteP256) {
    return std::nullopt;
  }
  const auto prefix = bgpsec::Prefix::FromNlri(
      bgpsec::Load16(&origin[kSuiteOffset + 1]), origin[kSuiteOffset + 3],
      origin.subspan(kNlriOffset));
  if (!prefix) return std::nullopt;
  std::ranges::copy_backward(prefix->nlri(), octets.end());

  if (data.own_segment != nullptr) {
    bgpsec::Store32(ntohl(data.peer_asn), octets.data());
    PathSegment::At(data.own_segment).Store(&octets[OwnSegmentOffset(octets)]);
  }
  return octets;
}

PathSegment OwnSegmentOf(const Octets& octets) {
  return PathSegment::At(&octets[OwnSegmentOffset(octets)]);
}

siglane_route RouteOf(const Octets& octets, Octets& path) {
  Octets segments;
  Octets signatures;
  const auto append = [](ByteView bytes, Octets& to) {
    to.insert(to.end(), bytes.begin(), bytes.end());
  };
  ByteView rest = octets;
  while (rest.size() > kMaxOriginSize) {
    append(SignatureSegment(rest.data() + 4).bytes(), signatures);
    rest = bgpsec::OlderHashedOctets(rest);
    append(rest.subspan(OwnSegmentOffset(rest), PathSegment::kSize), segments);
  }
  if (!segments.empty()) {
    path.resize(2 + segments.size() + 3 + signatures.size());
    uint8_t* out = bgpsec::Store16(2 + segments.size(), path.data());
    out = bgpsec::Store16(3 + signatures.size(),
                          bgpsec::StoreBytes(segments, out));
    *out = bgpsec::kSuiteP256;
    bgpsec::StoreBytes(signatures, out + 1);
  }
  return {bgpsec::Load16(&rest[kSuiteOffset + 1]),
          rest[kSuiteOffset + 3],
          {&rest[kNlriOffset], rest.size() - kNlriOffset},
          {path.data(), path.size()}};
}

SignatureData* NewSignature(const Ski& ski, ByteView der) {
  auto* signature = Allocate<SignatureData>();
  *signature = {.owned_by_plugin = true,
                .suite = bgpsec::kSuiteP256,
                .size = static_cast<uint16_t>(der.size()),
                .der = Copy(der)};
  std::ranges::copy(ski, signature->ski);
  return signature;
}

bool Free(HashMessage* message) {
  // QuaggaSRx frees the message of a failed origination, which is null.
  if (message == nullptr) return true;
  if (!message->owned_by_plugin) return false;
  for (size_t i = 0; message->hops != nullptr && i < message->hop_count; ++i) {
    std::free(message->hops[i]);
  }
  std::free(static_cast<void*>(message->hops));
  std::free(message->buffer);
  std::free(message);
  return true;
}

bool Free(SignatureData* signature) {
  if (signature == nullptr) return true;
  if (!signature->owned_by_plugin) return false;
  std::free(signature->der);
  std::free(signature);
  return true;
}

}  // namespace siglane::srx
