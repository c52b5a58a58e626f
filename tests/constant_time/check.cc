// Run under Valgrind with a back end's name. Secrets are marked as undefined
// memory, so Valgrind reports any branch or address that depends on one.

#include <valgrind/memcheck.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "crypto/huge_pages.h"
#include "crypto/p256/kernels.h"
#include "precompute/signing_engine.h"
#include "tests/crypto/emulated_lanes.h"

namespace siglane {

// In place of the library's, which does nothing.
void DeclassifyBytes(void* data, size_t size) {
  VALGRIND_MAKE_MEM_DEFINED(data, size);
}

namespace {

constexpr int kSkipped = 77;

// The fault that this check exists to catch: an address made from a nonce.
size_t LeakyCompleteNonces(absl::Span<Nonce> nonces, ec::Arena arena) {
  static volatile uint8_t table[64];
  table[0] = table[nonces[0].k.word[0] % 64];
  return p256::kPortableKernels.complete_nonces(nonces, arena);
}

bool SignWithSecretsMarked(const Backend& backend) {
  uint8_t scalar[32];
  std::ranges::fill(scalar, 0x5a);
  VALGRIND_MAKE_MEM_UNDEFINED(scalar, sizeof(scalar));
  const PrivateKey key = PrivateKey::FromBytes(scalar, backend).value();

  // The key is mixed into the random generator, which marks its nonces as well.
  for (const NonceMode mode :
       {NonceMode::kPool, NonceMode::kDeterministic, NonceMode::kHedged}) {
    const auto engine =
        SigningEngine::Create(backend, {.mode = mode, .fillers = 0}, {&key})
            .value();
    for (const Hash hash : {Hash::kSha256, Hash::kSha512}) {
      for (const size_t size : {1, 2, 33}) {
        const std::vector<Digest> digests(size, Digest{{{size}}});
        std::vector<Signature> signatures(size);
        if (!engine->signer(0)
                 .Sign(key, hash, digests, absl::MakeSpan(signatures))
                 .ok()) {
          return false;
        }
      }
    }
  }

  // And directly, in case OpenSSL's generator ever loses the mark.
  const HugePages scratch = HugePages::Require(Backend::kMaxNonceScratch);
  std::vector<Nonce> nonces(33);
  for (Nonce& nonce : nonces) {
    nonce.k = {{1, 2, 3, 4}};
    VALGRIND_MAKE_MEM_UNDEFINED(&nonce.k, sizeof(nonce.k));
  }
  backend.CompleteNonces(absl::MakeSpan(nonces), scratch.bytes());
  std::vector<Signature> signatures(nonces.size());
  return backend.Sign(key, std::vector<Digest>(nonces.size()),
                      absl::MakeSpan(nonces), absl::MakeSpan(signatures)) == 0;
}

int Main(std::string_view name) {
  if (RUNNING_ON_VALGRIND == 0) return 2;
  AllowUnlockedSecrets();
  p256::Kernels kernels = p256::kPortableKernels;
  if (name == "emulated_lanes") {
    kernels = p256::kEmulatedKernels;
  } else if (name == "planted") {
    kernels.complete_nonces = LeakyCompleteNonces;
  } else if (name == "adx") {
#if defined(__x86_64__)
    // Valgrind hides ADX from CPUID, but runs it wherever there is AVX2.
    if (!__builtin_cpu_supports("avx2")) return kSkipped;
    kernels = p256::kAdxKernels;
#else
    return kSkipped;
#endif
  }
  const Backend backend(name, kernels,
                        kernels.lanes == 1 ? kernels : p256::kPortableKernels);
  return SignWithSecretsMarked(backend) ? 0 : 3;
}

}  // namespace
}  // namespace siglane

int main(int argc, char** argv) {
  return argc == 2 ? siglane::Main(argv[1]) : 2;
}
