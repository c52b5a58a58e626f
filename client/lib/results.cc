#include "client/lib/results.h"

#include <siglane/client.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

#include "proto/wire.h"

namespace siglane::client {
namespace {

using wire::BytesTag;
using wire::VarintTag;

constexpr siglane_result Answer(siglane_verdict verdict) {
  return {.status = SIGLANE_OK, .verdict = verdict, .error = ""};
}

constexpr siglane_result Error(siglane_status status, const char* error) {
  return {.status = status, .error = error};
}

constexpr siglane_result kUnknown = Error(
    SIGLANE_BAD_RESPONSE, "the server gave a result that this library lacks");
constexpr siglane_result kBadDigest =
    Error(SIGLANE_BAD_INPUT, "the digest's length is not that of the hash");
constexpr siglane_result kBadKey =
    Error(SIGLANE_BAD_PUBLIC_KEY,
          "the public key is unreadable, or not a usable point of the curve");
constexpr siglane_result kOtherCurve = Error(
    SIGLANE_REFUSED, "the server is too old to verify on any curve but P-256");
constexpr siglane_result kOtherVersion = Error(
    SIGLANE_NO_SUCH_KEY,
    "the server answered with another version of the key than was asked for");

// By the values of Verdict, ItemStatus, PathState and SignState.
constexpr siglane_result kVerdicts[] = {kUnknown,
                                        Answer(SIGLANE_VALID),
                                        Answer(SIGLANE_INVALID),
                                        Answer(SIGLANE_MALFORMED),
                                        kBadKey,
                                        kBadDigest};
constexpr siglane_result kStatuses[] = {kUnknown, Answer(SIGLANE_NO_VERDICT),
                                        kBadDigest, kBadKey};
constexpr siglane_result kPathStates[] = {
    kUnknown, Answer(SIGLANE_VALID), Answer(SIGLANE_INVALID),
    Answer(SIGLANE_UNSIGNED), Answer(SIGLANE_MALFORMED)};
constexpr siglane_result kSignStates[] = {kUnknown, Answer(SIGLANE_SIGNED),
                                          Answer(SIGLANE_UNSIGNED),
                                          Answer(SIGLANE_MALFORMED)};

template <size_t kSize>
const siglane_result& Meaning(const siglane_result (&table)[kSize],
                              uint64_t value) {
  return value < kSize ? table[value] : kUnknown;
}

// The last value of each of a small message's fields, by number.
template <size_t kCount>
struct FieldsBelow {
  explicit FieldsBelow(std::string_view message) {
    wire::Reader reader(message);
    for (wire::Field field; reader.Next(field);) {
      const uint32_t index = field.tag >> 3;
      if (index >= kCount) continue;
      if (field.tag == VarintTag(index)) number[index] = field.varint;
      if (field.tag == BytesTag(index)) bytes[index] = BytesOf(field.bytes);
    }
    ok = reader.ok();
  }

  uint64_t number[kCount] = {};
  siglane_bytes bytes[kCount] = {};
  bool ok;
};
using Fields = FieldsBelow<5>;
using KeyFields = FieldsBelow<12>;

// The Secure_Path begins with its length. Then come the Signature_Block's
// length and suite, and the newest segment (RFC 8205, section 3).
std::string_view NewestSkiIn(std::string_view path) {
  if (path.size() < 2) return {};
  const size_t start = boost::endian::load_big_u16(
                           reinterpret_cast<const uint8_t*>(path.data())) +
                       size_t{3};
  return path.substr(std::min(start, path.size()),
                     sizeof(siglane_router_key_id::ski));
}

bool IsByVersion(Method method, const siglane_result& result,
                 std::string_view ski) {
  if (method != Method::kSignRoute) return ViewOf(result.ski) == ski;
  return result.verdict != SIGLANE_SIGNED ||
         NewestSkiIn(ViewOf(result.output)) == ski;
}

siglane_result DecodeOne(Method method, const Fields& fields) {
  const uint64_t state = fields.number[1];
  if (method == Method::kValidateRoute) {
    siglane_result result = Meaning(kPathStates, state);
    result.reason = fields.number[2];
    result.hop = fields.number[3];
    result.asn = fields.number[4];
    return result;
  }
  const bool route = method == Method::kSignRoute;
  siglane_result result = Meaning(route ? kSignStates : kStatuses, state);
  if (result.status != SIGLANE_OK) return result;
  result.output = fields.bytes[2];
  if (route) result.reason = fields.number[3];
  if (method == Method::kDerive) result.public_key = fields.bytes[3];
  const bool has_output = !route || result.verdict == SIGLANE_SIGNED;
  return has_output && result.output.size == 0 ? kUnknown : result;
}

// A value of several bytes is none that we know.
bool AppendVerdicts(std::string_view packed, size_t count,
                    std::vector<siglane_result>& results) {
  bool continued = false;
  for (const uint8_t byte : packed) {
    if (byte < 0x80) {
      if (results.size() == count) return false;
      results.push_back(continued ? kUnknown : Meaning(kVerdicts, byte));
    }
    continued = byte >= 0x80;
  }
  return !continued;
}

uint64_t Fixed64(const wire::Field& field) {
  return boost::endian::load_little_u64(
      reinterpret_cast<const uint8_t*>(field.bytes.data()));
}

// Of a KeyInfo, packed or not. Nothing if they are malformed.
std::optional<std::vector<uint32_t>> BoundAsns(std::string_view entry) try {
  constexpr uint32_t kField = 6;
  std::vector<uint32_t> asns;
  wire::Reader reader(entry);
  for (wire::Field field; reader.Next(field);) {
    if (field.tag == VarintTag(kField)) asns.push_back(field.varint);
    if (field.tag != BytesTag(kField)) continue;
    const char* next = std::to_address(field.bytes.begin());
    for (const char* end = next + field.bytes.size(); next != end;) {
      asns.push_back(protozero::decode_varint(&next, end));
    }
  }
  return asns;
} catch (const protozero::exception&) {
  return std::nullopt;
}

// Fills a block that has room for all that is put in it.
class Packer {
 public:
  explicit Packer(void* block) : next_(static_cast<char*>(block)) {}

  template <class T>
  T* Take(size_t count) {
    T* place = reinterpret_cast<T*>(next_);
    next_ += count * sizeof(T);
    return place;
  }

  // With a NUL after it.
  siglane_bytes Copy(siglane_bytes bytes) {
    char* copy = Take<char>(bytes.size + 1);
    if (bytes.size > 0) std::memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return {copy, bytes.size};
  }

 private:
  char* next_;
};

}  // namespace

const siglane_result kNoResources =
    Error(SIGLANE_NO_RESOURCES, "out of memory or file descriptors");

bool DecodeResults(Method method, std::string_view response, size_t count,
                   std::vector<siglane_result>& results,
                   const Demands& demands) {
  if (InfoOf(method).item_field == 0) {
    results.assign(count, Answer(SIGLANE_NO_VERDICT));
    for (siglane_result& result : results) result.output = BytesOf(response);
    return true;
  }
  results.reserve(count);
  siglane_bytes ski = {};
  uint64_t key_set_id = 0;
  uint32_t curve = 0;
  wire::Reader reader(response);
  for (wire::Field field; reader.Next(field);) {
    if (field.tag == BytesTag(1) && method == Method::kVerify) {
      if (!AppendVerdicts(field.bytes, count, results)) return false;
    } else if (field.tag == VarintTag(1) && method == Method::kVerify) {
      results.push_back(Meaning(kVerdicts, field.varint));
    } else if (field.tag == VarintTag(2) && method == Method::kVerify) {
      curve = field.varint;
    } else if (field.tag == BytesTag(1)) {
      const Fields fields(field.bytes);
      if (!fields.ok) return false;
      results.push_back(DecodeOne(method, fields));
    } else if (field.tag == BytesTag(2) &&
               (method == Method::kSign || method == Method::kDerive)) {
      ski = BytesOf(field.bytes);
    } else if (field.tag == (2 << 3 | wire::kFixed64) &&
               method == Method::kValidateRoute) {
      key_set_id = Fixed64(field);
    }
    if (results.size() > count) return false;
  }
  if (method != Method::kVerify) {
    for (siglane_result& result : results) {
      result.ski = ski;
      result.key_set_id = key_set_id;
      if (!demands.key_ski.empty() &&
          !IsByVersion(method, result, demands.key_ski)) {
        result = kOtherVersion;
      }
    }
  } else if (demands.curve != 0 && curve != demands.curve) {
    std::ranges::fill(results, kOtherCurve);
  }
  return reader.ok() && results.size() == count;
}

std::optional<KeyChange> DecodeKeyChange(std::string_view message) {
  KeyChange change;
  bool all = false;
  wire::Reader reader(message);
  for (wire::Field field; reader.Next(field);) {
    if (field.tag == (1 << 3 | wire::kFixed64))
      change.key_set_id = Fixed64(field);
    if (field.tag == VarintTag(2)) all = field.varint != 0;
    if (field.tag != BytesTag(3)) continue;
    const Fields fields(field.bytes);
    siglane_router_key_id& id = change.changed.emplace_back();
    if (!fields.ok || fields.bytes[2].size != sizeof(id.ski))
      return std::nullopt;
    id.asn = fields.number[1];
    std::memcpy(id.ski, fields.bytes[2].data, sizeof(id.ski));
  }
  if (!reader.ok()) return std::nullopt;
  if (all) change.changed.clear();
  return change;
}

const siglane_result* CopyResult(const siglane_result& result) noexcept {
  const siglane_bytes error = BytesOf(std::string_view(result.error));
  void* block = std::malloc(sizeof(result) + error.size + result.output.size +
                            result.public_key.size + result.ski.size + 4);
  if (block == nullptr) return &kNoResources;
  Packer packer(block);
  auto* copy = new (packer.Take<siglane_result>(1)) siglane_result(result);
  copy->error = static_cast<const char*>(packer.Copy(error).data);
  for (siglane_bytes* bytes : {&copy->output, &copy->public_key, &copy->ski}) {
    if (bytes->size > 0) *bytes = packer.Copy(*bytes);
  }
  return copy;
}

void FreeResult(const siglane_result* result) noexcept {
  if (result == nullptr || result == &kNoResources) return;
  if (result->output.size > 0) {
    explicit_bzero(const_cast<void*>(result->output.data), result->output.size);
  }
  std::free(const_cast<siglane_result*>(result));
}

const siglane_key* const* DecodeKeys(std::string_view response,
                                     std::string_view key_id) {
  std::vector<std::string_view> entries;
  std::vector<std::vector<uint32_t>> bindings;
  size_t asn_count = 0;
  wire::Reader reader(response);
  for (wire::Field field; reader.Next(field);) {
    if (field.tag != BytesTag(1)) continue;
    std::optional<std::vector<uint32_t>> asns = BoundAsns(field.bytes);
    const KeyFields fields(field.bytes);
    if (!fields.ok || !asns) return nullptr;
    if (!key_id.empty() && ViewOf(fields.bytes[1]) != key_id) continue;
    asn_count += asns->size();
    bindings.push_back(*std::move(asns));
    entries.push_back(field.bytes);
  }
  if (!reader.ok()) return nullptr;

  const size_t count = entries.size();
  void* block =
      std::malloc((count + 1) * (sizeof(void*) + sizeof(siglane_key) + 5) +
                  asn_count * sizeof(uint32_t) + response.size());
  if (block == nullptr) throw std::bad_alloc();
  Packer packer(block);
  auto* list = packer.Take<const siglane_key*>(count + 1);
  auto* keys = packer.Take<siglane_key>(count);
  auto* asns = packer.Take<uint32_t>(asn_count);
  for (size_t i = 0; i < count; ++i) {
    const KeyFields fields(entries[i]);
    // A server without versions lists only what the caller may use.
    const bool has_state = fields.number[9] != 0;
    list[i] = new (&keys[i]) siglane_key{
        .id = static_cast<const char*>(packer.Copy(fields.bytes[1]).data),
        .curve = static_cast<uint32_t>(fields.number[2]),
        .purpose = static_cast<uint32_t>(fields.number[5]),
        .public_key = packer.Copy(fields.bytes[3]),
        .ski = packer.Copy(fields.bytes[4]),
        .bound_asns = asns,
        .bound_asn_count = bindings[i].size(),
        .paths_only = fields.number[7] != 0,
        .binary_curve =
            static_cast<const char*>(packer.Copy(fields.bytes[8]).data),
        .state = has_state ? static_cast<uint32_t>(fields.number[9])
                           : uint32_t{SIGLANE_CURRENT},
        .usable = !has_state || fields.number[10] != 0,
        .certificate = packer.Copy(fields.bytes[11])};
    asns = std::ranges::copy(bindings[i], asns).out;
  }
  list[count] = nullptr;
  return list;
}

void FreeKeys(const siglane_key* const* keys) noexcept {
  std::free(static_cast<void*>(const_cast<const siglane_key**>(keys)));
}

}  // namespace siglane::client
