#include "precompute/pool/scalar_generator.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/params.h>

#include <chrono>
#include <cstring>
#include <string>

#include "crypto/secret/secret_memory.h"
#include "precompute/guards/platform.h"

namespace siglane {
namespace {

constexpr unsigned kStrength = 256;

absl::Status SourceFailed() {
  ERR_clear_error();
  return absl::UnavailableError("the random source has failed");
}

// Up to half of all draws are, on a binary curve. On the others it is at most
// one in 2^32.
bool OftenOutOfRange(const Curve& curve) {
  return curve.form == Curve::Form::kBinary;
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
  const ByteView purpose = AsBytes("siglane scalars");
  if (context_ == nullptr ||
      EVP_RAND_instantiate(context_.get(), kStrength, 0, purpose.data(),
                           purpose.size(), parameters) != 1) {
    context_.reset();
    return SourceFailed();
  }
  return absl::OkStatus();
}

absl::Status ScalarGenerator::Generate(const Material& material,
                                       absl::Span<uint8_t> bytes) {
  if (context_ == nullptr) {
    if (absl::Status status = Start(); !status.ok()) return status;
  }
  // The secret comes first, since OpenSSL keeps the last block that it read.
  struct {
    KeySecret::Value secret;
    std::array<uint64_t, 5> salt;
    Generation generation;
    // So that not even two copies of this state give two materials one scalar.
    std::array<uint64_t, 2> material;
  } input = {{},
             salt_,
             *generation_,
             {material.curve.gx.word[0], static_cast<uint64_t>(material.kind)}};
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

absl::Status ScalarGenerator::Draw(const Material& material,
                                   const Generation& generation, Slots slots) {
  if (generation_ != generation) {
    generation_ = generation;
    salt_ = Salt();
  }
  const Curve& curve = slots.curve();
  const size_t words = curve.words();
  // One request fills the front of the slots' own memory. Spreading it from
  // the back overwrites only what has been moved already. Where draws often
  // fail, it fills all three parts of each slot, and two are spares.
  const size_t each = OftenOutOfRange(curve) ? 3 * words : words;
  absl::Status status =
      Generate(material, slots.bytes().first(slots.size() * each * 8));
  const uint64_t* from = slots.At(0).data();
  for (size_t i = slots.size(); status.ok() && i-- > 0;) {
    uint64_t* to = slots.At(i).data();
    for (size_t j = 0; j < words; ++j) to[j] = from[i * each + j];
    size_t used = words;
    const auto redraw = [&](absl::Span<uint8_t> bytes) {
      if (used == each) return Generate(material, bytes);
      std::memcpy(bytes.data(), to + used, bytes.size());
      used += words;
      return absl::OkStatus();
    };
    status = RejectOutOfRange(curve, {to, words}, redraw);
    for (size_t j = words; j < 3 * words; ++j) to[j] = 0;
  }
  if (!status.ok()) slots.Wipe();
  return status;
}

absl::Status RejectOutOfRange(
    const Curve& curve, absl::Span<uint64_t> scalar,
    absl::FunctionRef<absl::Status(absl::Span<uint8_t>)> redraw) {
  // A sound source fails either with a chance below 2^-128.
  const int most_redraws = OftenOutOfRange(curve) ? 128 : 4;
  for (int redraws = 0;; ++redraws) {
    curve.CutToOrder(scalar.data());
    // A rejected draw is not used, so rejecting it reveals nothing.
    if (Declassify(curve.IsScalar(scalar.data()))) return absl::OkStatus();
    if (redraws == most_redraws) return SourceFailed();
    absl::Status status =
        redraw({reinterpret_cast<uint8_t*>(scalar.data()), 8 * scalar.size()});
    if (!status.ok()) return status;
  }
}

}  // namespace siglane
