file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(siglane_crypto STATIC ${sources})
target_link_libraries(siglane_crypto
  PUBLIC absl::span absl::statusor absl::strings absl::hash OpenSSL::Crypto
  PRIVATE nlohmann_json::nlohmann_json)

# Words that were just stored one by one stall the CPU when read as a vector.
target_compile_options(siglane_crypto PRIVATE -fno-tree-slp-vectorize)
if(SIGLANE_CHECKED)
  target_compile_definitions(siglane_crypto PUBLIC SIGLANE_CHECKED)
endif()
# Merging these would mix the back ends' instruction sets, or let the compiler
# see through the functions that wipe and hide values.
file(GLOB apart CONFIGURE_DEPENDS backends/adx.cc backends/ifma.cc backends/portable.cc
     x25519/*.cc secret/*.cc field/*.cc)
set_source_files_properties(${apart} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
