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
# Merging files would mix the back ends' instruction sets.
set_target_properties(siglane_crypto PROPERTIES UNITY_BUILD OFF)
