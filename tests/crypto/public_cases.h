#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

#include "crypto/curves/p256.h"
#include "crypto/key_file/openssl.h"
#include "tests/support/files.h"

namespace siglane::test {

// A curve's published answers. P-256 has files of its own, and the other curves
// share theirs. Nothing if the public test data is absent.
inline std::optional<std::vector<nlohmann::json>> PublicCases(
    const Curve& curve, const char* p256_file, const char* shared_file) {
  const auto path = PublicDataFile(curve == kP256 ? p256_file : shared_file);
  if (!path) return std::nullopt;
  const nlohmann::json file = nlohmann::json::parse(ReadFile(*path));
  if (curve == kP256) return file.at("tests");
  std::vector<nlohmann::json> cases = file.at("cases");
  std::erase_if(cases, [&](const nlohmann::json& one) {
    return one.at("curve") != OBJ_nid2sn(key_file::NidOf(curve));
  });
  return cases;
}

}  // namespace siglane::test
