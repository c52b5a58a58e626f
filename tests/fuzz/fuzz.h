// What a fuzz target defines, and what all of them use.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "crypto/bytes.h"
#include "crypto/field/integer.h"

namespace siglane::fuzz {

// Aborts if a property does not hold for `input`.
void Run(std::string_view input);

// Well-formed inputs to start from. They are alike in every process, so that a
// saved finding can be run again.
std::vector<std::string> Seeds();

[[noreturn]] void Fail(const char* file, int line, const char* property);

#define FUZZ_CHECK(...) \
  ((__VA_ARGS__) ? void() : fuzz::Fail(__FILE__, __LINE__, #__VA_ARGS__))

// The private scalar of the fixed key with this number.
inline Number ScalarOf(uint64_t number) { return {{number, 2, 3, 5}}; }

inline bool LiesIn(ByteView part, ByteView whole) {
  return part.empty() ||
         (part.begin() >= whole.begin() && part.end() <= whole.end());
}

// `ascii` in UTF-16 or UTF-32 of either byte order, with or without a mark, as
// the low three bits of `choice` say.
std::string Widened(std::string_view ascii, size_t choice);

// Printable ASCII on one line.
bool IsSafeToLog(std::string_view text);

}  // namespace siglane::fuzz
