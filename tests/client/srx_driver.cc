#include "tests/client/srx_driver.h"

#include <arpa/inet.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_join.h"

namespace siglane::test {
namespace {

// Where a daemon's compiler puts the members on x86-64.
static_assert(sizeof(void*) != 8 ||
              (offsetof(srx::Key, der) == 27 &&
               offsetof(srx::HashMessage, hop_count) == 16 &&
               offsetof(srx::SignatureData, size) == 22 &&
               offsetof(srx::ValidationData, messages) == 24 &&
               offsetof(srx::SignData, ski) == 32 &&
               offsetof(srx::SignData, status) == 44 &&
               offsetof(srx::SignData, signature) == 56));

std::string BigEndian(size_t value, int size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> 8 * size);
  return bytes;
}

}  // namespace

void* SrxSymbol(const char* name) {
  static void* const library =
      dlopen(SIGLANE_SRX_PLUGIN, RTLD_LOCAL | RTLD_LAZY);
  void* symbol = library == nullptr ? nullptr : dlsym(library, name);
  if (symbol == nullptr)
    throw std::runtime_error(std::string("cannot load ") + name);
  return symbol;
}

std::string Router::Segment() const {
  return BigEndian(pcount, 1) + '\0' + BigEndian(asn, 4);
}

uint32_t PassKey(const char* function, const Router& router, std::string der,
                 uint8_t source) {
  srx::Key key{.suite = 1,
               .asn = htonl(router.asn),
               .size = static_cast<uint16_t>(der.size()),
               .der = Bytes(der)};
  std::ranges::copy(router.ski, key.ski);
  uint32_t status = ~0U;
  const auto result = CallSrx<uint8_t>(function, &key, source, &status);
  if (result != (status == 0))
    throw std::runtime_error("result and status differ");
  return status;
}

Route::Route(uint16_t afi, uint8_t bits, const std::string& address)
    : nlri{.afi = htons(afi), .safi = 1, .bits = bits} {
  std::ranges::copy(address, nlri.address);
}

std::string Route::Hashed(const Router& router, uint32_t target) const {
  std::string octets = BigEndian(target, 4);
  std::string next = router.Segment();
  for (size_t i = 0; i < segments.size(); ++i) {
    octets += signatures[i] + std::exchange(next, segments[i]);
  }
  return octets + next + '\x01' +
         std::string(reinterpret_cast<const char*>(&nlri),
                     4 + (nlri.bits + 7) / 8);
}

Route Route::With(const Router& router, const std::string& signature) const {
  Route longer = *this;
  longer.segments.insert(longer.segments.begin(), router.Segment());
  longer.signatures.insert(
      longer.signatures.begin(),
      router.ski + BigEndian(signature.size(), 2) + signature);
  return longer;
}

Route Route::SentBy(const Router& router, uint32_t target) const {
  return With(router, router.key.SignDigest(
                          OpenSslHash("SHA256", Hashed(router, target))));
}

std::string Route::Attribute(uint8_t suite) const {
  const std::string block = absl::StrJoin(signatures, "");
  const std::string value =
      BigEndian(2 + 6 * segments.size(), 2) + absl::StrJoin(segments, "") +
      BigEndian(3 + block.size(), 2) + BigEndian(suite, 1) + block;
  const bool extended = value.size() > 255;
  return (extended ? "\x90\x21" : "\x80\x21") +
         BigEndian(value.size(), extended ? 2 : 1) + value;
}

Validation::Validation(std::string wire, srx::Nlri prefix, uint32_t own_asn)
    : attribute(std::move(wire)),
      nlri(prefix),
      data{.own_asn = htonl(own_asn),
           .status = ~0U,
           .attribute = Bytes(attribute),
           .nlri = &nlri},
      result(CallSrx<int>("validate", &data)) {}

Validation::~Validation() {
  CallSrx<bool>("freeHashMessage", data.messages[0]);
}

Signing::Signing(const Router& router, uint32_t peer, srx::Nlri prefix,
                 srx::HashMessage* message)
    : segment(router.Segment()),
      ski(router.ski),
      nlri(prefix),
      data{.peer_asn = htonl(peer),
           .own_segment = Bytes(segment),
           .nlri = &nlri,
           .ski = Bytes(ski),
           .suite = 1,
           .message = message} {}

Signing::~Signing() { CallSrx<bool>("freeSignature", data.signature); }

int Signing::Call() {
  srx::SignData* routes = &data;
  return CallSrx<int>("sign", 1, &routes);
}

std::string Signing::signature() const {
  if (data.signature == nullptr) return "";
  return std::string(AsChars({data.signature->der, data.signature->size}));
}

}  // namespace siglane::test
