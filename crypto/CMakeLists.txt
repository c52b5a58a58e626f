set(kernel_sources portable.cc arm64.cc adx.cc avx2.cc avx512.cc ifma.cc)
list(TRANSFORM kernel_sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/backends/")
set(SIGLANE_CURVES p256 x25519 p384 p521 sm2 CACHE INTERNAL "Those of curves/served.h")

# siglane_kernels(TARGET CURVE SOURCE...) compiles back ends for the curve of
# crypto/curves/CURVE.h into TARGET.
function(siglane_kernels target curve)
  set(objects ${target}_kernels_${curve})
  string(SUBSTRING ${curve} 0 1 initial)
  string(SUBSTRING ${curve} 1 -1 rest)
  string(TOUPPER ${initial} initial)
  add_library(${objects} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  # Merging them would mix the back ends' instruction sets.
  set_target_properties(${objects} PROPERTIES UNITY_BUILD OFF)
  target_compile_definitions(${objects} PRIVATE SIGLANE_CURVE=k${initial}${rest}
                             "SIGLANE_CURVE_HEADER=\"crypto/curves/${curve}.h\"")
  target_link_libraries(${objects} PRIVATE siglane_crypto_flags)
  target_compile_options(${objects} PRIVATE ${SIGLANE_KERNEL_OPTIONS})
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
  set_property(GLOBAL APPEND PROPERTY SIGLANE_KERNEL_TARGETS ${objects})
endfunction()

add_library(siglane_crypto_flags INTERFACE)
target_link_libraries(siglane_crypto_flags INTERFACE
  absl::span absl::statusor absl::strings absl::hash absl::inlined_vector OpenSSL::Crypto)
# Words that were just stored one by one stall the CPU when read as a vector.
target_compile_options(siglane_crypto_flags INTERFACE -fno-tree-slp-vectorize)
# So that a kernel's speed does not depend on what the linker puts before it.
target_compile_options(siglane_crypto_flags INTERFACE -falign-functions=64)
if(SIGLANE_CHECKED)
  target_compile_definitions(siglane_crypto_flags INTERFACE SIGLANE_CHECKED)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(REMOVE_ITEM sources ${kernel_sources})
add_library(siglane_crypto STATIC ${sources})
target_link_libraries(siglane_crypto
  PUBLIC absl::span absl::statusor absl::strings absl::hash absl::inlined_vector OpenSSL::Crypto
  PRIVATE siglane_crypto_flags nlohmann_json::nlohmann_json)
foreach(curve IN LISTS SIGLANE_CURVES)
  siglane_kernels(siglane_crypto ${curve} ${kernel_sources})
endforeach()

# Merging the first two would let the compiler see through the functions that wipe and hide
# values. The next two ask for deprecated parts of OpenSSL, and a plugin links hash.cc alone.
set_source_files_properties(secret/constant_time.cc secret/secret_memory.cc hash.cc
                            keys/public_key.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
include(binary/binary.cmake)
