add_library(siglane_emulated_lanes STATIC emulated_lanes.cc)
target_link_libraries(siglane_emulated_lanes PUBLIC siglane_crypto)
# Its 512-bit vectors are lowered to whatever the baseline has. None crosses the
# file's boundary, so how they are passed does not matter.
target_compile_options(siglane_emulated_lanes PRIVATE -O2 -Wno-psabi)

add_library(siglane_core_test_support STATIC backends.cc oracle.cc)
target_link_libraries(siglane_core_test_support
  PUBLIC siglane_emulated_lanes siglane_test_support)

siglane_test(crypto_test
  SOURCES agreement_test.cc arithmetic_test.cc bounds_test.cc encoding_test.cc secrets_test.cc sign_test.cc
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
