find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
# Test bodies gain nothing from the optimiser and take twice as long to compile.
add_compile_options(-O0)

# siglane_test(NAME SOURCES file... LIBRARIES target...)
function(siglane_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} siglane_test_support
                                        GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 30
                       NO_PRETTY_VALUES PROPERTIES TIMEOUT 180)
endfunction()

add_subdirectory(support)
set(folders crypto precompute constant_time key_files)
if(NOT SIGLANE_CORE_ONLY)
  file(GLOB lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
  list(TRANSFORM lists REPLACE "/.*" "" OUTPUT_VARIABLE folders)
  list(REMOVE_ITEM folders support)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
