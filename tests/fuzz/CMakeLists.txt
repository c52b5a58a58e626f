option(SIGLANE_FUZZ "Build the libFuzzer targets; scripts/fuzz does" OFF)
set(CMAKE_UNITY_BUILD OFF)

# What the targets take from other folders, built here without gRPC.
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
set(protos signature bgpsec agreement)
list(TRANSFORM protos REPLACE ".+" "${generated}/siglane/v1/\\0.pb.cc" OUTPUT_VARIABLE messages)
list(TRANSFORM protos REPLACE ".+" "${PROJECT_SOURCE_DIR}/proto/siglane/v1/\\0.proto")
file(MAKE_DIRECTORY "${generated}")
add_custom_command(
  OUTPUT ${messages}
  COMMAND protobuf::protoc -I "${PROJECT_SOURCE_DIR}/proto" --cpp_out "${generated}" ${protos}
  DEPENDS ${protos}
  VERBATIM)

add_library(fuzz_support STATIC EXCLUDE_FROM_ALL
  fuzz.cc ../bgpsec/oracle.cc ../crypto/oracle.cc ../support/openssl_key.cc)
target_link_libraries(fuzz_support PUBLIC siglane_bgpsec siglane_tested_backends)

foreach(name arithmetic encodings gateway key_file mrt path requests responses router_json rtr)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  if(SIGLANE_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endif()
endforeach()

target_link_libraries(fuzz_gateway PRIVATE siglane_gateway_routes)
target_link_libraries(fuzz_router_json PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(fuzz_responses PRIVATE "${PROJECT_SOURCE_DIR}/client/include")
if(SIGLANE_FUZZ)
  add_library(fuzz_messages STATIC EXCLUDE_FROM_ALL ${messages})
  target_include_directories(fuzz_messages SYSTEM PUBLIC "${generated}")
  target_link_libraries(fuzz_messages PUBLIC protobuf::libprotobuf)
  target_link_libraries(fuzz_requests PRIVATE fuzz_messages)
  target_link_libraries(fuzz_responses PRIVATE fuzz_messages)
  target_sources(fuzz_requests PRIVATE ../../server/services/requests.cc)
  target_sources(fuzz_responses PRIVATE ../../client/lib/item.cc ../../client/lib/results.cc)
  # The code whose coverage guides the search.
  target_compile_options(siglane_crypto PRIVATE -fsanitize=fuzzer-no-link)
  # Clang refuses that shorthand beside a precompiled header that lacks it.
  foreach(target siglane_bgpsec_path siglane_bgpsec siglane_gateway_routes fuzz_requests
                 fuzz_responses)
    target_compile_options(${target} PRIVATE
      -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
  endforeach()
else()
  # Never built, but the linter needs a file's flags and headers.
  target_link_libraries(fuzz_requests PRIVATE siglane_proto)
  target_link_libraries(fuzz_responses PRIVATE siglane_proto)
endif()

# The back ends are unrolled and inlined so far that full instrumentation takes
# minutes to compile. They keep ASan, the checks of UBSan that bear on limbs, and
# the coverage of their branches.
if(SIGLANE_FUZZ)
  get_property(kernels GLOBAL PROPERTY SIGLANE_KERNEL_TARGETS)
  list(FILTER kernels INCLUDE REGEX ^siglane_crypto)
  set_property(TARGET ${kernels} APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
  get_property(kernels GLOBAL PROPERTY SIGLANE_KERNEL_TARGETS)
  set_property(TARGET ${kernels} APPEND PROPERTY COMPILE_OPTIONS
    -O1 -fno-sanitize=undefined -fsanitize=bounds,shift,signed-integer-overflow
    -fno-sanitize-address-use-after-scope -fsanitize-address-outline-instrumentation
    -fno-sanitize-coverage=trace-cmp)
endif()
