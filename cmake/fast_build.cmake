# For builds that check behaviour and not speed: only the core is optimised, and
# under Clang all else shares one precompiled header, which makes it about five
# times as quick to compile. GCC gains nothing from such a header, since it
# instantiates the header's templates again for every file.

function(siglane_targets_below directory result)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    siglane_targets_below("${child}" more)
    list(APPEND targets ${more})
  endforeach()
  set(${result} ${targets} PARENT_SCOPE)
endfunction()

siglane_targets_below("${PROJECT_SOURCE_DIR}" targets)
get_property(kernels GLOBAL PROPERTY SIGLANE_KERNEL_TARGETS)
list(REMOVE_ITEM targets siglane_crypto siglane_precompute ${kernels})

# The header and its users must agree on these.
set(flags -O0 -fPIC -pthread)
set(precompile OFF)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND SIGLANE_TESTS AND NOT SIGLANE_CORE_ONLY)
  set(precompile ON)
  find_package(GTest CONFIG REQUIRED)
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/heavy_headers.cc" CONTENT "")
  add_library(heavy_headers OBJECT "${PROJECT_BINARY_DIR}/heavy_headers.cc")
  target_link_libraries(heavy_headers PRIVATE gRPC::grpc++ protobuf::libprotobuf GTest::gmock)
  target_compile_options(heavy_headers PRIVATE ${flags})
  target_precompile_headers(heavy_headers PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${CMAKE_CURRENT_LIST_DIR}/heavy_headers.h>")
endif()

foreach(target IN LISTS targets)
  get_target_property(type ${target} TYPE)
  get_target_property(sources ${target} SOURCES)
  if(type MATCHES "UTILITY|INTERFACE" OR target MATCHES "^constant_time|^planted"
     OR sources MATCHES "\\.c(;|$)")
    continue()
  endif()
  target_compile_options(${target} PRIVATE ${flags})
  if(precompile)
    target_precompile_headers(${target} REUSE_FROM heavy_headers)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  endif()
endforeach()
