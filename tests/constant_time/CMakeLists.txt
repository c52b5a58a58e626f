function(siglane_skipped_test name reason)
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
endfunction()

if(SIGLANE_CHECKED OR CMAKE_CROSSCOMPILING OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  siglane_skipped_test(ConstantTime "needs a native build without instrumentation")
  return()
endif()

add_library(constant_time_operations STATIC operations.cc)
target_link_libraries(constant_time_operations PUBLIC siglane_precompute siglane_tested_backends)

# A benchmark, and so not a test.
add_executable(constant_time_timed timed.cc)
target_link_libraries(constant_time_timed PRIVATE constant_time_operations)

find_program(SIGLANE_VALGRIND valgrind)
find_path(SIGLANE_VALGRIND_INCLUDE valgrind/memcheck.h)
if(SIGLANE_VALGRIND AND SIGLANE_VALGRIND_INCLUDE)
  add_executable(constant_time_marked marked.cc)
  target_link_libraries(constant_time_marked PRIVATE siglane_precompute siglane_tested_backends)
  set(valgrind "${SIGLANE_VALGRIND}" --quiet --error-exitcode=1 --exit-on-first-error=yes
      "--suppressions=${CMAKE_CURRENT_SOURCE_DIR}/openssl.supp"
      $<TARGET_FILE:constant_time_marked>)
  foreach(backend IN ITEMS portable adx avx2 emulated_lanes)
    set(curves P-256 X25519 P-384 P-521 SM2)
    if(backend MATCHES "portable|adx")  # One for each of the binary fields' kernels.
      list(APPEND curves sect163k1 sect193r1 sect233k1 c2tnb191v1 c2tnb239v2)
    endif()
    foreach(curve IN LISTS curves)
      set(test ConstantTime.Marked.${backend}.${curve})
      add_test(NAME ${test} COMMAND ${valgrind} ${backend} ${curve})
      set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
    endforeach()
  endforeach()

  set(faults lookup branch lost_mark)
  set(reports "Use of uninitialised value" "Conditional jump" "lost its mark")
  foreach(fault report IN ZIP_LISTS faults reports)
    add_test(NAME ConstantTime.Marked.CatchesAPlanted.${fault} COMMAND ${valgrind} ${fault} P-256)
    set_tests_properties(ConstantTime.Marked.CatchesAPlanted.${fault} PROPERTIES
                         PASS_REGULAR_EXPRESSION "${report}")
  endforeach()
else()
  siglane_skipped_test(ConstantTime.Marked "needs Valgrind")
endif()

find_package(zydis 4 CONFIG QUIET)
if(zydis_FOUND AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_executable(constant_time_traced traced.cc tracer.cc)
  target_link_libraries(constant_time_traced
    PRIVATE constant_time_operations absl::str_format Zydis::Zydis ${CMAKE_DL_LIBS})
  set_source_files_properties(tracer.cc PROPERTIES COMPILE_OPTIONS -O2)
  # A group and a part of one; and enough groups to be split and to share inversions, which
  # is the same code on every curve. The widest binary ladders take a few items.
  set(runs avx512.9.P-256 avx512.9.P-384 avx512.9.P-521 avx512.9.SM2
           ifma.9.P-256 ifma.9.P-384 ifma.9.P-521 ifma.9.SM2 ifma.100.P-256
           auto.3.sect163k1 auto.3.sect193r1 auto.3.sect233k1 auto.3.c2tnb191v1 auto.3.c2tnb239v2)
  foreach(run IN LISTS runs)
    string(REPLACE "." ";" arguments ${run})
    add_test(NAME ConstantTime.Traced.${run} COMMAND constant_time_traced ${arguments})
    set_tests_properties(ConstantTime.Traced.${run} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
  endforeach()
  add_test(NAME ConstantTime.Traced.CatchesPlantedFaults COMMAND constant_time_traced planted)
else()
  siglane_skipped_test(ConstantTime.Traced "needs x86-64 and Zydis")
endif()
