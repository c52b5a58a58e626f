#pragma once

#include <openssl/evp.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "tests/secrets/recovery.h"

namespace siglane::test {

// Eight-byte pieces of secrets, in every form that they take.
class Needles {
 public:
  void AddBytes(const std::string& name, const std::string& bytes) {
    for (size_t at = 0; at + 8 <= bytes.size(); at += 8) {
      uint64_t piece = 0;
      std::memcpy(&piece, &bytes[at], 8);
      AddWord(name, piece);
    }
  }

  // As in a key file.
  void AddText(const std::string& name, const std::string& bytes) {
    const std::string hex = absl::BytesToHexString(bytes);
    AddBytes(name + " in hex", hex);
    AddBytes(name + " in hex", absl::AsciiStrToUpper(hex));
    for (size_t skip = 0; skip < 3; ++skip) {
      const std::string part = bytes.substr(skip, 30);
      AddBytes(name + " in base64", absl::Base64Escape(part));
      AddBytes(name + " in base64", absl::WebSafeBase64Escape(part));
    }
  }

  // As the kernels hold it: plain or negated, or in either Montgomery form.
  void AddScalar(const std::string& name, const Number& value) {
    AddLimbs(name, value);
    AddLimbs(name + " negated", kModN.Subtract({}, value));
    for (const int shift : {256, 260}) {
      AddLimbs(name + " in Montgomery form",
               kModN.Multiply(value, kModN.Of(1, shift)));
    }
  }

  void AddKey(const std::string& name, const OpenSslKey& key) {
    uint8_t raw[kP256.bytes()];
    size_t size = sizeof(raw);
    const bool x25519 =
        EVP_PKEY_is_a(key.get(), "X25519") == 1 &&
        EVP_PKEY_get_raw_private_key(key.get(), raw, &size) == 1;
    const std::string bytes = x25519 ? std::string(AsChars(raw)) : key.Scalar();
    AddScalar(name, x25519 ? kX25519.Read(raw) : NumberAt(bytes));
    AddText(name, bytes);
  }

  void AddNonces(const std::vector<Number>& nonces) {
    for (const Number& k : nonces) {
      AddScalar("a nonce", k);
      AddScalar("a nonce's inverse", kModN.Divide({{1}}, k));
    }
  }

  // Calls `found` with the name of each needle that is in `bytes`.
  void Search(const char* bytes, size_t size,
              const std::function<void(const std::string&)>& found) const {
    const uint8_t* const filter = filter_.data();
    for (size_t at = 0; at + 8 <= size; ++at) {
      uint64_t word = 0;
      __builtin_memcpy(&word, bytes + at, 8);
      if (word == 0 || filter[word * kMixer >> kShift] == 0) continue;
      if (const auto hit = names_.find(word); hit != names_.end()) {
        found(hit->second);
      }
    }
  }

 private:
  static constexpr uint64_t kMixer = 0x9e3779b97f4a7c15;
  static constexpr int kShift = 42;

  void AddLimbs(const std::string& name, const Number& value) {
    AddBytes(name + " as bytes", BytesOf(value));
    for (int i = 0; i < 4; ++i) {
      AddWord(name + " as 64-bit limbs", value.word[i]);
      // The fifth is short enough to turn up by chance.
      const int word = 52 * i / 64;
      const Uint128 pair =
          Uint128{value.word[word + 1]} << 64 | value.word[word];
      AddWord(name + " as 52-bit limbs",
              static_cast<uint64_t>(pair >> 52 * i % 64) << 12 >> 12);
    }
  }

  void AddWord(const std::string& name, uint64_t word) {
    // Memory is full of addresses and small numbers.
    if (word >> 47 == 0) return;
    filter_[word * kMixer >> kShift] = 1;
    names_.emplace(word, name);  // The first name stays.
  }

  std::vector<uint8_t> filter_ = std::vector<uint8_t>(1 << (64 - kShift));
  std::unordered_map<uint64_t, std::string> names_;
};

}  // namespace siglane::test
