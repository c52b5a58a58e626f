#include "cli/calls/curves.h"

#include <memory>

#include "base/errors.h"
#include "base/escape.h"
#include "crypto/key_file/curve_names.h"
#include "proto/wire_curves.h"

namespace siglane::cli {
namespace {

static_assert(int{SIGLANE_P384} == v1::CURVE_P384 &&
              int{SIGLANE_P521} == v1::CURVE_P521 &&
              int{SIGLANE_SM2} == v1::CURVE_SM2 &&
              int{SIGLANE_BINARY} == v1::CURVE_BINARY);

// A caller who may list no key can still give --curve NAME=FILE.
void DefineCurvesOfKeys(Client& client) {
  const auto keys = client::ListKeyVersions(client);
  if (!keys.ok()) return;
  for (const Client::Key& key : *keys) CurveOf(key).IgnoreError();
}

}  // namespace

std::string CurveName(const Client::Key& key) {
  if (key.curve == SIGLANE_BINARY) return EscapeControls(key.binary_curve);
  const Curve* curve = CurveOnTheWire(static_cast<int>(key.curve), "");
  return curve != nullptr ? curve->name : "unknown";
}

absl::StatusOr<const Curve*> CurveOf(const Client::Key& key) {
  const Curve* curve =
      CurveOnTheWire(static_cast<int>(key.curve), key.binary_curve);
  if (curve != nullptr) return curve;
  if (key.curve == SIGLANE_BINARY) {
    return ParseGenericCurve(key.binary_curve, AsBytes(key.public_key));
  }
  return Invalid("the key \"", key.id, "\" is on a curve that is unknown here");
}

Client::Key AsListed(const PublicKey& key) {
  return {.curve = static_cast<uint32_t>(WireNumberOf(key.curve())),
          .public_key = std::string(AsChars(key.Spki())),
          .binary_curve = BinaryNameOf(key.curve())};
}

absl::StatusOr<const Curve*> ChooseCurve(const std::string& text,
                                         Client* client) {
  if (text.find('=') != std::string::npos) {
    absl::StatusOr<const Curve*> curve = LoadGenericCurve(text);
    return curve.ok() ? curve : Invalid("--curve: ", curve.status().message());
  }
  if (client != nullptr && CurveCalled(text) == nullptr) {
    DefineCurvesOfKeys(*client);
  }
  if (const Curve* curve = CurveCalled(text)) return curve;
  return Invalid("--curve: expected ", CurveNames(),
                 "; a generic curve is NAME=FILE");
}

OnUndefinedCurve AskTheServerOnce(Client& client) {
  return [&client, asked = std::make_shared<bool>()] {
    if (std::exchange(*asked, true)) return false;
    DefineCurvesOfKeys(client);
    return true;
  };
}

}  // namespace siglane::cli
