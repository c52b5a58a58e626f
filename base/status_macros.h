// Passing an error up, in a function that returns a Status or a StatusOr.

#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(...)                                               \
  do {                                                                     \
    if (absl::Status siglane_error = (__VA_ARGS__); !siglane_error.ok()) { \
      return siglane_error;                                                \
    }                                                                      \
  } while (false)

// Moves a StatusOr's value to `target`, which may be a declaration. It is
// several statements, so as the body of an `if` or a loop it needs braces.
#define ASSIGN_OR_RETURN(target, ...) \
  SIGLANE_ASSIGN_VIA(SIGLANE_RESULT_NAME(__COUNTER__), target, __VA_ARGS__)

#define SIGLANE_RESULT_NAME(number) SIGLANE_JOIN(siglane_result_, number)
#define SIGLANE_JOIN(first, second) first##second
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SIGLANE_ASSIGN_VIA(result, target, ...) \
  auto result = (__VA_ARGS__);                  \
  if (!result.ok()) return result.status();     \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
