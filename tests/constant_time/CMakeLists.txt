find_program(SIGLANE_VALGRIND valgrind)
find_path(SIGLANE_VALGRIND_INCLUDE valgrind/memcheck.h)
if(NOT SIGLANE_VALGRIND OR NOT SIGLANE_VALGRIND_INCLUDE)
  add_test(NAME ConstantTime COMMAND "${CMAKE_COMMAND}" -E echo "needs Valgrind")
  set_tests_properties(ConstantTime PROPERTIES SKIP_REGULAR_EXPRESSION "needs Valgrind")
  return()
endif()

add_executable(constant_time_check check.cc)
target_link_libraries(constant_time_check PRIVATE siglane_precompute siglane_emulated_lanes)

set(valgrind "${SIGLANE_VALGRIND}" --quiet --error-exitcode=1
    "--suppressions=${CMAKE_CURRENT_SOURCE_DIR}/openssl.supp"
    $<TARGET_FILE:constant_time_check>)
foreach(backend IN ITEMS portable adx emulated_lanes)
  add_test(NAME ConstantTime.${backend} COMMAND ${valgrind} ${backend})
  set_tests_properties(ConstantTime.${backend} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

add_test(NAME ConstantTime.CheckCatchesAPlantedLookup COMMAND ${valgrind} planted)
set_tests_properties(ConstantTime.CheckCatchesAPlantedLookup PROPERTIES
                     PASS_REGULAR_EXPRESSION "Use of uninitialised value")
