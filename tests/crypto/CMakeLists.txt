option(SIGLANE_TEST_EMULATED_LANES "Also run the core's tests on IFMA's lanes in plain C++" OFF)

add_library(siglane_tested_backends STATIC tested_backends.cc)
target_link_libraries(siglane_tested_backends PUBLIC siglane_crypto)
# The emulated 512-bit vectors are lowered to whatever the baseline has. None crosses the
# file's boundary, so how they are passed does not matter.
set(SIGLANE_KERNEL_OPTIONS -O2 -Wno-psabi)
if(SIGLANE_TEST_EMULATED_LANES)
  target_compile_definitions(siglane_tested_backends PRIVATE SIGLANE_TEST_EMULATED_LANES)
  foreach(curve IN LISTS SIGLANE_CURVES)
    siglane_kernels(siglane_tested_backends ${curve} emulated_lanes.cc)
  endforeach()
else()
  # Never built, but the linter needs a file's flags.
  add_library(siglane_unbuilt_kernels STATIC EXCLUDE_FROM_ALL)
  siglane_kernels(siglane_unbuilt_kernels p256 emulated_lanes.cc)
endif()

add_library(siglane_core_test_support STATIC backends.cc oracle.cc)
target_link_libraries(siglane_core_test_support
  PUBLIC siglane_tested_backends siglane_test_support)

siglane_test(crypto_test
  SOURCES agreement_test.cc arithmetic_test.cc bounds_test.cc encoding_test.cc secrets_test.cc sign_test.cc sm2_test.cc
          verify_test.cc
  LIBRARIES siglane_core_test_support nlohmann_json::nlohmann_json)
set_source_files_properties(bounds_test.cc PROPERTIES COMPILE_OPTIONS -Wno-psabi)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(check "${CMAKE_CURRENT_SOURCE_DIR}/check-instructions")
  set(objects)
  foreach(layer IN LISTS SIGLANE_LAYERS)
    if(TARGET siglane_${layer})
      list(APPEND objects "$<TARGET_FILE:siglane_${layer}>")
    endif()
  endforeach()
  add_test(NAME Instructions.StayInsideTheirBackEnd COMMAND "${check}" ${objects})

  add_library(planted_leak STATIC planted_leak.cc)
  add_test(NAME Instructions.CheckCatchesAPlantedLeak
           COMMAND "${check}" "$<TARGET_FILE:planted_leak>")
  set_tests_properties(Instructions.CheckCatchesAPlantedLeak PROPERTIES
                       PASS_REGULAR_EXPRESSION "leak: .*SharedInlineFunction")
endif()
