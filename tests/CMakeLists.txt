find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
# Test bodies gain nothing from the optimiser and take twice as long to compile.
add_compile_options(-O0)

# siglane_test(NAME SOURCES file... LIBRARIES target...)
#
# Each program pays for its libraries' headers again, so several folders share one.
function(siglane_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} siglane_test_support
                                        GTest::gmock GTest::gtest_main)
  if(precompile)
    target_precompile_headers(${name} REUSE_FROM siglane_test_support)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 30
                       NO_PRETTY_VALUES PROPERTIES TIMEOUT 180)
endfunction()

add_subdirectory(support)
# Reading GoogleMock is a fifth of a program's compile time. A fast build has a
# header of its own, and the linter's build must see what each file includes.
if(CMAKE_UNITY_BUILD AND NOT SIGLANE_FAST_BUILD)
  set(precompile ON)
  target_precompile_headers(siglane_test_support PRIVATE
    <gmock/gmock.h> <absl/status/statusor.h> <absl/strings/str_cat.h> <chrono>
    <filesystem> <fstream> <nlohmann/json.hpp> <random> <thread>)
  target_link_libraries(siglane_test_support PUBLIC nlohmann_json::nlohmann_json)
  # The header and its users must agree on these.
  set_target_properties(siglane_test_support PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(siglane_test_support PUBLIC -pthread -Wno-error=invalid-pch PRIVATE -fPIE)
endif()

set(folders binary crypto precompute constant_time key_files)
if(NOT SIGLANE_CORE_ONLY)
  file(GLOB lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
  list(TRANSFORM lists REPLACE "/.*" "" OUTPUT_VARIABLE folders)
  list(REMOVE_ITEM folders support)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
