cmake_minimum_required(VERSION 3.25)
project(siglane VERSION 0.1.0 LANGUAGES C CXX)

option(SIGLANE_CORE_ONLY "Build only crypto/ and precompute/" OFF)
option(SIGLANE_TESTS "Build the tests" ON)
option(SIGLANE_CHECKED "Assert the bounds of limbs; not constant time" OFF)
option(SIGLANE_FAST_BUILD "Compile quickly, and optimise only the core" OFF)
option(SIGLANE_WERROR "Treat warnings as errors" OFF)

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)

set(SIGLANE_LAYERS crypto precompute)
if(NOT SIGLANE_CORE_ONLY)
  list(APPEND SIGLANE_LAYERS base bgpsec proto server client gateway loadtest cli)
endif()
foreach(layer IN LISTS SIGLANE_LAYERS)
  add_subdirectory(${layer})
endforeach()

if(NOT SIGLANE_CORE_ONLY)
  include(cmake/install.cmake)
endif()

if(SIGLANE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(SIGLANE_FAST_BUILD)
  include(cmake/fast_build.cmake)
endif()
