// Signing and verifying through the real binary, judged by OpenSSL.

#include <gmock/gmock.h>
#include <openssl/bn.h>
#include <openssl/ec.h>

#include <algorithm>
#include <set>
#include <thread>

#include "absl/strings/escaping.h"
#include "crypto/backend.h"
#include "tests/end_to_end/signature_client.h"

namespace siglane::test {
namespace {

using absl::HexStringToBytes;
using testing::ElementsAre;
using testing::ElementsAreArray;

constexpr int kValid = v1::VERDICT_VALID;
constexpr int kInvalid = v1::VERDICT_INVALID;
constexpr int kMalformed = v1::VERDICT_MALFORMED_SIGNATURE;
constexpr int kBadKey = v1::VERDICT_BAD_PUBLIC_KEY;
constexpr int kBadInput = v1::VERDICT_BAD_INPUT;

const std::string kOrder = HexStringToBytes(
    "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551");
const std::string kHalfOrder = HexStringToBytes(
    "7fffffff800000007fffffffffffffffde737d56d38bcf4279dce5617e3192a8");

using OpenSslSignature = std::unique_ptr<ECDSA_SIG, decltype(&ECDSA_SIG_free)>;

std::string ToRaw(const std::string& der) {
  const uint8_t* next = AsBytes(der).data();
  const OpenSslSignature parsed(d2i_ECDSA_SIG(nullptr, &next, der.size()),
                                ECDSA_SIG_free);
  if (!parsed) throw std::runtime_error("not DER");
  uint8_t raw[64];
  BN_bn2binpad(ECDSA_SIG_get0_r(parsed.get()), raw, 32);
  BN_bn2binpad(ECDSA_SIG_get0_s(parsed.get()), raw + 32, 32);
  return std::string(AsChars(raw));
}

std::string ToDer(const std::string& raw) {
  if (raw.size() != 64) throw std::runtime_error("not 64 bytes");
  const OpenSslSignature built(ECDSA_SIG_new(), ECDSA_SIG_free);
  ECDSA_SIG_set0(built.get(), BN_bin2bn(AsBytes(raw).data(), 32, nullptr),
                 BN_bin2bn(AsBytes(raw).data() + 32, 32, nullptr));
  uint8_t der[72];
  uint8_t* next = der;
  return std::string(AsChars(ByteView(der, i2d_ECDSA_SIG(built.get(), &next))));
}

bool HasHighS(const std::string& raw) { return raw.substr(32) > kHalfOrder; }

std::string Sequence(const std::string& content) {
  return std::string{0x30, static_cast<char>(content.size())} + content;
}

class SignatureTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (std::ranges::count(Backend::Supported(), GetParam()) == 0) {
      GTEST_SKIP() << "this CPU lacks the " << GetParam() << " back end";
    }
  }

  SignatureClient Start(const std::string& nonces = "pool") {
    server_.emplace(ServerSetup{.keys = {{"a", key_}, {"b.2", other_key_}},
                                .flags = {"--backend", GetParam(), "--nonces",
                                          nonces, "--nonce-pool-size", "256"}});
    EXPECT_EQ(
        server_->Metric("siglane_backend_info{backend=\"" + GetParam() + "\"}"),
        1);
    return SignatureClient(*server_);
  }

  // OpenSSL's raw signature of `digest` that is `wanted`.
  std::string SignUntil(const std::string& digest,
                        bool (*wanted)(const std::string& raw)) const {
    while (true) {
      std::string raw = ToRaw(key_.SignDigest(digest));
      if (wanted(raw)) return raw;
    }
  }

  // Each item's signature, which OpenSSL must accept.
  std::vector<std::string> SignAndCheck(const SignatureClient& client,
                                        const v1::SignBatchRequest& request) {
    const v1::SignBatchResponse response = client.Sign(request);
    EXPECT_EQ(response.results_size(), request.items_size());
    std::vector<std::string> all;
    for (const v1::SignResult& result : response.results()) {
      const bool raw = request.encoding() == v1::ENCODING_RAW;
      EXPECT_EQ(result.status(), v1::ITEM_STATUS_OK);
      EXPECT_TRUE(key_.VerifyDigest(
          request.items(all.size()).digest(),
          raw ? ToDer(result.signature()) : result.signature()))
          << "item " << all.size();
      all.push_back(result.signature());
    }
    return all;
  }

  const OpenSslKey key_;
  const OpenSslKey other_key_;
  const std::string digest_ = NumberedDigest(0);
  std::optional<RunningServer> server_;
};

INSTANTIATE_TEST_SUITE_P(Backends, SignatureTest,
                         testing::Values("portable", "arm64", "adx", "avx2",
                                         "avx512", "ifma"),
                         [](const auto& test) { return test.param; });

TEST_P(SignatureTest, EveryNonceModeSignsAcrossSlices) {
  for (const std::string mode : {"pool", "deterministic", "hedged"}) {
    SCOPED_TRACE(mode);
    const SignatureClient client = Start(mode);
    std::set<std::string> r_values;
    size_t signed_items = 0;
    for (const size_t size : {0, 1, 9, 530}) {
      for (const std::string& der : SignAndCheck(client, SignRequest(size))) {
        r_values.insert(ToRaw(der).substr(0, 32));
      }
      signed_items += size;
    }
    // The smaller batches repeat digests of the largest.
    EXPECT_EQ(r_values.size(), mode == "deterministic" ? 530 : signed_items);
    EXPECT_EQ(server_->Metric("siglane_nonce_pool_taken_total") +
                  server_->Metric("siglane_nonce_pool_shortfall_total"),
              mode == "pool" ? signed_items : 0);
  }
}

TEST_P(SignatureTest, KeysAreListedAndChosenById) {
  const SignatureClient client = Start();
  const v1::ListKeysResponse list = client.ListKeys();
  ASSERT_EQ(list.keys_size(), 2);
  const v1::KeyInfo& info = list.keys(1);
  EXPECT_EQ(info.key_id(), "b.2");
  EXPECT_EQ(info.curve(), v1::CURVE_P256);
  EXPECT_EQ(info.public_key(), other_key_.Spki());
  EXPECT_EQ(info.ski(), OpenSslHash("SHA1", other_key_.Spki().substr(26)));

  v1::SignBatchRequest request = SignRequest(1);
  request.set_key_id("b.2");
  const v1::SignBatchResponse response = client.Sign(request);
  EXPECT_EQ(response.ski(), info.ski());
  EXPECT_TRUE(
      other_key_.VerifyDigest(digest_, response.results().at(0).signature()));
  request.set_key_id("b");
  EXPECT_EQ(client.Try(request).error_code(), grpc::NOT_FOUND);
}

TEST_P(SignatureTest, SignsValuesWithZeroTopBytes) {
  const SignatureClient client = Start("deterministic");
  // Raw signatures are cheap to search, and the mode repeats them on demand.
  v1::SignBatchRequest search = SignRequest(6000);
  search.set_encoding(v1::ENCODING_RAW);
  const v1::SignBatchResponse found = client.Sign(search);
  v1::SignBatchRequest request = SignRequest(0);
  std::vector<std::string> raws;
  for (int i = 0; i < found.results_size(); ++i) {
    const std::string& raw = found.results(i).signature();
    ASSERT_EQ(raw.size(), 64);
    if (raw[0] != 0 && raw[32] != 0) continue;
    *request.add_items() = search.items(i);
    raws.push_back(raw);
  }
  ASSERT_FALSE(raws.empty());
  std::ranges::transform(raws, raws.begin(), ToDer);
  EXPECT_EQ(SignAndCheck(client, request), raws);
}

TEST_P(SignatureTest, VerifiesZeroTopBytesAndRawThatLooksLikeDer) {
  const SignatureClient client = Start();
  v1::VerifyBatchRequest der = VerifyRequest(key_, 0);
  v1::VerifyBatchRequest raw = der;
  raw.set_encoding(v1::ENCODING_RAW);
  for (const std::string& signature :
       {SignUntil(digest_, [](const auto& s) { return s[0] == 0; }),
        SignUntil(digest_, [](const auto& s) { return s[32] == 0; }),
        SignUntil(digest_, [](const auto& s) { return s[0] == 0x30; })}) {
    AddItem(raw, digest_, signature);
    AddItem(der, digest_, ToDer(signature));
  }
  AddItem(raw, digest_, der.items(0).signature());
  AddItem(der, digest_, raw.items(0).signature());
  for (const auto& request : {der, raw}) {
    EXPECT_THAT(client.Verify(request),
                ElementsAre(kValid, kValid, kValid, kMalformed));
  }
}

TEST_P(SignatureTest, HighSIsValidUnlessLowIsRequired) {
  const SignatureClient client = Start();
  v1::VerifyBatchRequest request = VerifyRequest(key_, 0);
  AddItem(request, digest_, ToDer(SignUntil(digest_, HasHighS)));
  AddItem(request, digest_, ToDer(SignUntil(digest_, [](const auto& raw) {
            return !HasHighS(raw);
          })));
  EXPECT_THAT(client.Verify(request), ElementsAre(kValid, kValid));
  request.set_require_low_s(true);
  EXPECT_THAT(client.Verify(request), ElementsAre(kInvalid, kValid));

  v1::SignBatchRequest sign = SignRequest(64);
  sign.set_encoding(v1::ENCODING_RAW);
  EXPECT_TRUE(std::ranges::any_of(SignAndCheck(client, sign), HasHighS));
  sign.set_low_s(true);
  EXPECT_TRUE(std::ranges::none_of(SignAndCheck(client, sign), HasHighS));
}

TEST_P(SignatureTest, OnlyMinimalDerIsWellFormed) {
  const SignatureClient client = Start();
  // With its top bit set, r has a zero byte in front.
  const std::string good = ToDer(
      SignUntil(digest_, [](const auto& s) { return (s[0] & 0x80) > 0; }));
  const std::string content = good.substr(2);
  const std::string zero(1, 0);
  const std::string open_length = "\x30\x80" + content + zero + zero;
  v1::VerifyBatchRequest request = VerifyRequest(key_, 0);
  for (const std::string& bad : {
           "\x30\x81" + good.substr(1),  // A long length.
           open_length,
           Sequence("\x02\x22" + zero + content.substr(2)),  // Padded r.
           Sequence("\x02\x20" + content.substr(3)),         // Negative r.
           Sequence(content + zero),
           good + zero,
           good.substr(0, good.size() - 1),
           std::string(),
       }) {
    AddItem(request, digest_, bad);
  }
  std::vector<int> want(request.items_size(), kMalformed);
  AddItem(request, digest_, good);
  want.push_back(kValid);
  EXPECT_EQ(client.Verify(request), want);
}

TEST_P(SignatureTest, ValuesOutOfRangeSpoilNoNeighbour) {
  const SignatureClient client = Start();
  const std::string good = ToRaw(key_.SignDigest(digest_));
  for (const v1::Encoding encoding : {v1::ENCODING_DER, v1::ENCODING_RAW}) {
    v1::VerifyBatchRequest request = VerifyRequest(key_, 0);
    request.set_encoding(encoding);
    std::vector<int> want;
    for (const std::string& value :
         {std::string(32, 0), kOrder, std::string(32, '\xff')}) {
      for (const std::string& raw :
           {value + good.substr(32), good, good.substr(0, 32) + value,
            value + value}) {
        AddItem(request, digest_,
                encoding == v1::ENCODING_RAW ? raw : ToDer(raw));
        want.push_back(raw == good ? kValid : kInvalid);
      }
    }
    EXPECT_EQ(client.Verify(request), want);
  }
}

TEST_P(SignatureTest, EveryHashTakesDigestsAndMessages) {
  const SignatureClient client = Start();
  for (const auto& [hash, name] : {std::pair{v1::HASH_UNSPECIFIED, "SHA256"},
                                   {v1::HASH_SHA224, "SHA224"},
                                   {v1::HASH_SHA256, "SHA256"},
                                   {v1::HASH_SHA384, "SHA384"},
                                   {v1::HASH_SHA512, "SHA512"}}) {
    SCOPED_TRACE(name);
    v1::SignBatchRequest sign = SignRequest(0);
    v1::VerifyBatchRequest verify = VerifyRequest(key_, 0);
    sign.set_hash(hash);
    verify.set_hash(hash);
    const std::string usual = OpenSslHash(name, "usual");
    std::vector<std::string> digests = {
        usual, std::string(3, 0) + usual.substr(3),
        std::string(usual.size(), 0), std::string(usual.size(), '\xff'),
        (kOrder + usual).substr(0, usual.size())};
    for (const std::string& digest : digests) {
      sign.add_items()->set_digest(digest);
      AddItem(verify, digest, key_.SignDigest(digest));
    }
    // The long message ends a slice.
    for (const std::string& message :
         {std::string(), std::string(300'000, 'm'), std::string("route")}) {
      digests.push_back(OpenSslHash(name, message));
      sign.add_items()->set_message(message);
      AddItem(verify, "", key_.SignDigest(digests.back())).set_message(message);
    }
    const v1::SignBatchResponse response = client.Sign(sign);
    for (size_t i = 0; i < digests.size(); ++i) {
      EXPECT_TRUE(
          key_.VerifyDigest(digests[i], response.results().at(i).signature()))
          << i;
    }
    EXPECT_EQ(client.Verify(verify), std::vector(digests.size(), kValid));
  }
}

TEST_P(SignatureTest, BadInputChangesOnlyItsOwnSignResult) {
  const SignatureClient client = Start();
  v1::SignBatchRequest request = SignRequest(600);
  request.mutable_items(0)->clear_input();
  request.mutable_items(7)->set_digest(absl::BytesToHexString(digest_));
  request.mutable_items(512)->set_digest("");
  request.mutable_items(599)->set_digest(digest_.substr(1));
  const v1::SignBatchResponse response = client.Sign(request);
  ASSERT_EQ(response.results_size(), 600);
  for (int i = 0; i < 600; ++i) {
    const v1::SignResult& result = response.results(i);
    const bool bad = i == 0 || i == 7 || i == 512 || i == 599;
    EXPECT_EQ(result.status(),
              bad ? v1::ITEM_STATUS_BAD_INPUT : v1::ITEM_STATUS_OK);
    EXPECT_TRUE(bad ? result.signature().empty()
                    : key_.VerifyDigest(NumberedDigest(i), result.signature()))
        << i;
  }
}

TEST_P(SignatureTest, ABadItemChangesOnlyItsOwnVerdict) {
  const SignatureClient client = Start();
  const std::string point = key_.Spki().substr(26);
  std::string off_curve = point;
  off_curve.back() ^= 1;
  v1::VerifyBatchRequest request = VerifyRequest(key_, 700);
  for (const std::string& key :
       {point, static_cast<char>(2 + (point.back() & 1)) + point.substr(1, 32),
        other_key_.Spki(), off_curve, key_.Spki() + '\0', std::string()}) {
    request.add_public_keys(key);
  }
  constexpr int kByKey[] = {kValid,  kValid,  kValid,  kInvalid,
                            kBadKey, kBadKey, kBadKey, kBadKey};
  std::vector<int> want(700, kValid);
  for (int i = 0; i < 700; ++i) {
    v1::VerifyItem& item = *request.mutable_items(i);
    const int kind = i % 13;
    if (kind < 8) {
      item.set_key_index(kind);
      want[i] = kByKey[kind];
    } else if (kind == 8) {
      item.set_digest(NumberedDigest(1));
      want[i] = kInvalid;
    } else if (kind == 9) {
      item.set_digest(absl::BytesToHexString(digest_));
      want[i] = kBadInput;
    } else if (kind == 10) {
      item.clear_input();
      want[i] = kBadInput;
    } else if (kind == 11) {
      item.clear_signature();
      want[i] = kMalformed;
    }
  }
  // Until the key has earned a table, and then with it.
  EXPECT_TRUE(Eventually([&] {
    const bool cached = server_->Metric("siglane_key_cache_hits_total") > 0;
    EXPECT_THAT(client.Verify(request), ElementsAreArray(want));
    return cached || HasFailure();
  }));
  EXPECT_GT(server_->Metric("siglane_key_cache_bytes"), 0);
}

TEST_P(SignatureTest, ConcurrentCallersGetTheirOwnAnswers) {
  Start();
  std::vector<std::jthread> callers(4);
  for (int caller = 0; caller < 4; ++caller) {
    callers[caller] = std::jthread([this, caller] {
      const SignatureClient client(*server_);
      // Everyone's key has index 0.
      v1::VerifyBatchRequest request = VerifyRequest(OpenSslKey(), 600);
      std::vector<int> want(600, kValid);
      request.mutable_items(caller * 150)->set_digest(NumberedDigest(1));
      want[caller * 150] = kInvalid;
      for (int round = 0; round < 2; ++round) {
        EXPECT_EQ(client.Verify(request), want);
        SignAndCheck(client, SignRequest(1 + caller));
      }
    });
  }
}

}  // namespace
}  // namespace siglane::test
