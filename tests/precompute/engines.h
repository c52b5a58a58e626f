// Short ways to make an engine and sign with it.

#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "precompute/signing_engine.h"
#include "tests/crypto/oracle.h"
#include "tests/crypto/tested_backends.h"
#include "tests/support/process.h"

namespace siglane::test {

inline const Backend& Fastest() { return *Backend::Select().value(); }

// The published key of RFC 6979, appendix A.2.
inline PrivateKey RfcKey(const Backend& backend = Fastest(),
                         const Curve& curve = kP256) {
  const std::string d = Oracle(curve).ScalarBytesOf(curve.example.secret);
  return PrivateKey::FromBytes(curve, AsBytes(d), backend).value();
}

inline std::unique_ptr<SigningEngine> Engine(
    const SigningOptions& options, const Backend& backend = Fastest()) {
  return SigningEngine::Create(backend, options).value();
}

inline std::vector<Signature> Sign(Signer& signer, const PrivateKey& key,
                                   const std::vector<Digest>& digests,
                                   Hash hash = Hash::kSha256) {
  std::vector<Signature> signatures(digests.size());
  EXPECT_EQ(signer.Sign(key, hash, digests, absl::MakeSpan(signatures)),
            absl::OkStatus());
  return signatures;
}

inline std::vector<Digest> SameDigests(size_t count) {
  return {count, Digest{{{1}}}};
}

inline absl::Status TrySigning(SigningEngine& engine, size_t count) {
  std::vector<Signature> signatures(count);
  absl::Status status = engine.signer(0).Sign(
      RfcKey(), Hash::kSha256, SameDigests(count), absl::MakeSpan(signatures));
  if (!status.ok()) {
    EXPECT_EQ(signatures, std::vector<Signature>(count));
  }
  return status;
}

// The curve's generator.
inline std::string SomePeer(const Curve& curve) {
  return curve == kX25519
             ? "\x09" + std::string(31, 0)
             : std::string(AsChars(Oracle(curve).TimesG({{1}}).Point()));
}

// The public halves of so many ephemeral keys.
inline std::vector<std::string> Shares(SigningEngine& engine,
                                       const Curve& curve, size_t count,
                                       size_t worker = 0) {
  const std::string peer = SomePeer(curve);
  std::vector<Derivation> results(count);
  EXPECT_EQ(engine.agreer(worker).value()->DeriveEphemeral(
                curve, std::vector<ByteView>(count, AsBytes(peer)),
                absl::MakeSpan(results)),
            absl::OkStatus());
  std::vector<std::string> shares;
  for (const Derivation& result : results) {
    shares.emplace_back(AsChars(result.share()));
    // With the generator as the peer, the secret is the share's x.
    EXPECT_EQ(AsChars(result.secret()),
              shares.back().substr(curve.signs(), curve.bytes()));
  }
  return shares;
}

inline bool Fills(const SigningEngine& engine, const Curve& curve = kP256) {
  return Eventually([&] {
    const SigningStats stats = engine.stats(curve);
    return stats.pool_depth == stats.pool_capacity;
  });
}

}  // namespace siglane::test
