#include "precompute/pool/scalar_generator.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/params.h>

#include <chrono>
#include <cstring>

#include "crypto/curves/p256.h"
#include "crypto/secret/secret_memory.h"
#include "precompute/guards/platform.h"

namespace siglane {
namespace {

constexpr unsigned kStrength = 256;

absl::Status SourceFailed() {
  ERR_clear_error();
  return absl::UnavailableError("the random source has failed");
}

const bool kCpuHasGenerator = CpuHasGenerator();

// The time, and what the CPU's own generator gives. It only adds to the
// kernel's seed, so a failure needs no handling.
std::array<uint64_t, 5> Salt() {
  std::array<uint64_t, 5> salt = {};
#if defined(__x86_64__)
  if (kCpuHasGenerator) {
    for (uint64_t& word : salt) asm volatile("rdrand %0" : "=r"(word)::"cc");
  }
#endif
  salt[0] = std::chrono::system_clock::now().time_since_epoch().count();
  return salt;
}

}  // namespace

void ScalarGenerator::Free::operator()(EVP_RAND_CTX* context) const {
  EVP_RAND_CTX_free(context);
}

absl::Status ScalarGenerator::Start() {
  EVP_RAND* algorithm = EVP_RAND_fetch(nullptr, "CTR-DRBG", nullptr);
  if (algorithm == nullptr) return SourceFailed();
  context_.reset(EVP_RAND_CTX_new(algorithm, nullptr));
  EVP_RAND_free(algorithm);

  char cipher[] = "AES-256-CTR";
  const OSSL_PARAM parameters[] = {
      OSSL_PARAM_construct_utf8_string(OSSL_DRBG_PARAM_CIPHER, cipher, 0),
      OSSL_PARAM_construct_end()};
  const ByteView purpose = AsBytes(recipe_.purpose);
  if (context_ == nullptr ||
      EVP_RAND_instantiate(context_.get(), kStrength, 0, purpose.data(),
                           purpose.size(), parameters) != 1) {
    context_.reset();
    return SourceFailed();
  }
  return absl::OkStatus();
}

absl::Status ScalarGenerator::Generate(absl::Span<uint8_t> bytes) {
  if (context_ == nullptr) {
    if (absl::Status status = Start(); !status.ok()) return status;
  }
  // The secret comes first, since OpenSSL keeps the last block that it read.
  struct {
    Int256 secret;
    std::array<uint64_t, 5> salt;
    Generation generation;
  } input = {{}, salt_, *generation_};
  secret_.CopyTo(input.secret);

  constexpr int kPredictionResistance = 1;
  const int result = EVP_RAND_generate(
      context_.get(), bytes.data(), bytes.size(), kStrength,
      kPredictionResistance, reinterpret_cast<uint8_t*>(&input), sizeof(input));
  Wipe(&input, sizeof(input));
  if (result == 1) return absl::OkStatus();
  // OpenSSL would restart it by itself, but without its purpose.
  context_.reset();
  return SourceFailed();
}

absl::Status ScalarGenerator::Draw(const Generation& generation,
                                   absl::Span<Slot> slots) {
  if (generation_ != generation) {
    generation_ = generation;
    salt_ = Salt();
  }
  // One request fills the front of the slots' own memory. Spreading it from
  // the back overwrites only what has been moved already.
  auto* drawn = reinterpret_cast<uint8_t*>(slots.data());
  absl::Status status = Generate({drawn, slots.size() * sizeof(Int256)});
  for (size_t i = slots.size(); status.ok() && i-- > 0;) {
    Slot& slot = slots[i];
    std::memmove(&slot.scalar, drawn + i * sizeof(Int256), sizeof(Int256));
    slot.derived[0] = slot.derived[1] = {};
    if (!recipe_.below_order) continue;
    status = RejectOutOfRange(slot.scalar, [this](absl::Span<uint8_t> bytes) {
      return Generate(bytes);
    });
  }
  if (!status.ok()) Wipe(slots);
  return status;
}

absl::Status RejectOutOfRange(
    Int256& scalar,
    absl::FunctionRef<absl::Status(absl::Span<uint8_t>)> redraw) {
  // One draw in 2^32 is out of range.
  constexpr int kMostRedraws = 4;
  // A rejected draw is not used, so rejecting it reveals nothing.
  for (int redraws = 0;
       Declassify(MaskIfInRange(scalar, p256::Order::kValue)) == 0; ++redraws) {
    if (redraws == kMostRedraws) return SourceFailed();
    absl::Status status =
        redraw({reinterpret_cast<uint8_t*>(&scalar), sizeof(scalar)});
    if (!status.ok()) return status;
  }
  return absl::OkStatus();
}

}  // namespace siglane
