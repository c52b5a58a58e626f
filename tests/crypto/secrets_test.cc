// Where secrets live, and that they are gone afterwards.

#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <sstream>
#include <vector>

#include "crypto/agreement.h"
#include "crypto/huge_pages.h"
#include "crypto/secret/secret_memory.h"
#include "tests/crypto/backends.h"
#include "tests/crypto/oracle.h"
#include "tests/support/files.h"

namespace siglane::test {
namespace {

// The kernel's flags for the mapping that holds an address.
std::string FlagsAt(const void* address) {
  std::istringstream maps(ReadFile("/proc/self/smaps"));
  const auto wanted = reinterpret_cast<uintptr_t>(address);
  bool inside = false;
  for (std::string line; std::getline(maps, line);) {
    uintptr_t start = 0;
    uintptr_t end = 0;
    char dash = 0;
    if (std::istringstream(line) >> std::hex >> start >> dash >> end &&
        dash == '-') {
      inside = start <= wanted && wanted < end;
    } else if (inside && line.starts_with("VmFlags:")) {
      return line + " ";
    }
  }
  return "";
}

// Runs `work` on the given stack, and returns what it left below its caller.
std::string LeftOnStack(absl::Span<uint8_t> stack,
                        const std::function<void()>& work) {
  std::ranges::fill(stack, 0);
  // Always the same buffer, as its address may be saved on that stack.
  static std::string left;
  left.assign(stack.size(), 0);
  std::function<void()> run = [&] {
    const auto* frame = static_cast<const uint8_t*>(__builtin_frame_address(0));
    work();
    const size_t size = frame - stack.data();
    std::memcpy(left.data(), stack.data(), size);
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  pthread_t thread;
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  EXPECT_EQ(pthread_create(&thread, &attributes, start, &run), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return left;
}

TEST(PrivateKeys, LieInLockedUndumpablePages) {
  const PrivateKey key =
      PrivateKey::Generate(kP256, *Backend::Select().value()).value();
  const std::string flags = FlagsAt(key.ExposeSecret().data());
  for (const char* flag : {" lo ", " dd ", " wf "}) {
    EXPECT_NE(flags.find(flag), std::string::npos) << flags;
  }
}

TEST(PrivateKeys, AreWipedOnRelease) {
  absl::Span<const uint64_t> slot;
  {
    const PrivateKey key =
        PrivateKey::Generate(kP256, *Backend::Select().value()).value();
    slot = key.ExposeSecret();
    ASSERT_NE(Number::FromWords(slot), Number{});
  }
  EXPECT_EQ(Number::FromWords(slot),
            Number{});  // The page stays mapped for the next key.
}

TEST(PrivateKeys, MustBeInRange) {
  for (const std::string& bytes :
       {BytesOf({}), BytesOf(kModN.modulus), std::string(31, 1)}) {
    EXPECT_TRUE(absl::IsInvalidArgument(
        PrivateKey::FromBytes(kP256, AsBytes(bytes), *Backend::Select().value())
            .status()));
  }
}

class Secrets : public BackendTest {
 protected:
  HugePages scratch_ = HugePages::Require(Backend::kMaxNonceScratch);
};
SIGLANE_ON_EVERY_BACKEND(Secrets);
SIGLANE_ON_BINARY_CURVES(Secrets);

TEST_P(Secrets, AForkedChildCannotSign) {
  const PrivateKey key = PrivateKey::Generate(curve_, backend()).value();
  // In ordinary memory, so only the key is wiped.
  OwnedSlots nonce(curve_, {Number{{7}}});
  backend().CompleteNonces(nonce.all(), scratch_.bytes());
  const auto failures = [&] {
    Signature signature;
    return backend().Sign(key, {Digest{{{1}}}}, nonce.all(), {&signature, 1});
  };
  const pid_t child = fork();
  if (child == 0) _exit(static_cast<int>(failures()));
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 1);
  EXPECT_EQ(failures(), 0U);
}

// Whatever form a secret takes, it would differ between two runs that differ
// only in their secrets.
TEST_P(Secrets, NothingOfThemStaysOnTheStack) {
  const HugePages stack = HugePages::Require(size_t{1} << 20);
  std::mt19937_64 random(8);
  for (const size_t size : {1, 40}) {
    OwnedSlots owned(curve_, std::vector<Number>(size));
    const Slots nonces = owned.all();
    const std::vector<Digest> digests(size, Digest{{{1}}});
    std::vector<Signature> signatures(size);
    std::optional<PrivateKey> key;
    size_t failures = 0;
    const std::function<void()> steps[] = {
        [&] { backend().CompleteNonces(nonces, scratch_.bytes()); },
        [&] {
          failures +=
              backend().Sign(*key, digests, nonces, absl::MakeSpan(signatures));
        }};
    std::vector<std::string> left;
    for (int run = 0; run < 3; ++run) {  // The first builds the tables.
      key.reset();  // So that the next key has the same address.
      key = PrivateKey::Generate(curve_, backend()).value();
      for (size_t i = 0; i < size; ++i) n_.Random(random).ToWords(nonces.At(i));
      left.push_back(LeftOnStack(stack.bytes(), steps[0]));
      left.back() += LeftOnStack(stack.bytes(), steps[1]);
    }
    EXPECT_EQ(failures, 0U);
    for (size_t at = 0; at < left[1].size(); at += 8) {
      ASSERT_EQ(left[1].compare(at, 8, left[2], at, 8), 0)
          << "batch of " << size << ", step " << at / stack.bytes().size()
          << ", " << stack.bytes().size() - at % stack.bytes().size()
          << " bytes deep";
    }
  }
}

TEST_P(Secrets, NothingOfAnAgreementStaysOnTheStackOrInScratch) {
  const HugePages stack = HugePages::Require(size_t{1} << 20);
  std::mt19937_64 random(9);
  for (const Curve& curve : {std::cref(curve_), std::cref(kX25519)}) {
    if (!curve.agrees() || (curve == kX25519 && curve_ != kP256)) continue;
    const Bytes peer =
        PrivateKey::Generate(curve, backend())->public_key().Point();
    for (const size_t size : {1, 9}) {
      const std::vector<ByteView> peers(size, peer);
      OwnedSlots owned(curve, std::vector<Number>(size));
      const Slots pairs = owned.all();
      std::vector<Derivation> results(size);
      std::optional<PrivateKey> key;
      size_t faults = 0;
      const std::function<void()> steps[] = {
          [&] { CompleteKeyPairs(backend(), pairs, scratch_.bytes()); },
          [&] {
            faults += Derive(backend(), pairs, peers, absl::MakeSpan(results),
                             scratch_.bytes());
          },
          [&] {
            faults += Derive(backend(), *key, peers, absl::MakeSpan(results),
                             scratch_.bytes());
          }};
      std::string left[3];  // The first run builds the tables.
      for (std::string& one : left) {
        key.reset();
        key = PrivateKey::Generate(curve, backend()).value();
        for (size_t i = 0; i < size; ++i)
          n_.Random(random).ToWords(pairs.At(i));
        for (const auto& step : steps) {
          one += LeftOnStack(stack.bytes(), step);
          ASSERT_EQ(AsChars(scratch_.bytes()).find_first_not_of('\0'),
                    std::string::npos);
        }
      }
      EXPECT_EQ(faults, 0U);
      for (size_t at = 0; at < left[1].size(); at += 8) {
        ASSERT_EQ(left[1].compare(at, 8, left[2], at, 8), 0)
            << "batch of " << size << ", step " << at / stack.bytes().size()
            << ", " << stack.bytes().size() - at % stack.bytes().size()
            << " bytes deep";
      }
    }
  }
}

}  // namespace
}  // namespace siglane::test
