// Follows this thread through real x86-64 object code, and notes what a
// neighbour on the same machine could learn from its instructions.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace siglane::test {

// A jump, its target, a division or an access to memory. Between two steps the
// code runs straight on, and touches only registers and fixed addresses.
struct Step {
  uint64_t instruction;  // Its address.
  // A hash of the registers that address memory, of the mask of a masked load
  // or store, and of the operands of a division.
  uint64_t exposed;
  // It takes addresses or a mask from a vector, which `exposed` cannot show.
  bool gathers;
};

// The process must have no other thread.
std::vector<Step> Trace(const std::function<void()>& work);

// The instruction's text, and its offset in its file, for addr2line.
std::string Describe(const Step& step);

}  // namespace siglane::test
