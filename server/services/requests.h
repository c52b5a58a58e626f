// The services' requests, as views into their bytes. A request's parser finds
// and counts the items; those to sign and verify are opened later, in their
// slice. Every error is INVALID_ARGUMENT.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "bgpsec/path/path_signer.h"
#include "bgpsec/path/path_validator.h"
#include "crypto/hash.h"
#include "crypto/signature.h"

namespace siglane::server {

// The number is one of the contract's, and only a binary curve has a name.
struct StatedCurve {
  int32_t number = 0;
  std::string_view binary_name;
};

// What the requests to sign and to verify have in common.
struct BatchView {
  // The hash to use, or which option the curve does not have.
  absl::StatusOr<Hash> HashOn(const Curve& curve) const;

  std::vector<std::string_view> items;
  std::optional<Hash> hash;
  Encoding encoding = Encoding::kDer;
  bool low_s = false;  // To be made, or required.
  std::optional<std::string_view> sm2_id;
};

struct SignRequestView : BatchView {
  static absl::StatusOr<SignRequestView> Parse(std::string_view bytes);

  std::string_view key_id;
  std::string_view key_ski;  // Empty for the current version.
};

struct VerifyRequestView : BatchView {
  static absl::StatusOr<VerifyRequestView> Parse(std::string_view bytes);

  StatedCurve curve;
  std::vector<std::string_view> public_keys;
};

struct InputView {
  enum class Kind { kNone, kDigest, kMessage };

  // Nothing for no input, or a digest of the wrong length. `prefix` gives the
  // key's Sm2Prefix, and is called only for a message on SM2.
  std::optional<Digest> ToDigest(const Curve& curve, Hash hash,
                                 const auto& prefix) const {
    if (kind == Kind::kNone) return std::nullopt;
    if (kind == Kind::kDigest)
      return Digest::FromBytes(curve, hash, AsBytes(bytes));
    if (curve.sm2) return prefix().DigestOf(AsBytes(bytes));
    return Digest::OfMessage(curve, hash, AsBytes(bytes));
  }

  Kind kind = Kind::kNone;
  std::string_view bytes;
};

struct VerifyItemView {
  uint32_t key_index = 0;
  InputView input;
  std::string_view signature;
};

// `item` starts out as constructed. If these fail, so does the whole request,
// with MalformedRequest.
[[nodiscard]] bool ParseSignItem(std::string_view bytes, InputView& item);
[[nodiscard]] bool ParseVerifyItem(std::string_view bytes,
                                   VerifyItemView& item);

struct DeriveRequestView {
  static absl::StatusOr<DeriveRequestView> Parse(std::string_view bytes);

  std::optional<std::string_view> key_id;  // None for ephemeral keys.
  std::string_view key_ski;
  StatedCurve curve;  // Of those. With a stored key, only the name may be set.
  std::vector<ByteView> peers;
};

// The options that come out of these two are checked.
struct ValidatePathsView {
  static absl::StatusOr<ValidatePathsView> Parse(std::string_view bytes);

  bgpsec::ValidationOptions options;
  std::vector<bgpsec::Route> routes;
};

struct SignPathsView {
  static absl::StatusOr<SignPathsView> Parse(std::string_view bytes);

  std::string_view key_id;
  std::string_view key_ski;
  bgpsec::SignOptions options;
  std::vector<bgpsec::Route> routes;
};

absl::Status MalformedRequest();

}  // namespace siglane::server
