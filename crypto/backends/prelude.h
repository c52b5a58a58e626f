// Every shared header that the fields and crypto/ec use. A back end includes
// this before it widens the target. Otherwise inline functions from these
// headers would be compiled with its instructions, and the linker could choose
// that copy for the whole program.

#pragma once

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "absl/types/span.h"
#include "crypto/backends/generator_table.h"
#include "crypto/backends/kernels.h"
#include "crypto/ec/arena.h"
#include "crypto/ec/types.h"
#include "crypto/field/checked.h"
#include "crypto/field/integer.h"
#include "crypto/secret/constant_time.h"

#if defined(SIGLANE_CURVE_HEADER)
#include SIGLANE_CURVE_HEADER
#endif

#define SIGLANE_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define SIGLANE_BEGIN_TARGET(features)                                   \
  SIGLANE_PRAGMA(clang attribute push(__attribute__((target(features))), \
                                      apply_to = function))
#define SIGLANE_END_TARGET SIGLANE_PRAGMA(clang attribute pop)
#else
#define SIGLANE_BEGIN_TARGET(features) \
  SIGLANE_PRAGMA(GCC push_options) SIGLANE_PRAGMA(GCC target(features))
#define SIGLANE_END_TARGET SIGLANE_PRAGMA(GCC pop_options)
#endif
