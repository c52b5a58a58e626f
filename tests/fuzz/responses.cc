// The client library's readers of responses. Whatever they report is what
// Protobuf's parser finds, and they accept all that Protobuf writes.

#include <google/protobuf/stubs/logging.h>

#include <algorithm>
#include <string>
#include <vector>

#include "client/lib/results.h"
#include "siglane/v1/agreement.pb.h"
#include "siglane/v1/bgpsec.pb.h"
#include "siglane/v1/signature.pb.h"
#include "tests/fuzz/fuzz.h"

namespace siglane::fuzz {
namespace {

using client::Method;

std::string_view View(siglane_bytes bytes) {
  return {static_cast<const char*>(bytes.data), bytes.size};
}

const auto& ItemsOf(const v1::VerifyBatchResponse& all) {
  return all.verdicts();
}
const auto& ItemsOf(const auto& all) { return all.results(); }

void Compare(const siglane_result& ours, int theirs,
             const v1::VerifyBatchResponse&) {
  FUZZ_CHECK((ours.verdict == SIGLANE_VALID) == (theirs == v1::VERDICT_VALID));
  FUZZ_CHECK((ours.verdict == SIGLANE_INVALID) ==
             (theirs == v1::VERDICT_INVALID));
}

void Compare(const siglane_result& ours, const v1::SignResult& theirs,
             const v1::SignBatchResponse& all) {
  FUZZ_CHECK(theirs.status() == v1::ITEM_STATUS_OK);
  FUZZ_CHECK(View(ours.output) == theirs.signature());
  FUZZ_CHECK(View(ours.ski) == all.ski());
}

void Compare(const siglane_result& ours, const v1::DeriveResult& theirs,
             const v1::DeriveBatchResponse& all) {
  FUZZ_CHECK(theirs.status() == v1::ITEM_STATUS_OK);
  FUZZ_CHECK(View(ours.output) == theirs.shared_secret());
  FUZZ_CHECK(View(ours.public_key) == theirs.public_key());
  FUZZ_CHECK(View(ours.ski) == all.ski());
}

void Compare(const siglane_result& ours, const v1::PathResult& theirs,
             const v1::ValidatePathsResponse& all) {
  FUZZ_CHECK((ours.verdict == SIGLANE_VALID) ==
             (theirs.state() == v1::PATH_STATE_VALID));
  FUZZ_CHECK((ours.verdict == SIGLANE_UNSIGNED) ==
             (theirs.state() == v1::PATH_STATE_UNSIGNED));
  FUZZ_CHECK(ours.hop == theirs.hop() && ours.asn == theirs.asn());
  FUZZ_CHECK(ours.key_set_id == all.key_set_id());
}

void Compare(const siglane_result& ours, const v1::SignedPath& theirs,
             const v1::SignPathsResponse&) {
  FUZZ_CHECK((ours.verdict == SIGLANE_SIGNED) ==
             (theirs.state() == v1::SIGN_STATE_SIGNED));
  FUZZ_CHECK(View(ours.output) == theirs.bgpsec_path());
}

template <class Response>
void CheckResults(Method method, std::string_view input) {
  const auto read = [method](std::string_view bytes, size_t count) {
    std::vector<siglane_result> results;
    if (!client::DecodeResults(method, bytes, count, results)) results.clear();
    return results;
  };
  Response theirs;
  if (!theirs.ParseFromArray(input.data(), input.size())) {
    read(input, 1);
    return;
  }
  const size_t count = ItemsOf(theirs).size();
  FUZZ_CHECK(read(input, count + 1).empty());
  FUZZ_CHECK(count == 0 || read(input, count - 1).empty());
  int index = 0;
  for (const siglane_result& ours : read(input, count)) {
    const siglane_result* copy = client::CopyResult(ours);
    if (copy->status == SIGLANE_OK) {
      Compare(*copy, ItemsOf(theirs)[index], theirs);
    } else {
      FUZZ_CHECK(copy->verdict == SIGLANE_NO_VERDICT && copy->output.size == 0);
    }
    client::FreeResult(copy);
    ++index;
  }
  theirs.DiscardUnknownFields();
  FUZZ_CHECK(read(theirs.SerializeAsString(), count).size() == count);
}

void CheckKeys(std::string_view input) {
  const siglane_key* const* ours = client::DecodeKeys(input);
  v1::ListKeysResponse theirs;
  if (ours != nullptr && theirs.ParseFromArray(input.data(), input.size())) {
    const siglane_key* const* next = ours;
    for (const v1::KeyInfo& key : theirs.keys()) {
      FUZZ_CHECK(*next != nullptr && key.key_id().starts_with((*next)->id));
      FUZZ_CHECK(View((*next)->public_key) == key.public_key());
      FUZZ_CHECK(View((*next)->certificate) == key.certificate());
      FUZZ_CHECK(key.binary_curve().starts_with((*next)->binary_curve));
      FUZZ_CHECK(View((*next++)->ski) == key.ski());
    }
    FUZZ_CHECK(*next == nullptr);
  }
  client::FreeKeys(ours);
}

// No answer passes for that of another version, or on another curve.
void CheckDemands(std::string_view input) {
  const auto answered = [input](Method method, int count,
                                const client::Demands& demands) {
    std::vector<siglane_result> results;
    return client::DecodeResults(method, input, count, results, demands) &&
           std::ranges::count(results, SIGLANE_OK, &siglane_result::status) > 0;
  };
  v1::SignBatchResponse signed_batch;
  if (signed_batch.ParseFromArray(input.data(), input.size()) &&
      answered(Method::kSign, signed_batch.results_size(),
               {.key_ski = "ski"})) {
    FUZZ_CHECK(signed_batch.ski() == "ski");
  }
  v1::VerifyBatchResponse verified;
  if (verified.ParseFromArray(input.data(), input.size()) &&
      answered(Method::kVerify, verified.verdicts_size(),
               {.curve = SIGLANE_P384})) {
    FUZZ_CHECK(verified.curve() == v1::CURVE_P384);
  }
  answered(Method::kSignRoute, 1, {.key_ski = "ski"});
}

}  // namespace

void Run(std::string_view input) {
  const google::protobuf::LogSilencer silencer;
  CheckResults<v1::VerifyBatchResponse>(Method::kVerify, input);
  CheckResults<v1::SignBatchResponse>(Method::kSign, input);
  CheckResults<v1::DeriveBatchResponse>(Method::kDerive, input);
  CheckResults<v1::ValidatePathsResponse>(Method::kValidateRoute, input);
  CheckResults<v1::SignPathsResponse>(Method::kSignRoute, input);
  CheckKeys(input);
  CheckDemands(input);
}

std::vector<std::string> Seeds() {
  v1::VerifyBatchResponse verified;
  verified.add_verdicts(v1::VERDICT_VALID);
  verified.add_verdicts(v1::VERDICT_INVALID);
  verified.set_curve(v1::CURVE_P384);

  v1::DeriveBatchResponse derived;
  derived.set_ski("ski");
  v1::DeriveResult& secret = *derived.add_results();
  secret.set_status(v1::ITEM_STATUS_OK);
  secret.set_shared_secret("secret");
  secret.set_public_key("share");

  v1::ValidatePathsResponse validated;
  validated.set_key_set_id(7);
  v1::PathResult& path = *validated.add_results();
  path.set_state(v1::PATH_STATE_NOT_VALID);
  path.set_hop(2);
  path.set_asn(64496);

  v1::ListKeysResponse listed;
  listed.add_keys()->set_key_id("key");
  listed.add_keys()->set_ski("ski");
  listed.add_keys()->set_certificate("der");
  return {verified.SerializeAsString(), derived.SerializeAsString(),
          validated.SerializeAsString(), listed.SerializeAsString()};
}

}  // namespace siglane::fuzz
